use serde_json::json;

use super::server::{Server, library, new_key};
use crate::harness::{outcome, trace_id};

const DENIED: (u16, &str) = (403, "permission_denied");
const UNKNOWN: (u16, &str) = (404, "not_found");

#[test]
fn a_key_is_needed_works_at_once_and_is_revoked_at_once() {
    let user = library();
    let server = Server::start(&user);
    assert!(user.read("serve.log").contains("skillway keys create"));
    assert_eq!(server.anonymous().get("/healthz").outcome(), (200, "ok"));
    for path in ["/v1/skills", "/openapi.json", "/mcp", "/metrics", "/absent"] {
        let reply = server.anonymous().get(path);
        assert_eq!((reply.outcome(), reply.header("www-authenticate")), ((401, "unauthenticated"), Some("Bearer")));
    }
    assert_eq!(server.client("sw_wrong").echo().outcome(), (401, "unauthenticated"));

    let secret = new_key(&user, &["app"]);
    assert_eq!(server.client(&secret).echo().outcome(), (200, "success"));
    assert_eq!(outcome(&user.json(&["keys", "create", "app"])), "conflict");
    assert_eq!(outcome(&user.json(&["keys", "create", "key:app"])), "invalid_request");
    for file in ["state/skillway.db", "state/skillway.db-wal"] {
        assert!(!String::from_utf8_lossy(&std::fs::read(user.path(file)).unwrap()).contains(&secret));
    }
    assert_eq!(user.run(&["keys", "revoke", "app"]).status, 0);
    assert_eq!(server.client(&secret).echo().outcome(), (401, "unauthenticated"));
    assert!(user.json(&["keys", "list"])["keys"][0]["revoked_at"].is_string());
}

#[test]
fn a_key_shares_no_run_or_cached_result_with_a_namesake() {
    let user = library();
    user.shell_skill("who", "cat", "cache: 1h\ninput_schema: {caller: {type: string, from: context.caller}}");
    let local = user.call("who", json!({}));
    let name = local["data"]["caller"].as_str().unwrap();
    let server = Server::start(&user);

    let first = server.new_client(&user, &[name]);
    assert_eq!(first.get(&format!("/v1/runs/{}", trace_id(&local))).outcome(), UNKNOWN);
    let run = first.run("who", json!({}));
    assert_eq!((&run.body["data"], run.body.get("cached")), (&local["data"], None));
    assert_eq!(first.run("who", json!({})).body["cached"], true);

    user.run(&["keys", "revoke", name]);
    let second = server.new_client(&user, &[name]);
    assert!(second.runs().is_empty());
    assert_eq!(second.get(&run.run_path()).outcome(), UNKNOWN);
    assert_eq!(second.get(&format!("{}/trace", run.run_path())).outcome(), UNKNOWN);
    assert_eq!(second.decide(&run, "cancel").outcome(), UNKNOWN);
    assert_eq!(second.decide(&run, "resume").outcome(), UNKNOWN);
    assert_eq!(second.run("who", json!({})).body.get("cached"), None);
}

#[test]
fn a_key_neither_sees_nor_reaches_a_skill_outside_its_scope() {
    let user = library();
    user.skill("flow", "A flow.", "steps: [{id: rest, skill: nap, input: {seconds: 0}}]");
    user.skill("outer", "A flow around it.", "steps: [{id: inner, skill: flow}]");
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app", "--skill", "echo", "--skill", "outer"]);
    let request = json!({ "request": "sleeps for a while" });
    let replies = [
        app.get("/v1/skills"),
        app.get("/openapi.json"),
        app.get("/v1/skills/nip"),
        app.post("/v1/route", request.clone()),
        app.post("/v1/plan", request.clone()),
        app.post("/v1/plan", json!({ "request": "/outer" })),
        app.post("/v1/ask", request),
    ];
    for reply in replies {
        assert!(
            !reply.body.to_string().replace("openapi", "").replace("snapshot", "").contains("nap"),
            "{}",
            reply.body
        );
    }
    assert_eq!(app.get("/v1/skills/nap").outcome(), UNKNOWN);
    assert_eq!(app.start_nap(0.0).outcome(), UNKNOWN);
    assert_eq!(app.run("outer", json!({})).outcome(), DENIED);
    assert_eq!(app.echo().outcome(), (200, "success"));
}

#[test]
fn a_write_waits_for_another_key_that_may_approve_it() {
    let user = library();
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app", "--role", "call,approve"]);
    let plain = server.new_client(&user, &["plain"]);
    let narrow = server.new_client(&user, &["narrow", "--role", "approve", "--skill", "echo"]);
    let boss = server.new_client(&user, &["boss", "--role", "approve"]);

    let run = app.run("pay", json!({}));
    assert_eq!(run.outcome(), (200, "needs_approval"));
    assert_eq!(app.decide(&run, "approve").outcome(), DENIED);
    assert_eq!(plain.decide(&run, "approve").outcome(), DENIED);
    assert_eq!(narrow.decide(&run, "approve").outcome(), UNKNOWN);
    assert_eq!(app.decide(&run, "resume").outcome(), (200, "needs_approval"));
    assert_eq!(boss.echo().outcome(), DENIED);
    assert_eq!(boss.post("/mcp", json!({})).outcome(), DENIED);
    for other in [&app, &narrow] {
        assert_eq!(other.get("/v1/approvals").body, json!({ "runs": [] }));
    }
    assert_eq!(boss.get("/v1/approvals").body["runs"][0]["approvals"], run.body["approvals"]);
    assert_eq!(boss.decide(&run, "approve").outcome(), (200, "success"));
    assert_eq!(boss.decide(&run, "approve").outcome(), (409, "conflict"));
    assert_eq!(app.get(&run.run_path()).body["data"], json!({ "paid": true }));

    assert_eq!(boss.decide(&app.run("pay", json!({})), "reject").outcome(), (200, "rejected"));
    let orphan = plain.run("pay", json!({}));
    user.run(&["keys", "revoke", "plain"]);
    assert_eq!(boss.decide(&orphan, "approve").outcome(), DENIED);
}

#[test]
fn acting_for_users_and_administering_each_need_their_role() {
    let user = library();
    user.shell_skill("who", "cat", "input_schema: {user: {type: string, from: context.user}}");
    let server = Server::start(&user);
    let plain = server.new_client(&user, &["plain"]);
    let admin = server.new_client(&user, &["admin", "--role", "administer"]);
    let terms = json!({ "name": "portal", "roles": ["act_for_users"], "quota": "5/day" });
    assert_eq!(plain.post("/v1/keys", terms.clone()).outcome(), DENIED);
    assert_eq!(plain.get("/v1/keys").outcome(), DENIED);
    assert_eq!(plain.send("DELETE /v1/keys/admin", "").outcome(), DENIED);
    let portal = server.client(admin.post("/v1/keys", terms).body["key"].as_str().unwrap());

    let path = "/v1/skills/who/run";
    assert_eq!(plain.post(path, json!({ "user": "u1" })).outcome(), DENIED);
    assert_eq!(plain.post(path, json!({ "timezone": "UTC" })).outcome(), DENIED);
    assert_eq!(portal.post(path, json!({ "timezone": "Mars/Base" })).outcome(), (400, "invalid_request"));
    assert_eq!(portal.post(path, json!({ "user": "u1" })).body["data"], json!({ "user": "u1" }));
    assert_eq!(admin.get("/v1/keys").body["keys"][2]["quota_used"], 1.0);
    assert_eq!(admin.send("DELETE /v1/keys/portal", "").status, 200);
    assert_eq!(portal.get("/v1/key").status, 401);
}
