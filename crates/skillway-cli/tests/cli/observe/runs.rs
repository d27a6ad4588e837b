//! `trace`, `runs` and the log.

use serde_json::{Value, json};

use super::{listed, order, shop, texts};
use crate::harness::{User, trace_id, wait_until};
use crate::http::server::{Server, library};

#[test]
fn a_trace_tells_routing_parameters_attempts_fallbacks_and_who_allowed_a_write() {
    let user = shop();
    let id = order(&user);
    let timeline = user.json(&["trace", &id])["timeline"].clone();
    let line = |span: &Value| {
        let indent = " ".repeat(span["depth"].as_u64().unwrap() as usize);
        format!("{indent}{} {}", span["name"].as_str().unwrap(), span["status"].as_str().unwrap())
    };
    let spans = timeline.as_array().unwrap();
    let expected = [
        "ask ok",
        " route ok",
        " order ok",
        "  order/price ok",
        "   attempt 1 error",
        "   attempt 2 error",
        "   order/price!fallback ok",
        "    attempt 1 ok",
        "  order/pay ok",
        "   approval ok",
        "   attempt 1 ok",
        "  order/gift skipped",
    ];
    assert_eq!(spans.iter().map(line).collect::<Vec<_>>(), expected);
    assert_eq!(texts(&spans[1]["attributes"]["candidates"], "name")[0], "order");
    let parameters = json!([
        {"name": "item", "value": "pineapple", "source": "request", "words": "pineapple", "how": "rule"},
        {"name": "count", "value": 1, "source": "default"},
    ]);
    assert_eq!(spans[2]["attributes"]["parameters"], parameters);
    assert_eq!(spans[6]["attributes"]["fallback_for"], "price");
    let (me, pay) = (&spans[0]["attributes"]["caller"], &spans[8]["attributes"]);
    assert_eq!((&pay["decided_by"], &pay["granted_by"][0], &pay["writes"]), (me, me, &json!(true)));

    let text = user.run(&["trace", &id]).stdout;
    for told in [r#"item = "pineapple" (from request "pineapple", by rule)"#, "fallback for price", "confirmed by"] {
        assert!(text.contains(told), "{text}");
    }
}

#[test]
fn every_mix_of_filters_gives_what_filtering_the_whole_list_gives() {
    let user = library();
    let server = Server::start(&user);
    let clients = ["one", "two"].map(|name| server.new_client(&user, &[name]));
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..24 {
        let (skill, input) = [("echo", json!({"text": "hi"})), ("echo", json!({"text": 1})), ("pay", json!({}))]
            [random.usize(..3)]
        .clone();
        let reply = clients[random.usize(..2)].run(skill, input);
        if skill == "pay" && random.bool() {
            user.json(&["approve", trace_id(&reply.body)]);
        }
    }
    let napping = clients[0].start_nap(50.0);
    let all = user.json(&["runs"])["runs"].as_array().unwrap().clone();
    assert_eq!((all.len(), &all[0]["status"]), (25, &json!("running")));
    let began = |run: &Value| run["started_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let mut found = 0;
    for _ in 0..60 {
        let (mut arguments, mut expected) = (Vec::new(), all.clone());
        for (flag, key) in [("--skill", "skill"), ("--status", "status"), ("--caller", "caller")] {
            let value = all[random.usize(..25)][key].as_str().unwrap();
            if random.u8(..3) == 0 {
                arguments.extend([flag, value]);
                expected.retain(|run| run[key] == value);
            }
        }
        let other = &all[random.usize(..25)];
        let (time, id) = (other["started_at"].as_str().unwrap(), other["trace_id"].as_str().unwrap());
        type Holds<'a> = &'a dyn Fn(&Value) -> bool;
        let (more, holds): (&[&str], Holds) = match random.u8(..5) {
            0 => (&["--since", time], &|run| began(run) >= began(other)),
            1 => (&["--until", time], &|run| began(run) < began(other)),
            2 => (&["--before", id], &|run| run["trace_id"].as_str().unwrap() < id),
            3 => (&["--writes"], &|run| run["wrote"] == true),
            _ => (&["--since", "1h"], &|_| true),
        };
        expected.retain(holds);
        expected.truncate(5);
        found += expected.len();
        let arguments = [&arguments[..], more, &["--limit", "5"]].concat();
        assert_eq!(listed(&user, &arguments), texts(&expected.into(), "trace_id"), "{arguments:?}");
    }
    assert!(found > 60, "the filters matched only {found} runs");
    assert_eq!(listed(&user, &["--until", "2020-01-01"]), [""; 0]);
    assert_eq!(user.run(&["runs", "--since", "2027"]).status, 2);
    let own = clients[1].get("/v1/runs?writes=true&since=2020-01-01T00:00:00Z").body;
    assert_eq!(texts(&own["runs"], "trace_id"), listed(&user, &["--writes", "--caller", "key:two"]));
    clients[0].decide(&napping, "cancel");
}

fn lines(log: &str) -> Value {
    log.lines().filter(|line| line.starts_with('{')).map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

#[test]
fn a_command_logs_only_when_asked_and_never_what_was_said() {
    let mut user = shop();
    assert_eq!(user.run(&["--json", "ask", "order pineapple"]).stderr, "");
    user.config("log.file = 'runs.log'");
    let id = order(&user);
    let log = lines(&user.read("state/runs.log"));
    assert_eq!(texts(&log, "event"), ["finished", "finished", "waiting", "approved", "started", "ended"]);
    assert_eq!(texts(&log, "trace_id"), [id.as_str(); 6]);

    user.config("");
    user.env.push(("SKILLWAY_LOG".into(), "debug".into()));
    let ran = user.run(&["--json", "ask", "order pineapple"]);
    assert_eq!(texts(&lines(&ran.stderr), "event")[..3], ["requested", "routed", "planned"]);
    assert!(!ran.stderr.contains("pineapple"), "{}", ran.stderr);
}

#[test]
fn a_server_logs_each_run_and_leaves_out_the_input_that_an_error_quotes() {
    let user: User = library();
    let server = Server::start(&user);
    let refused = server.new_client(&user, &["app"]).run("echo", json!({"text": "a pineapple that is far too long"}));
    wait_until("the run is logged", || user.read("serve.log").contains("ended"));
    let log = lines(&user.read("serve.log"));
    let expected = [trace_id(&refused.body), "key:app", "echo", "invalid_input", "error"];
    assert_eq!(["trace_id", "caller", "skill", "error", "level"].map(|key| texts(&log, key)[1]), expected);
    assert!(!user.read("serve.log").contains("pineapple"));
}
