use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::server::{Client, Reply, Server, at_once, library, new_key};
use crate::harness::wait_until;

#[test]
fn a_quota_of_100_admits_exactly_100_across_two_servers() {
    let user = library();
    user.skill("note", "Instructions only.", "");
    let key = new_key(&user, &["app", "--quota", "100"]);
    let servers = [Server::start(&user), Server::start(&user)];
    let calls = at_once(16, |number| {
        let app = servers[number % 2].client(&key);
        (0..8).map(|_| app.run("note", json!({}))).collect::<Vec<_>>()
    });
    let (admitted, refused): (Vec<_>, Vec<_>) = calls.into_iter().flatten().partition(|reply| reply.status == 200);
    assert_eq!((admitted.len(), refused.len()), (100, 28));
    for reply in refused {
        assert_eq!(reply.outcome(), (429, "quota_exceeded"));
        assert!((80_000..=86_400).contains(&reply.header("retry-after").unwrap().parse::<u32>().unwrap()));
    }
}

#[test]
fn steps_and_fallbacks_are_charged_their_cost_and_refused_calls_nothing() {
    let user = library();
    user.shell_skill("cheap", "echo {}", "cost: 0.25");
    user.shell_skill("broken", "exit 1", "cost: 2\nfallback_skill: cheap");
    user.skill("flow", "A flow.", "cost: 0\nsteps: [{id: a, skill: cheap}, {id: b, skill: broken}]");
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app", "--quota", "3/hour"]);
    let used = || app.get("/v1/key").body["quota_used"].clone();

    assert_eq!(app.run("echo", json!({ "text": 1 })).status, 422);
    assert_eq!(app.run("pay", json!({})).outcome(), (200, "needs_approval"));
    assert_eq!(used(), 0.0);
    assert_eq!(app.run("flow", json!({})).outcome(), (200, "success"));
    assert_eq!(used(), 2.5);
    assert_eq!(app.run("broken", json!({})).outcome(), (429, "quota_exceeded"));
    assert_eq!(app.run("cheap", json!({})).outcome(), (200, "success"));
    assert_eq!(used(), 2.75);
}

#[test]
fn a_rate_holds_for_its_own_key_and_counts_a_costly_call_as_several() {
    let user = library();
    user.shell_skill("dear", "echo {}", "cost: 5");
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app", "--rate", "5/hour"]);
    let replies = at_once(12, |_| app.get("/v1/skills"));
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 5);
    let refused = app.echo();
    assert_eq!(refused.outcome(), (429, "rate_limited"));
    assert!((600..=720).contains(&refused.header("retry-after").unwrap().parse::<u32>().unwrap()));

    let other = server.new_client(&user, &["other", "--rate", "5/hour"]);
    assert_eq!(other.run("dear", json!({})).outcome(), (200, "success"));
    assert_eq!(other.echo().outcome(), (429, "rate_limited"));
}

#[test]
fn an_idempotency_key_gives_one_run_under_concurrent_repeats_and_restarts() {
    let user = library();
    let key = new_key(&user, &["app"]);
    let once = |server: &Server| server.client(&key).with("Idempotency-Key", "order-1");
    let nap = |client: Client| client.run("nap", json!({ "seconds": 0.3 }));
    let servers = [Server::start(&user), Server::start(&user)];
    let replies = at_once(12, |number| nap(once(&servers[number % 2])));
    assert_eq!(replies[0].outcome(), (200, "success"));
    assert!(replies.iter().all(|reply| reply.body == replies[0].body));
    drop(servers);

    let server = Server::start(&user);
    assert_eq!(nap(once(&server)).body, replies[0].body);
    assert_eq!(once(&server).run("nap", json!({ "seconds": 0 })).outcome(), (409, "conflict"));
    assert_eq!(once(&server).echo().outcome(), (409, "conflict"));
    assert_eq!(server.client(&key).runs().len(), 1);
    let other = server.new_client(&user, &["other"]).with("Idempotency-Key", "order-1");
    assert_eq!(other.echo().outcome(), (200, "success"));
}

#[test]
fn a_request_that_was_turned_away_is_tried_anew_under_the_same_idempotency_key() {
    let user = library();
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app", "--quota", "1/2s"]);
    let mut turned_away = None;
    let mut number = 0;
    wait_until("the quota is used up", || {
        number += 1;
        let client = app.with("Idempotency-Key", &number.to_string());
        turned_away = (client.echo().status == 429).then_some(client);
        turned_away.is_some()
    });
    wait_until("the quota is renewed", || turned_away.as_ref().unwrap().echo().status == 200);
}

#[test]
fn a_full_server_answers_503_and_can_still_be_told_to_cancel() {
    let user = library();
    user.config("serve.max_runs = 2");
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app"]);
    let naps = [app.start_nap(50.0), app.start_nap(50.0)];
    let refused = app.echo();
    assert_eq!((refused.outcome(), refused.header("retry-after")), ((503, "unavailable"), Some("1")));
    assert_eq!(app.decide(&naps[0], "cancel").outcome(), (200, "cancelled"));
    wait_until("there is room", || app.echo().status == 200);
}

#[test]
fn large_bodies_are_refused_and_slow_clients_let_go() {
    let user = library();
    user.config("serve.client_timeout = '1s'");
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app"]);
    assert_eq!(app.post("/v1/ask", json!({ "request": "a".repeat(3 << 20) })).outcome(), (413, "too_large"));

    let mut silent = TcpStream::connect(&server.address).unwrap();
    silent.set_read_timeout(Some(std::time::Duration::from_secs(20))).unwrap();
    silent.write_all(b"GET /healthz HTT").unwrap();
    let half_sent = Reply::read(app.begin("POST /v1/ask", 100, "{"));
    assert_eq!(half_sent.body["error"]["message"], "the body did not arrive within 1s");
    silent.read_to_end(&mut Vec::new()).expect("the server closes the connection");
}
