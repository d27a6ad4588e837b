//! The real binary killed at each point of a flow and resumed, with a server counting what happened.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Child, Stdio};
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

use crate::backend::Backend;
use crate::harness::site::{Site, answer, header};
use crate::harness::{Ran, User, outcome, wait_until};

/// `get` reads, `pay` is a plain write and `put` an idempotent one. Each step passes on what it was told.
const FLOW: &str = "
steps:
  - {id: get1, skill: get, input: {name: get1}}
  - {id: pay1, skill: pay, input: {name: pay1, saw: '{{ steps.get1.text }}'}}
  - {id: put1, skill: put, input: {name: put1, saw: '{{ steps.pay1.text }}'}}
  - {id: pay2, skill: pay, input: {name: pay2, saw: '{{ steps.put1.text }}'}}
  - {id: puts, skill: put, for_each: '[2, 3]', input: {name: 'put{{ item }}', saw: '{{ steps.put1.text }}'}}
  - {id: get2, skill: get, input: {name: get2, saw: '{{ steps.pay2.text }}+{{ steps.puts[1].text }}'}}
result: '{{ steps.get2 }}'
";
const STEPS: [&str; 7] = ["get1", "pay1", "put1", "pay2", "put2", "put3", "get2"];
const RESULT: &str = "get2.pay2.put1.pay1.get1.+put3.put1.pay1.get1.";

#[derive(Default)]
struct Seen {
    /// The idempotency key of each request, by step.
    requests: BTreeMap<String, Vec<String>>,
    /// Requests for this step take effect, and get no answer for now.
    held: Option<String>,
}

#[derive(Clone, Default)]
struct Server(Arc<(Mutex<Seen>, Condvar)>);

impl Server {
    fn answer(&self, target: &str, request: &str) -> Vec<u8> {
        let (name, saw) = target[1..].split_once('/').unwrap();
        let key = header(request, "idempotency-key").unwrap_or_default();
        let mut seen = self.0.0.lock().unwrap();
        seen.requests.entry(name.to_owned()).or_default().push(key.to_owned());
        drop(self.0.1.wait_while(seen, |seen| seen.held.as_deref() == Some(name)));
        answer("200 OK", format!("{name}.{saw}"))
    }

    fn hold(&self, step: Option<&str>) {
        self.0.0.lock().unwrap().held = step.map(str::to_owned);
        self.0.1.notify_all();
    }

    fn keys(&self, step: &str) -> Vec<String> {
        self.0.0.lock().unwrap().requests.get(step).cloned().unwrap_or_default()
    }

    fn count(&self, step: &str) -> usize {
        self.keys(step).len()
    }

    fn forget(&self) {
        self.0.0.lock().unwrap().requests.clear();
    }
}

fn set_up() -> (User, Server) {
    let (user, server) = (User::new(), Server::default());
    let serving = server.clone();
    let address = Site::new(move |target, request| serving.answer(target, request)).host;
    let script = format!(r#"exec curl -sSf -H "Idempotency-Key: $SKILLWAY_IDEMPOTENCY_KEY" "http://{address}/$1/$2""#);
    let run = "run: {command: [sh, main.sh, '{{ input.name }}', '{{ input.saw }}']}\ntimeout: 60s";
    for (name, keys) in [("get", "effect: read"), ("pay", ""), ("put", "idempotent: true")] {
        user.skill(name, "Calls the server.", &format!("{run}\npermissions: {{network: ['{address}']}}\n{keys}"));
        user.write(&format!("skills/{name}/main.sh"), &script);
    }
    user.skill("flow", "Flows.", FLOW);
    assert_eq!(user.run(&["trust", "get", "pay", "put", "--yes"]).status, 0);
    (user, server)
}

fn spawn(user: &User, arguments: &[&str]) -> Child {
    let mut command = user.command(&[&["--json"], arguments].concat());
    command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

fn envelope(child: Child) -> Value {
    Ran::from(child.wait_with_output().unwrap()).json()
}

fn kill(user: &User, mut child: Child) {
    user.backend.crash();
    child.kill().unwrap();
    child.wait().unwrap();
}

fn newest_run(user: &User) -> String {
    user.json(&["runs"])["runs"][0]["trace_id"].as_str().unwrap().to_owned()
}

/// The steps that the journal shows in this state, by the server's names.
fn steps_in(user: &User, id: &str, state: &str) -> BTreeSet<String> {
    let steps = user.json(&["trace", id])["steps"].take();
    let name = |step: &Value| step["step"].as_str().unwrap().replace("puts[0]", "put2").replace("puts[1]", "put3");
    let names = steps.as_array().unwrap().iter().filter(|step| step["state"] == state).map(name);
    names.filter_map(|name| Some(name.strip_prefix("flow/")?.to_owned())).filter(|name| name != "puts").collect()
}

/// Kills the process once the step's request has taken effect, and before it is answered.
fn kill_during(user: &User, server: &Server, step: &str, arguments: &[&str]) {
    let before = server.count(step);
    server.hold(Some(step));
    let process = spawn(user, arguments);
    wait_until("the server has the request", || server.count(step) > before);
    kill(user, process);
    server.hold(None);
}

/// Resumes in two processes at once, approves what is in doubt, and checks what the server saw from first to last.
fn finish_and_check(user: &User, server: &Server, id: &str) {
    let (finished, lost) = (steps_in(user, id, "succeeded"), steps_in(user, id, "running"));
    let twice = |command: &str| {
        let answers = [spawn(user, &[command, id]), spawn(user, &[command, id])].map(envelope);
        answers.into_iter().find(|answer| outcome(answer) != "conflict").expect("one of the two goes on")
    };
    let mut done = twice("resume");
    let in_doubt: Vec<&String> = lost.iter().filter(|step| step.starts_with("pay")).collect();
    assert!(server.count("pay1") <= 1 && server.count("pay2") <= 1, "a write was repeated unasked");
    if let [step] = in_doubt[..] {
        assert_eq!((outcome(&done), &done["approvals"][0]["input"]["name"]), ("needs_approval", &json!(step)));
        done = twice("approve");
    }
    assert_eq!(done["data"]["text"], RESULT, "{done}");
    for step in STEPS {
        let (keys, most) = (server.keys(step), 1 + usize::from(lost.contains(step)));
        assert!((1..=most).contains(&keys.len()), "{step}: {keys:?}; finished {finished:?}, lost {lost:?}");
        assert!(
            keys.iter().all(|key| *key == keys[0] && key.is_empty() != step.starts_with("put")),
            "{step}: {keys:?}"
        );
    }
    assert_eq!(["put1", "put2", "put3"].iter().flat_map(|step| server.keys(step)).collect::<BTreeSet<_>>().len(), 3);
}

#[test]
fn killed_during_any_step_the_flow_resumes_and_repeats_only_what_is_safe() {
    let (user, server) = set_up();
    for (position, step) in STEPS.into_iter().enumerate() {
        server.forget();
        kill_during(&user, &server, step, &["run", "flow", "--yes"]);
        let id = newest_run(&user);
        assert!(steps_in(&user, &id, "running").contains(step), "the start of {step} was not on disk");
        let finished = steps_in(&user, &id, "succeeded");
        assert!(STEPS[..position.min(3)].iter().all(|earlier| finished.contains(*earlier)), "{step}: {finished:?}");
        finish_and_check(&user, &server, &id);
        assert_eq!(server.count(step), 2, "{step}");
    }
}

/// These kills land between the steps, wherever the process happens to be. What is checked holds at every point.
#[test]
fn killed_just_after_any_answer_the_flow_resumes_too() {
    let (user, server) = set_up();
    let mut rng = fastrand::Rng::with_seed(7);
    for step in STEPS {
        server.forget();
        server.hold(Some(step));
        let process = spawn(&user, &["run", "flow", "--yes"]);
        wait_until("the server has the request", || server.count(step) == 1);
        server.hold(None);
        std::thread::sleep(std::time::Duration::from_micros(rng.u64(..8_000)));
        kill(&user, process);
        finish_and_check(&user, &server, &newest_run(&user));
    }
}

#[test]
fn killed_again_and_again_a_write_keeps_its_key_and_an_approval_serves_once() {
    let (user, server) = set_up();
    kill_during(&user, &server, "pay1", &["run", "flow", "--yes"]);
    let id = &newest_run(&user);
    assert_eq!(outcome(&user.json(&["resume", id])), "needs_approval");
    kill_during(&user, &server, "pay1", &["approve", id]);
    assert_eq!((outcome(&user.json(&["resume", id])), server.count("pay1")), ("needs_approval", 2));
    kill_during(&user, &server, "put1", &["approve", id]);
    kill_during(&user, &server, "put1", &["resume", id]);
    kill_during(&user, &server, "pay2", &["resume", id]);
    assert_eq!(server.keys("put1"), vec![server.keys("put1")[0].clone(); 3]);

    assert_eq!(outcome(&user.json(&["resume", id])), "needs_approval");
    assert_eq!(outcome(&user.json(&["reject", id])), "outcome_unknown");
    assert_eq!(["get1", "pay1", "pay2", "get2"].map(|step| server.count(step)), [1, 3, 1, 0]);
}

#[test]
fn while_one_process_runs_a_step_no_other_repeats_it() {
    let (user, server) = set_up();
    kill_during(&user, &server, "put1", &["run", "flow", "--yes"]);
    let id = &newest_run(&user);
    server.hold(Some("put1"));
    let first = spawn(&user, &["resume", id]);
    wait_until("the step is repeated", || server.count("put1") == 2);
    let mut second = spawn(&user, &["resume", id]);
    if Backend::SECOND_RESUME == "conflict" {
        second.wait().unwrap();
    }
    server.hold(None);
    assert_eq!(outcome(&envelope(second)), Backend::SECOND_RESUME);
    assert_eq!(envelope(first)["data"]["text"], RESULT);
    assert_eq!(STEPS.map(|step| server.count(step)), [1, 1, 2, 1, 1, 1, 1]);
}
