//! OpenTelemetry, before a receiver that decodes with the official message classes.

use std::collections::HashSet;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};

use serde_json::{Value, json};

use super::{order, shop, texts};
use crate::harness::site::{Site, answer};
use crate::harness::{User, outcome, skip, trace_id, wait_until};
use crate::http::server::{Server, library};
use crate::mcp::client::Client;
use crate::models::server::{self as model, says};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";

struct Receiver {
    process: Child,
    output: PathBuf,
    url: String,
}

impl Receiver {
    /// Also makes it the user's collector.
    fn start(user: &mut User) -> Option<Self> {
        let found = Command::new("python3").args(["-c", "import opentelemetry.proto"]).output();
        if !found.is_ok_and(|output| output.status.success()) {
            skip("python3 has no opentelemetry-proto; see .ci/setup.d/operating.sh");
            return None;
        }
        let (script, output) =
            (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/observe/receiver.py"), user.path("spans"));
        let process = Command::new("python3").arg(script).stdout(File::create(&output).unwrap()).spawn().unwrap();
        let mut receiver = Self { process, output, url: String::new() };
        wait_until("the receiver listens", || user.read("spans").ends_with('\n'));
        receiver.url = format!("http://127.0.0.1:{}", user.read("spans").trim());
        export_to(user, &receiver.url);
        Some(receiver)
    }

    #[track_caller]
    fn spans(&self, count: usize) -> Vec<Value> {
        let read = || fs::read_to_string(&self.output).unwrap();
        wait_until("the spans have come", || read().matches('\n').count() > count);
        let spans: Vec<Value> = read().lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(spans.len(), count, "{:?}", texts(&spans.clone().into(), "name"));
        spans
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn set(user: &mut User, name: &str, value: &str) {
    user.env.push((name.to_owned(), value.to_owned()));
}

fn export_to(user: &mut User, url: &str) {
    set(user, "OTEL_EXPORTER_OTLP_ENDPOINT", url);
    set(user, "no_proxy", "127.0.0.1");
}

#[track_caller]
fn named<'a>(spans: &'a [Value], name: &str) -> &'a Value {
    spans.iter().find(|span| span["name"] == name).unwrap_or_else(|| panic!("no {name} in {spans:#?}"))
}

#[test]
fn a_run_that_waited_is_one_tree_with_each_span_once_and_nothing_that_was_said() {
    let mut user = shop();
    let Some(receiver) = Receiver::start(&mut user) else { return };
    set(&mut user, "OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20a2V5");
    set(&mut user, "OTEL_SERVICE_NAME", "shop");
    let id = order(&user);
    let spans = receiver.spans(13);
    let all = Value::from(spans.clone());
    let ids: HashSet<&str> = texts(&all, "id").into_iter().collect();
    assert_eq!((ids.len(), texts(&all, "trace")), (13, vec![id.as_str(); 13]));
    let roots: Vec<&Value> = spans.iter().filter(|span| !ids.contains(span["parent"].as_str().unwrap())).collect();
    assert_eq!(roots, [named(&spans, "skillway ask")]);
    assert_eq!(named(&spans, "skillway resume")["attributes"]["skillway.decision"], "success");

    let pay = named(&spans, "execute_tool pay");
    assert_eq!((&pay["parent"], &pay["kind"]), (&named(&spans, "execute_tool order")["id"], &json!(1)));
    assert_eq!(pay["attributes"]["gen_ai.operation.name"], "execute_tool");
    assert_eq!(pay["attributes"]["gen_ai.tool.name"], "pay");
    assert_eq!(
        [&pay["path"], &pay["authorization"], &pay["resource"]["service.name"]],
        ["/v1/traces", "Basic a2V5", "shop"]
    );
    let failed = named(&spans, "attempt");
    assert_eq!((&failed["status"][0], &failed["attributes"]["error.type"]), (&json!(2), &failed["status"][1]));
    assert_eq!(named(&spans, "skillway route")["attributes"]["skillway.candidates"][0], "order");
    assert!(!all.to_string().contains("pineapple") && !all.to_string().contains("r-1"));
}

#[test]
fn content_is_sent_when_asked_but_no_sensitive_value_and_no_key_of_another_collector() {
    let mut user = User::new();
    let Some(receiver) = Receiver::start(&mut user) else { return };
    set(&mut user, "OTEL_EXPORTER_OTLP_HEADERS", "Authorization=another");
    user.config(&format!("[telemetry]\nendpoint = '{}/otlp/'\nprotocol = 'http/json'\ncontent = true", receiver.url));
    user.shell_skill("login", "cat", "input_schema: {name: string, password: {type: string, sensitive: true}}");
    user.call("login", json!({"name": "pineapple", "password": "hunter2-secret"}));
    let spans = receiver.spans(3);
    let login = named(&spans, "execute_tool login");
    assert_eq!(login["attributes"]["gen_ai.tool.call.arguments"], r#"{"name":"pineapple","password":"[redacted]"}"#);
    assert_eq!([&login["path"], &login["type"]], ["/otlp/v1/traces", "application/json"]);
    assert_eq!(login["authorization"], Value::Null);
}

#[test]
fn a_model_call_is_a_chat_span_with_its_tokens() {
    let (mut user, server) = (User::new(), model::Server::start([says("Done.")]));
    let Some(receiver) = Receiver::start(&mut user) else { return };
    user.config(&server.only_for("follow"));
    user.skill("notes", "Keeps notes.", "");
    user.json(&["run", "notes"]);
    let spans = receiver.spans(4);
    let chat = &named(&spans, "chat scripted")["attributes"];
    assert_eq!([&chat["gen_ai.usage.input_tokens"], &chat["gen_ai.usage.output_tokens"]], [11, 7]);
    assert_eq!([&chat["gen_ai.provider.name"], &chat["gen_ai.operation.name"]], ["openai", "chat"]);
}

#[test]
fn the_callers_trace_is_joined_on_every_interface_and_reaches_commands_and_servers() {
    let (mut user, site) = (User::new(), Site::new(|_, _| answer("200 OK", "{}")));
    let traceparent = format!("00-{TRACE}-{PARENT}-01");
    user.shell_skill("peek", r#"printf '{"seen": "%s"}' "$TRACEPARENT""#, "");
    let http =
        format!("run: {{http: {{url: 'http://{0}/'}}}}\npermissions: {{network: ['{0}']}}\neffect: read", site.host);
    user.skill("fetch", "Fetches.", &http);
    user.run(&["trust", "fetch", "--yes"]);
    let seen = |user: &User, value: &str| {
        let output = user.command(&["--json", "run", "peek"]).env("TRACEPARENT", value).output().unwrap();
        crate::harness::Ran::from(output).json()["data"]["seen"].clone()
    };
    assert_eq!(seen(&user, &traceparent), traceparent);
    for malformed in ["", "nonsense", &format!("00-{}-{PARENT}-01", "0".repeat(32)), &format!("{traceparent}-00")] {
        assert_eq!(seen(&user, malformed), "");
    }

    let Some(receiver) = Receiver::start(&mut user) else { return };
    assert!(seen(&user, &format!("00-{TRACE}-{PARENT}-00")).as_str().unwrap().ends_with("-00"));
    let mut passed = vec![seen(&user, &traceparent)];
    let server = Server::start(&user);
    let fetched = server.new_client(&user, &["app"]).with("traceparent", &traceparent).run("fetch", json!({}));
    assert_eq!(fetched.outcome(), (200, "success"));
    passed.push(site.take()[0].lines().find_map(|line| line.strip_prefix("traceparent: ")).into());
    let mut agent = Client::new(&user);
    let call = json!({"name": "run_skill", "arguments": {"name": "peek"}, "_meta": {"traceparent": traceparent}});
    passed.push(agent.request("tools/call", call)["structuredContent"]["data"]["seen"].clone());

    let spans = receiver.spans(9);
    let roots = spans.iter().filter(|span| span["name"] == "skillway run");
    assert_eq!(roots.map(|span| [&span["trace"], &span["parent"]]).collect::<Vec<_>>(), [[TRACE, PARENT]; 3]);
    for passed in passed {
        let is_passed = |span: &&Value| passed == format!("00-{TRACE}-{}-01", span["id"].as_str().unwrap());
        let parent = spans.iter().find(is_passed).unwrap_or_else(|| panic!("no span is {passed}"));
        assert_eq!(parent["attributes"]["gen_ai.operation.name"], "execute_tool");
    }
}

#[test]
fn a_collector_that_hangs_fails_or_is_misnamed_costs_no_call() {
    let mut user = library();
    // It never accepts, and the timeout is longer than any wait of the test's own.
    let hanging = TcpListener::bind("127.0.0.1:0").unwrap();
    export_to(&mut user, &format!("http://{}", hanging.local_addr().unwrap()));
    set(&mut user, "OTEL_EXPORTER_OTLP_TIMEOUT", "3600000");
    let server = Server::start(&user);
    let client = server.new_client(&user, &["app"]);
    (0..5).for_each(|_| assert_eq!(client.echo().outcome(), (200, "success")));

    let failing = Site::new(|_, _| answer("401 Unauthorized", ""));
    for (url, told) in [
        (format!("http://{}", hanging.local_addr().unwrap()), "too slow"),
        (format!("http://name:hunter2@{}", failing.host), "answered 401"),
        (failing.host.clone(), "must be an address"),
    ] {
        export_to(&mut user, &url);
        set(&mut user, "OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
        let ran = user.run(&["--json", "run", "echo", "--input", r#"{"text": "hi"}"#]);
        assert_eq!((ran.status, outcome(&ran.json()), trace_id(&ran.json()).len()), (0, "success", 32));
        assert!(ran.stderr.contains(told) && !ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
}
