//! `/metrics`.

use std::fs::File;
use std::process::Command;

use serde_json::json;

use crate::harness::{Ran, skip};
use crate::http::server::{Server, library};

#[test]
fn metrics_count_every_process_outlast_pruning_and_satisfy_promtool() {
    let user = library();
    user.write(
        "odd.json",
        json!([{"name": "say \"hi\" \\ 你好", "description": "Odd.", "body": "Say it."}]).to_string(),
    );
    user.json(&["--skills", user.path("odd.json").to_str().unwrap(), "run", "say \"hi\" \\ 你好"]);
    user.call("echo", json!({"text": "hi"}));
    user.config("retention.runs = '1ms'");
    assert_eq!(user.json(&["prune"])["runs"], 2);
    user.config("");

    let server = Server::start(&user);
    let client = server.new_client(&user, &["app"]);
    for (skill, input) in [("echo", json!({"text": "hi"})), ("echo", json!({"text": 1})), ("pay", json!({}))] {
        client.run(skill, input);
    }
    assert_eq!(server.anonymous().get("/metrics").status, 401);
    let page = client.get("/metrics").body.as_str().unwrap().to_owned();
    for line in [
        r#"skillway_runs_total{skill="echo",status="success",code=""} 2"#,
        r#"skillway_runs_total{skill="echo",status="error",code="invalid_input"} 1"#,
        r#"skillway_runs_total{skill="say \"hi\" \\ 你好",status="instructions",code=""} 1"#,
        r#"skillway_run_duration_seconds_bucket{skill="echo",le="300"} 3"#,
        r#"skillway_run_duration_seconds_count{skill="echo"} 3"#,
        r#"skillway_open_runs{status="needs_approval"} 1"#,
    ] {
        assert!(page.lines().any(|found| found == line), "no {line} in\n{page}");
    }
    let scoped = server.new_client(&user, &["narrow", "--skill", "pay"]).get("/metrics").body;
    assert!(scoped.as_str().unwrap().lines().all(|line| line.starts_with('#')), "{scoped}");

    let input = File::open(user.write("metrics", page)).unwrap();
    let Ok(checked) = Command::new("promtool").args(["check", "metrics"]).stdin(input).output().map(Ran::from) else {
        return skip("there is no promtool; see .ci/setup.d/operating.sh");
    };
    assert_eq!(checked.status, 0, "{}", checked.stderr);
}
