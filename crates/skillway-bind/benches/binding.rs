//! Precision, recall and time of the binder: `cargo bench -p skillway-bind`. The method is in `docs/benchmarks.md`.

#[path = "../tests/bind/suite.rs"]
mod suite;

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use jiff::ZonedDateTime;
use serde_json::json;
use skillway_bind::bind;
use skillway_bind::score::Score;
use skillway_skill::Contract;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    let now: ZonedDateTime = "2027-01-02T09:00:00Z[+00:00]".parse()?;
    if let Some(with_rule) = std::env::args().find_map(|arg| arg.strip_prefix("--first=")?.parse().ok()) {
        println!("{}", time(REQUEST, &contract(with_rule)?, &now).as_micros());
        return Ok(());
    }
    for name in ["bfcl-live", "acebench-zh"] {
        measure_suite(name, &now)?;
    }
    for with_rule in [false, true] {
        let run = |_| -> Result<u64> {
            let output = Command::new(std::env::current_exe()?).arg(format!("--first={with_rule}")).output()?;
            Ok(String::from_utf8(output.stdout)?.trim().parse()?)
        };
        let mut times = (0..21).map(run).collect::<Result<Vec<_>>>()?;
        times.sort_unstable();
        println!("first call of a process, regex rule {with_rule}: median {} µs", times[times.len() / 2]);
    }
    let prose = "On 4 March 2027 sales in Lyon rose by 3%, said \"Ann\" (see data/a.csv). 销售额增长了三成。";
    for unit in [prose, "1, ", "1+", "(", "[", "'a ", "a/", "A, ", "不", "1#:", "一", "content: "] {
        let page = format!("tell ops that {}", unit.repeat((1 << 20) / unit.len()));
        println!("1 MiB of {unit:?}: {:?}", time(&page, &contract(false)?, &now));
    }
    Ok(())
}

const REQUEST: &str = "tell ops that data/sales.csv is due on 2027-03-15, with 3 copies";

fn contract(with_rule: bool) -> Result<Contract> {
    let properties = json!({
        "channel": {"enum": ["ops", "sales"]},
        "content": {"type": "string"},
        "due": {"type": "string", "format": "date"},
        "file": {"type": "string", "format": "path"},
        "copies": {"type": "integer"},
    });
    let span = |field: &str, start: usize, end: usize| json!({"field": field, "range": {"start": start, "end": end}});
    let example =
        json!({"text": "tell ops that it is done", "spans": [span("channel", 5, 8), span("content", 14, 24)]});
    let rules = Vec::from_iter(with_rule.then(|| json!({"regex": r"^tell (?<channel>\S+) that (?<content>.+)"})));
    let schema = json!({"properties": properties, "required": ["channel", "content"]});
    Ok(serde_json::from_value(json!({"input_schema": schema, "examples": [example], "rules": rules}))?)
}

fn time(request: &str, contract: &Contract, now: &ZonedDateTime) -> Duration {
    let start = Instant::now();
    black_box(bind(request, contract, now));
    start.elapsed()
}

fn measure_suite(name: &str, now: &ZonedDateTime) -> Result {
    let cases = suite::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/routing").join(name))?;
    let mut score = Score::default();
    for case in &cases {
        score.add(&bind(&case.request, &case.contract, now).input, &case.params);
    }
    let [precision, recall] = [score.precision(), score.recall()].map(|share| share.unwrap_or_default() * 100.0);
    println!("{name}: {} cases, precision {precision:.1}%, recall {recall:.1}%, {score:?}", cases.len());
    let best = |case: &suite::Case| (0..5).map(|_| time(&case.request, &case.contract, now)).min().unwrap_or_default();
    let mut times: Vec<_> = cases.iter().map(best).collect();
    times.sort_unstable();
    let at = |percent: usize| times[(times.len() - 1) * percent / 100];
    println!("{name}: median {:?}, 99th percentile {:?}, longest {:?}", at(50), at(99), at(100));
    Ok(())
}
