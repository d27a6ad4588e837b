//! Three nodes at work, while they are killed and both services restart.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::bank::{Bank, UNCONFIRMED};
use crate::harness::{User, outcome, sql, trace_id, wait_until};
use crate::nodes::{configure, node};
use crate::server::{Client, Server, at_once, new_key};
use crate::services::Services;

const FLOWS: usize = 200;
const CALLERS: usize = 8;
const FLOW: &str = "
steps:
  - {id: look, skill: look, input: {to: '{{ input.n }}'}}
  - {id: first, skill: pay, input: {to: '{{ input.n }}-first'}, after: [look]}
  - {id: note, skill: note, input: {to: '{{ input.n }}'}, after: [first]}
  - {id: second, skill: pay, input: {to: '{{ input.n }}-second'}, after: [first]}
result: ['{{ steps.look.text }}', '{{ steps.first.text }}', '{{ steps.note.text }}', '{{ steps.second.text }}']
";

/// `None` when the node is dead, or dies before it answers.
fn try_post(client: &Client, path: &str, body: &Value) -> Option<Value> {
    let (body, mut answer) = (body.to_string(), String::new());
    client.try_begin(&format!("POST {path}"), body.len(), &body).ok()?.read_to_string(&mut answer).ok()?;
    serde_json::from_str(answer.split_once("\r\n\r\n")?.1).ok()
}

fn on_own_services() -> (Services, User, Bank) {
    let (services, user, bank) = (Services::start(), User::new(), Bank::open(Duration::from_millis(100)));
    let config = crate::backend::config(&services.address("postgres"), &services.address("temporal"));
    configure(&user, UNCONFIRMED, &config);
    bank.add_skills(&user);
    user.skill("flow", "Flows.", FLOW);
    (services, user, bank)
}

#[test]
fn no_accepted_run_is_lost_and_no_write_repeats_while_nodes_die_and_both_services_restart() {
    let (services, user, bank) = on_own_services();
    let key = new_key(&user, &["caller"]);
    let nodes = ["a", "b", "c"].map(|name| Mutex::new(node(&user, name, &[])));
    let (next, accepted) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));

    // As a careful client does, each sends its request again, to any node, until one has accepted it.
    let submit = |n: usize| {
        let began = Instant::now();
        for attempt in n.. {
            let client = nodes[attempt % 3].lock().unwrap().client(&key).with("Idempotency-Key", &format!("flow-{n}"));
            match try_post(&client, "/v1/skills/flow/run", &json!({"input": {"n": n}, "wait": false})) {
                Some(answer) if answer["error"].is_null() => return trace_id(&answer).to_owned(),
                Some(answer) => assert_eq!(answer["error"]["retryable"], true, "{answer}"),
                None => {}
            }
            assert!(began.elapsed() < Duration::from_secs(120), "no node accepts flow {n}");
            std::thread::sleep(Duration::from_millis(50));
        }
        unreachable!()
    };
    // Requests keep only a little ahead of the work, so that every fault meets runs at every stage.
    let call = || {
        while let n @ ..FLOWS = next.fetch_add(1, Ordering::Relaxed) {
            wait_until("the nodes catch up", || bank.count("look") + 24 > n);
            let id = submit(n);
            accepted.lock().unwrap().insert(n, id);
        }
    };
    let kill = |place: usize| {
        // The writes under way at this moment have taken effect, and their nodes do not know it.
        let before = bank.count("");
        bank.hold(true);
        wait_until("a call is under way", || bank.count("") > before + 1);
        nodes[place].lock().unwrap().process.kill().unwrap();
        bank.hold(false);
        let fresh = node(&user, &format!("{place}-again"), &[]);
        *nodes[place].lock().unwrap() = fresh;
    };
    let restart = |part: &str| {
        services.script("down", &[part]);
        std::thread::sleep(Duration::from_secs(3));
        services.script("up", &[part]);
    };
    at_once(CALLERS + 1, |thread| {
        if thread < CALLERS {
            return call();
        }
        let faults: [&dyn Fn(); 5] =
            [&|| kill(0), &|| restart("postgres"), &|| kill(1), &|| restart("temporal"), &|| kill(2)];
        for (done, fault) in (1..).zip(faults) {
            wait_until("more flows have begun", || bank.count("look") >= done * 30);
            fault();
        }
    });

    let count = |condition: &str| sql(&services.address("postgres"), &format!("SELECT COUNT(*) FROM {condition}"));
    wait_until("every run has stopped", || count("runs WHERE status = 'running'").trim() == "0");
    assert_eq!(count("runs").trim(), FLOWS.to_string(), "each request has exactly one run");
    assert_ne!(count("events WHERE body LIKE '%\"type\":\"lost\"%'").trim(), "0", "no fault met a call");
    let (client, mut in_doubt) = (nodes[0].lock().unwrap().client(&key), 0);
    for (n, id) in accepted.into_inner().unwrap() {
        let done = client.get(&format!("/v1/runs/{id}")).body;
        let paid = ["first", "second"].map(|which| bank.keys(&format!("pay/{n}-{which}")).len());
        let notes = bank.keys(&format!("note/{n}"));
        assert!(notes.iter().all(|key| !key.is_empty() && *key == notes[0]), "flow {n}: {notes:?}");
        if outcome(&done) == "needs_approval" {
            assert!(done["approvals"][0]["reason"].as_str().unwrap().contains("may have taken effect"), "{done}");
            assert!(paid.iter().all(|&times| times <= 1), "flow {n} paid {paid:?}");
            in_doubt += 1;
        } else {
            let expected =
                [format!("look/{n}"), format!("pay/{n}-first"), format!("note/{n}"), format!("pay/{n}-second")];
            assert_eq!((&done["data"], paid), (&json!(expected), [1, 1]), "{done}");
        }
    }
    assert!(in_doubt < FLOWS / 4, "{in_doubt} runs wait for a person");
}

#[test]
fn while_a_service_is_away_nothing_runs_unrecorded_and_callers_may_retry() {
    let (services, user, bank) = on_own_services();
    let server = node(&user, "a", &[]);
    let (client, ready) =
        (server.new_client(&user, &["caller"]), |server: &Server| server.anonymous().get("/readyz").status);
    assert_eq!((ready(&server), client.run("flow", json!({"n": 0})).outcome()), (200, (200, "success")));

    services.script("down", &["postgres"]);
    wait_until("the node is not ready", || ready(&server) == 503);
    for skill in ["look", "pay", "flow"] {
        let refused = client.run(skill, json!({"to": "away", "n": "away"}));
        assert_eq!((refused.outcome(), &refused.body["error"]["retryable"]), ((503, "unavailable"), &json!(true)));
    }
    assert_eq!((server.anonymous().get("/healthz").status, bank.count("")), (200, 4));
    std::thread::scope(|threads| {
        let latecomer = threads.spawn(|| node(&user, "late", &["--role", "api"]));
        wait_until("a new node waits", || user.read("serve.log").contains("waiting for the store"));
        services.script("up", &["postgres"]);
        latecomer.join().unwrap();
    });
    wait_until("the node is ready", || ready(&server) == 200);

    services.script("down", &["temporal"]);
    wait_until("the node is not ready", || ready(&server) == 503);
    assert_eq!(client.run("look", json!({"to": "alone"})).outcome(), (200, "success"), "a read needs no Temporal");
    let from_a_new_process = user.call("pay", json!({"to": "never"}));
    assert_eq!(
        (outcome(&from_a_new_process), &from_a_new_process["error"]["retryable"]),
        ("unavailable", &json!(true))
    );
    // The node that accepted this dies before it can signal, so another has to find the run by itself.
    let accepted = client.post("/v1/skills/pay/run", json!({"input": {"to": "later"}, "wait": false}));
    assert_eq!((accepted.outcome(), bank.count("pay/later")), ((202, "running"), 0));
    drop(server);
    services.script("up", &["temporal"]);
    let _other = node(&user, "b", &[]);
    wait_until("the run has ended", || {
        user.json(&["trace", trace_id(&accepted.body)])["result"]["status"] == "success"
    });
    assert_eq!([bank.count("pay/later"), bank.count("pay/never")], [1, 0]);
}

#[test]
fn the_script_starts_nodes_that_serve_what_is_published() {
    let (services, mut user) = (Services::start(), User::new());
    let config = std::fs::read_to_string(services.path("config.toml")).unwrap();
    std::fs::write(services.path("config.toml"), format!("routing.encoder = false\n{config}")).unwrap();
    services.script("start", &["2"]);
    user.write("state/config.toml", format!("routing.encoder = false\n{config}"));
    user.skill(
        "greet",
        "Greets a person by name. Use when someone says hello.",
        "version: 1.0.0\nsteps: [{id: a, run: {command: [echo, hi]}}]",
    );
    let published = user.run(&["publish", "greet"]);
    assert_eq!(published.status, 0, "{}{}", published.stdout, published.stderr);
    user.sources.clear();
    let key = new_key(&user, &["caller"]);
    for name in ["node1", "node2"] {
        let client = Client::at(services.address(name).trim_start_matches("http://"))
            .with("Authorization", &format!("Bearer {key}"));
        wait_until("the node has the release", || client.run("greet", json!({})).body["data"]["a"]["text"] == "hi");
    }
}
