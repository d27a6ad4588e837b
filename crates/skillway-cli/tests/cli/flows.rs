//! Composite skills.

use serde_json::{Value, json};

use crate::harness::{User, outcome, trace_id, wait_until};

fn with_parts() -> User {
    let user = User::new();
    user.shell_skill("echo", "cat", "timeout: 60s");
    user.shell_skill(
        "picky",
        r#"i=$(cat); case $i in *bad*) echo '{"status": "error", "code": "BAD", "message": "no"}';; *) echo $i;; esac"#,
        "",
    );
    user
}

fn states(user: &User, envelope: &Value) -> String {
    let steps = user.json(&["trace", trace_id(envelope)])["steps"].take();
    let state = |step: &Value| format!("{} {}", step["step"].as_str().unwrap(), step["state"].as_str().unwrap());
    steps.as_array().unwrap().iter().map(state).collect::<Vec<_>>().join(", ")
}

#[test]
fn values_flow_through_conditions_loops_inline_steps_and_nested_flows() {
    let user = with_parts();
    user.skill(
        "inner",
        "Inner.",
        "steps: [{id: twice, skill: echo, input: {n: '{{ input.n * 2 }}'}}]\nresult: '{{ steps.twice }}'",
    );
    let flow = r#"
steps:
  - {id: say, run: {command: [echo, "{{ input.word }} {{ steps.each | length }}"]}}
  - {id: each, skill: inner, for_each: steps.first.list, input: {n: "{{ item }}"}}
  - {id: first, skill: echo, input: {list: "{{ input.list }}"}}
  - {id: never, skill: echo, when: "steps.first.list | length > 9"}
  - {id: join, skill: echo, after: [never]}
result: {doubled: "{{ steps.each | map(attribute='n') | list }}", said: "{{ steps.say.text }}", never: "{{ steps.never.x }}"}
reply: "{{ output.said }}"
"#;
    user.skill("flow", "Flows.", flow);
    let done = user.call("flow", json!({"list": [1, 2], "word": "{{ x }}"}));
    assert_eq!(
        (&done["data"], &done["reply"]),
        (&json!({"doubled": [2, 4], "said": "{{ x }} 2"}), &json!("{{ x }} 2")),
        "{done}"
    );
    assert!(states(&user, &done).ends_with("flow/first succeeded, flow/never skipped, flow/join succeeded"));
    assert_eq!(outcome(&user.call("flow", json!({"list": vec![0; 1001]}))), "too_large");
}

#[test]
fn a_failure_ends_the_flow_and_is_named_unless_the_step_may_fail() {
    let user = with_parts();
    let flow = |on_error: &str| {
        let steps = format!(
            "[{{id: a, skill: picky, input: {{v: bad}}, on_error: {on_error}}}, {{id: b, skill: echo, input: {{why: '{{{{ steps.a.error.code }}}}'}}}}]"
        );
        user.skill("flow", "Flows.", &format!("steps: {steps}\nresult: '{{{{ steps.b }}}}'"));
        user.call("flow", json!({}))
    };
    let failed = flow("fail");
    assert_eq!(
        (outcome(&failed), &failed["step"], &failed["error"]["message"]),
        ("BAD", &json!("flow/a"), &json!("step `a`: no"))
    );
    assert_eq!(states(&user, &failed), "flow failed, flow/a failed, flow/b skipped");
    assert_eq!(flow("continue")["data"], json!({"why": "BAD"}));
}

#[test]
fn mistakes_between_skills_are_reported_with_their_lines_before_anything_runs() {
    let user = with_parts();
    user.shell_skill("order", "cat", "input: {id: {type: string, required: true}}\noutput: {state: string}");
    user.skill("back", "Goes back.", "steps: [{id: a, skill: flow}]");
    for (step, expected) in [
        ("{id: b, skill: ordr}", "did you mean `order`"),
        ("{id: b, skill: back}", "cycle: flow -> back -> flow"),
        ("{id: b, skill: order}", "no `id`"),
        ("{id: b, skill: order, input: {id: x, ix: y}}", "`ix`: the input of `order` has only `id`"),
        ("{id: b, skill: echo, when: steps.a.stat}", "`steps.a.stat`: the output of `order` has only `state`"),
    ] {
        user.skill("flow", "Flows.", &format!("steps:\n  - {{id: a, skill: order, input: {{id: x}}}}\n  - {step}"));
        let problems = user.json(&["list"])["problems"].take();
        let found = problems
            .as_array()
            .unwrap()
            .iter()
            .find(|problem| problem["path"] == json!(user.path("skills/flow/skillway.yaml")));
        assert!(
            found.is_some_and(|found| found["line"] == 3 && found["message"].as_str().unwrap().contains(expected)),
            "{problems}"
        );
        let refused = user.call("flow", json!({}));
        assert_eq!((outcome(&refused), user.events(&refused, "started").len()), ("invalid_skill", 0));
    }
}

#[test]
fn a_value_for_a_sensitive_field_is_erased_although_its_step_was_never_reached() {
    let user = with_parts();
    user.shell_skill("login", "true", "input: {password: {type: string, sensitive: true}}");
    user.skill("inner", "Inner.", "steps: [{id: a, skill: login, input: {password: '{{ input.word }}'}}]");
    let steps = "[{id: a, skill: picky, input: {v: bad}}, {id: b, skill: inner, after: [a], input: {word: '{{ input.pass }}'}}]";
    user.skill("flow", "Flows.", &format!("steps: {steps}"));
    assert_eq!(outcome(&user.call("flow", json!({"pass": "correct-horse", "note": "kept-on-record"}))), "BAD");
    assert!(!user.state_holds("correct-horse") && user.state_holds("kept-on-record"));
}

#[test]
fn a_composite_lends_no_access() {
    let user = User::new();
    let access = format!("permissions: {{read: [{:?}]}}", user.write("note.txt", "hello"));
    user.shell_skill("reader", "true", &access);
    user.skill("flow", "Flows.", &format!("{access}\nsteps: [{{id: a, skill: reader}}]"));
    user.json(&["trust", "flow", "--yes"]);
    let refused = user.json(&["run", "flow", "--yes"]);
    assert!(refused["error"]["message"].as_str().unwrap().ends_with("skillway trust reader"), "{refused}");
}

#[test]
fn a_flow_pauses_for_an_agent_and_a_person_and_ends_on_the_versions_it_began_with() {
    let user = with_parts();
    user.skill("draft", "Drafts.", "output: {text: {type: string, required: true}}");
    user.writing_skill("send", "", "");
    let flow = "steps:\n- {id: d, skill: draft}\n- {id: s, skill: send, input: '{{ steps.d }}'}\n- {id: e, skill: echo, after: [s], input: {v: old}}\nresult: '{{ steps.e }}'";
    user.skill("flow", "Flows.", flow);
    let paused = user.call("flow", json!({}));
    assert_eq!((outcome(&paused), &paused["step"]), ("instructions", &json!("flow/d")));
    assert_eq!(states(&user, &paused), "flow waiting, flow/d waiting, flow/s pending, flow/e pending");

    std::fs::remove_dir_all(user.path("skills/flow")).unwrap();
    user.shell_skill("echo", "echo new", "");
    let id = trace_id(&paused);
    assert_eq!(outcome(&user.json(&["resume", id, "--input", r#"{"text": 5}"#])), "invalid_input");
    assert_eq!(outcome(&user.json(&["resume", id, "--input", r#"{"text": "hi"}"#])), "needs_approval");
    assert_eq!(user.json(&["approve", id])["data"], json!({"v": "old"}));
    assert_eq!(user.read("out/send"), "{\"text\":\"hi\"}\n");
}

#[test]
fn independent_io_steps_run_at_once_and_the_cpu_pool_is_bounded() {
    let user = User::new();
    // Each step ends only when all eight have begun.
    user.writing_skill(
        "meet",
        &format!("until [ $(wc -l < {:?}) = 8 ]; do sleep 0.02; done", user.path("out/meet")),
        "timeout: 60s",
    );
    let busy = user.path("out/busy");
    user.writing_skill("solo", &format!("mkdir {busy:?} && sleep 0.05 && rmdir {busy:?}"), "pool: cpu\ntimeout: 60s");
    user.skill(
        "flow",
        "Flows.",
        "steps: [{id: a, skill: meet, for_each: range(8) | list}, {id: b, skill: solo, for_each: '[1, 2, 3]'}]",
    );
    user.config("pools.cpu = 1");
    assert_eq!(outcome(&user.json(&["run", "flow", "--yes"])), "success");
}

#[test]
fn cancel_and_the_requests_timeout_stop_everything_under_the_run() {
    let user = with_parts();
    user.shell_skill("slow", "sleep 600", "timeout: 10m");
    user.skill(
        "flow",
        "Flows.",
        "steps: [{id: a, skill: slow}, {id: b, skill: slow}, {id: c, skill: echo, after: [a]}]",
    );
    std::thread::scope(|threads| {
        let call = threads.spawn(|| user.call("flow", json!({})));
        wait_until("the run is listed", || user.json(&["runs"])["runs"][0].is_object());
        let running = &user.json(&["runs"])["runs"][0];
        wait_until("both steps run", || {
            states(&user, running) == "flow running, flow/a running, flow/b running, flow/c pending"
        });
        user.json(&["cancel", trace_id(running)]);
        assert_eq!(outcome(&call.join().unwrap()), "cancelled");
        assert_eq!(states(&user, running), "flow cancelled, flow/a cancelled, flow/b cancelled, flow/c cancelled");
    });
    user.config("request_timeout = '500ms'");
    assert_eq!(outcome(&user.call("flow", json!({}))), "timeout");
}

#[test]
fn an_item_whose_input_cannot_be_made_fails_alone() {
    let user = with_parts();
    let flow = |on_error: &str| {
        let step =
            format!("{{id: a, skill: echo, for_each: input.list, input: '{{{{ item }}}}', on_error: {on_error}}}");
        user.skill("flow", "Flows.", &format!("steps: [{step}]"));
        user.call("flow", json!({"list": [{"n": 1}, "no object", {"n": 3}]}))
    };
    let done = flow("continue");
    let items = &done["data"]["a"];
    assert_eq!(
        json!([items[0]["n"], items[1]["error"]["code"], items[2]["n"]]),
        json!([1, "invalid_input", 3]),
        "{done}"
    );
    assert_eq!(flow("fail")["step"], "flow/a[1]");
}

#[test]
fn an_inline_loop_sees_whatever_its_templates_read() {
    let user = with_parts();
    let words = "'{{ item }}', '{{ input.word }}', '{{ input.own }}', '{{ steps.a.n }}', '{{ steps.a | length }}'";
    for words in [words.to_owned(), words.replace("input.word", "input[\"wo\" ~ \"rd\"]")] {
        let each = format!("{{id: b, for_each: input.list, input: {{own: mine}}, run: {{command: [echo, {words}]}}}}");
        user.skill("flow", "Flows.", &format!("steps: [{{id: a, skill: echo, input: {{n: 7}}}}, {each}]"));
        let done = user.call("flow", json!({"list": ["x"], "word": "hi"}));
        assert_eq!(done["data"]["b"], json!([{"text": "x hi mine 7 1"}]), "{done}");
    }
}

#[test]
fn a_failed_flow_does_not_wait_for_another_steps_retry() {
    let user = with_parts();
    let busy = r#"{"status": "error", "code": "BUSY", "retryable": true, "retry_after": 200}"#;
    user.shell_skill("busy", &format!("echo '{busy}'"), "");
    let gate = user.write("work/gate", "");
    let script = r#"until [ -s "$1" ]; do sleep 0.02; done; exit 1"#;
    let input = "input: {gate: path}\ntimeout: 60s";
    user.skill(
        "gated",
        "Gated.",
        &format!("run: {{command: [sh, -c, '{script}', sh, '{{{{ input.gate }}}}']}}\n{input}"),
    );
    user.skill("flow", "Flows.", "steps: [{id: a, skill: busy}, {id: b, skill: gated, input: {gate: gate}}]");
    let mut process = user.command(&["run", "flow"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the run is listed", || user.json(&["runs"])["runs"][0].is_object());
    let run = &user.json(&["runs"])["runs"][0];
    wait_until("the first attempt has failed", || !user.events(run, "finished").is_empty());
    std::fs::write(gate, "open").unwrap();
    wait_until("the flow has ended", || process.try_wait().unwrap().is_some());
    process.wait().unwrap();
    assert_eq!(states(&user, run), "flow failed, flow/a cancelled, flow/b failed");
}

#[test]
fn a_step_with_needs_is_skipped_when_its_input_was_to_come_from_a_skipped_step() {
    let user = with_parts();
    user.shell_skill("track", "cat", "needs: [echo]\ninput: {code: {type: string, required: true}}");
    let steps = "[{id: a, skill: echo, when: 'false'}, {id: b, skill: track, input: {code: '{{ steps.a.code }}'}}]";
    user.skill("flow", "Flows.", &format!("steps: {steps}"));
    let done = user.call("flow", json!({}));
    assert_eq!((outcome(&done), &done["data"]), ("success", &json!({})), "{done}");
}

#[test]
fn a_composites_max_concurrency_bounds_its_inline_steps() {
    let user = User::new();
    let busy = user.write("out/keep", "").with_file_name("busy");
    let run = format!("{{command: [sh, -c, 'mkdir {busy:?} && sleep 0.05 && rmdir {busy:?}']}}");
    let keys = format!("max_concurrency: 1\npermissions: {{write: [{:?}]}}", user.path("out"));
    user.skill("flow", "Flows.", &format!("{keys}\nsteps: [{{id: a, for_each: '[1, 2, 3]', run: {run}}}]"));
    user.json(&["trust", "flow", "--yes"]);
    assert_eq!(outcome(&user.json(&["run", "flow", "--yes"])), "success");
}

#[test]
fn a_flow_that_fails_after_a_write_does_not_claim_that_nothing_happened() {
    let user = User::new();
    user.writing_skill("send", "", "");
    user.shell_skill("broken", "exit 1", "fallback_message: Nothing was done.");
    user.skill("flow", "Flows.", "steps: [{id: a, skill: send}, {id: b, skill: broken, after: [a]}]");
    let error = user.json(&["run", "flow", "--yes"])["error"].take();
    assert_eq!(
        error["user_message"],
        "Nothing was done. Other steps have already made changes, which were not undone."
    );
}
