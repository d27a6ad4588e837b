use serde_json::{Value, json};

use super::server::{Server, library};

#[test]
fn a_request_is_routed_planned_asked_and_read_back() {
    let user = library();
    user.skill("poem", "Writes a sonnet or a haiku about a subject.", "");
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app"]);

    let route = app.post("/v1/route", json!({ "request": "write a haiku about rain", "top": 1 })).body;
    assert_eq!(route["candidates"][0]["name"], "poem");
    assert_eq!(app.post("/v1/plan", json!({ "request": "/poem rain" })).body["steps"][0]["skill"], "poem");
    assert_eq!(app.post("/v1/ask", json!({ "request": "/poem rain" })).outcome(), (200, "instructions"));
    assert_eq!(app.post("/v1/ask", json!({ "request": "zebra quota" })).outcome(), (200, "no_match"));

    let asked = app.run("echo", json!({}));
    assert_eq!(asked.outcome(), (200, "needs_input"));
    let answered = app.post(&format!("{}/resume", asked.run_path()), json!({ "input": { "text": "你好" } }));
    assert_eq!((answered.status, &answered.body["data"]), (200, &json!({ "text": "你好" })));
    assert_eq!(app.get(&asked.run_path()).body, answered.body);
    assert_eq!(app.runs().len(), 3);

    let napping = app.start_nap(50.0);
    assert_eq!(napping.outcome(), (202, "running"));
    assert_eq!(app.get(&napping.run_path()).outcome(), (200, "running"));
    assert_eq!(app.decide(&napping, "cancel").outcome(), (200, "cancelled"));
    assert_eq!(app.decide(&asked, "cancel").outcome(), (409, "conflict"));
}

#[test]
fn every_error_is_an_envelope_with_the_status_of_its_code() {
    let user = library();
    user.shell_skill("online", "true", "effect: read\npermissions: {secrets: [TOKEN]}");
    user.shell_skill("lost", r#"echo '{"status": "error", "code": "NO_ORDER", "message": "none"}'"#, "");
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app"]);
    let (invalid, unknown) = ((400, "invalid_request"), (404, "not_found"));
    let cases = [
        ("POST /v1/ask", "{", invalid),
        ("POST /v1/ask", "[]", invalid),
        ("POST /v1/ask", "", invalid),
        ("POST /v1/ask", r#"{"request": ""}"#, invalid),
        ("POST /v1/ask", r#"{"request": "/pay", "yes": true}"#, invalid),
        ("POST /v1/ask", r#"{"request": "hi", "task": "a\u0000b"}"#, invalid),
        ("POST /v1/route", r#"{"request": "hi", "top": 0}"#, invalid),
        ("GET /v1/runs?status=fine", "", invalid),
        ("GET /v1/skills/%ff", "", invalid),
        ("GET /v1/runs/0", "", unknown),
        ("GET /v2", "", unknown),
        ("PUT /v1/ask", "", unknown),
        ("POST /healthz", "", unknown),
        ("POST /v1/skills/absent/run", "", unknown),
        ("POST /v1/skills/echo/run", r#"{"input": {"text": 7}}"#, (422, "invalid_input")),
        ("POST /v1/skills/echo/run", "\u{feff}{\"input\": {\"text\": \"hi\"}}\r\n", (200, "success")),
        ("POST /v1/skills/online/run", "", (403, "permission_denied")),
        ("POST /v1/skills/lost/run", "", (424, "NO_ORDER")),
    ];
    for (request, body, expected) in cases {
        assert_eq!(app.send(request, body).outcome(), expected, "{request} {body}");
    }
}

#[test]
fn no_answer_shows_a_path_and_namesakes_are_told_apart_by_id() {
    let user = library();
    for folder in ["a", "b"] {
        user.write(
            &format!("skills/{folder}/SKILL.md"),
            format!("---\nname: twin\ndescription: A twin.\n---\nI am {folder}."),
        );
    }
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app"]);
    let boss = server.new_client(&user, &["boss", "--role", "approve"]);

    let listing = app.get("/v1/skills");
    let twins = listing.body["skills"].as_array().unwrap().iter().filter(|skill| skill["name"] == "twin");
    let run = |twin: &Value| app.run(twin["id"].as_str().unwrap(), json!({})).body["instructions"].to_string();
    let texts: String = twins.map(run).collect();
    assert!(texts.contains("I am a.") && texts.contains("I am b."), "{texts}");

    let ask = |path: &str, request: &str| app.post(path, json!({ "request": request }));
    let runs = [app.run("twin", json!({})), app.run("pay", json!({})), app.echo(), ask("/v1/ask", "a twin")];
    assert_eq!(runs[0].outcome(), (409, "ambiguous"));
    let traces: Vec<_> = runs.iter().map(|run| app.get(&format!("{}/trace", run.run_path()))).collect();
    let others = [
        ask("/v1/route", "a twin"),
        ask("/v1/plan", "a twin"),
        ask("/v1/plan", "/pay"),
        app.get("/v1/skills/echo"),
        app.get("/openapi.json"),
        boss.get("/v1/approvals"),
    ];
    assert!(traces.iter().chain(&others).all(|reply| reply.status == 200));
    for reply in runs.iter().chain(&traces).chain(&others).chain([&listing]) {
        assert!(!reply.body.to_string().contains(user.path("").to_str().unwrap()), "{}", reply.body);
    }
}

#[test]
fn only_a_reviewer_teaches_the_router() {
    let user = library();
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app"]);
    let reviewer = server.new_client(&user, &["reviewer", "--role", "review"]);
    let lesson = json!({ "request": "forty winks", "skill": "nap" });
    let decision = || app.post("/v1/route", json!({ "request": "forty winks" })).body["decision"].clone();

    assert_eq!(app.post("/v1/feedback", lesson.clone()).outcome(), (403, "permission_denied"));
    assert_eq!(reviewer.post("/v1/feedback", json!({ "request": "forty winks" })).outcome(), (400, "invalid_request"));
    assert_eq!(decision(), "none");
    let taught = reviewer.post("/v1/feedback", lesson).body;
    assert_eq!(decision(), "match");
    assert_eq!(reviewer.get("/v1/feedback").body, json!({ "feedback": [taught] }));
    assert_eq!(reviewer.send(&format!("DELETE /v1/feedback/{}", taught["id"]), "").body, taught);
    assert_eq!(decision(), "none");
}

#[test]
fn instructions_do_not_show_the_servers_paths() {
    let user = crate::harness::User::new();
    let body = "${CLAUDE_SKILL_DIR}/a.py {baseDir}/b.md ${CLAUDE_PLUGIN_ROOT}/skills/kit/c.sh ${CLAUDE_PLUGIN_ROOT}/d";
    user.write("skills/kit/SKILL.md", format!("---\nname: kit\ndescription: Has files.\n---\n{body}"));
    let server = Server::start(&user);
    let reply = server.new_client(&user, &["bot"]).run("kit", json!({}));
    assert_eq!(reply.body["instructions"], "./a.py ./b.md ./c.sh ${CLAUDE_PLUGIN_ROOT}/d");
}
