//! One call: its input, its sandbox, its result and its record.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::harness::{User, outcome, trace_id};

#[test]
fn what_a_command_prints_becomes_data_or_its_own_error() {
    let user = User::new();
    let cases = [
        (r#"echo '{"n": 1}'"#, "data", json!({"n": 1})),
        ("echo hello", "data", json!({"text": "hello"})),
        (r#"echo '{"status": "success", "data": [1]}'"#, "data", json!([1])),
        (r#"echo '{"status": "shipped"}'"#, "data", json!({"status": "shipped"})),
        (
            r#"echo '{"status": "error", "code": "GONE", "message": "m", "user_message": "u"}'; exit 1"#,
            "error",
            json!({"code": "GONE", "message": "m", "user_message": "u", "retryable": false}),
        ),
    ];
    for (script, key, expected) in cases {
        user.shell_skill("job", script, "");
        assert_eq!(user.call("job", json!({}))[key], expected, "{script}");
    }
    user.shell_skill("job", "echo broken >&2; exit 3", "");
    assert_eq!(user.call("job", json!({}))["error"]["message"], "the command exited with status 3: broken");
}

#[test]
fn input_and_output_are_held_to_their_schemas_and_checks() {
    let user = User::new();
    let contract = r#"
input: {name: {type: string, required: true}, count: {type: integer, default: 2}}
output: {count: {type: integer, required: true, maximum: 5}}
checks:
  input: [{assert: "input.name != 'nobody'", message: name somebody}]
  output: [{assert: "output.count != 4"}]
reply: "{{ output.count }} for {{ input.name }}"
"#;
    user.shell_skill("echo", "cat", contract);
    assert_eq!(user.call("echo", json!({"name": "{{ 7 * 7 }}"}))["reply"], "2 for {{ 7 * 7 }}");
    for (input, expected) in [
        (json!({}), "needs_input"),
        (json!({"name": null}), "needs_input"),
        (json!({"name": " "}), "invalid_input"),
        (json!({"count": "many"}), "invalid_input"),
        (json!({"nmae": "a"}), "invalid_input"),
        (json!({"name": "nobody"}), "invalid_input"),
        (json!({"name": "a", "count": 9}), "invalid_output"),
        (json!({"name": "a", "count": 4}), "invalid_output"),
    ] {
        let envelope = user.call("echo", input.clone());
        assert_eq!(outcome(&envelope), expected, "{input}");
        assert_eq!(envelope["schema"].is_object(), expected != "invalid_output", "{input}");
    }
}

#[test]
fn a_command_cannot_read_write_or_connect_outside() {
    let user = User::new();
    let secret = user.write("secret.txt", "key");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let probes = [
        format!("open({secret:?}).read()"),
        format!("open({:?}, 'w')", user.path("work/new.txt")),
        "open('own.txt', 'w')".to_owned(),
        format!("__import__('socket').create_connection(('127.0.0.1', {port}))"),
    ];
    for (number, probe) in probes.iter().enumerate() {
        let name = format!("probe{number}");
        user.skill(&name, "Probes.", &format!("timeout: 30s\nrun: {}", json!({"command": ["python3", "-c", probe]})));
        user.config("");
        let error = user.call(&name, json!({}))["error"]["message"].to_string();
        assert!(error.contains("PermissionError"), "{probe}: {error}");
        user.config("sandbox.enabled = false");
        assert_eq!(outcome(&user.call(&name, json!({}))), "success", "{probe}");
    }
}

#[test]
fn a_command_that_hangs_is_stopped() {
    let user = User::new();
    user.shell_skill("slow", "sleep 600", "timeout: 100ms");
    assert_eq!(outcome(&user.call("slow", json!({}))), "timeout");
    user.shell_skill("slow", "sleep 600", "timeout: 10m");
    user.config("request_timeout = '300ms'");
    assert_eq!(outcome(&user.call("slow", json!({}))), "timeout");
}

#[test]
fn every_run_is_in_the_journal_which_only_its_owner_can_read() {
    let user = User::new();
    user.shell_skill("echo", "cat", "version: 1.0.0");
    let first = user.call("echo", json!({"a": 1}));
    let second = user.call("ecoh", json!({}));
    assert_eq!((outcome(&second), &first["version"]), ("not_found", &json!("1.0.0")));

    let runs = user.json(&["runs"]);
    let listed: Vec<_> = runs["runs"].as_array().unwrap().iter().map(|run| (trace_id(run), outcome(run))).collect();
    assert_eq!(listed, [(trace_id(&second), "error"), (trace_id(&first), "success")]);
    let trace = user.json(&["trace", trace_id(&first)]);
    let types: Vec<&Value> = trace["events"].as_array().unwrap().iter().map(|event| &event["type"]).collect();
    assert_eq!(types, ["requested", "planned", "started", "finished", "ended"]);
    assert_eq!(trace["result"], first);
    assert_eq!(user.path("state").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn many_processes_can_begin_on_one_new_state_folder() {
    let user = User::new();
    user.shell_skill("echo", "cat", "timeout: 60s");
    std::thread::scope(|threads| {
        for number in 0..8 {
            let user = &user;
            threads.spawn(move || assert_eq!(user.call("echo", json!({"n": number}))["data"], json!({"n": number})));
        }
    });
    assert_eq!(user.json(&["runs"])["runs"].as_array().unwrap().len(), 8);
}
