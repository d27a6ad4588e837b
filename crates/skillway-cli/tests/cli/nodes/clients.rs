//! Browsers and agents whose every request goes to another node.

use serde_json::{Value, json};

use super::{Node, Team, machine, sql};
use crate::harness::{outcome, trace_id, wait_until};
use crate::http::server::{Client, Reply, new_key};

const NEEDS_INPUT: &str = "input: {to: {type: string, required: true}}";

#[test]
fn a_console_session_holds_on_every_node_until_it_ends_on_one() {
    let Some(team) = Team::new() else { return };
    let mint = r#"echo '{"pin": "'$((4000 + 711))'-x"}'"#;
    team.publish("tell", "1.0.0", mint, "output: {pin: {type: string, sensitive: true}}", &[]);
    let nodes = [team.node(), team.node()];
    let sign_in = || {
        let reply = nodes[0].server.anonymous().send("POST /console/sign-in", &format!("key={}", team.key));
        let id = reply.header("set-cookie").unwrap().split(['=', ';']).nth(1).unwrap().to_owned();
        // Behind a balancer, both have one port and so one name for the cookie.
        let cookie = |node: &Node| format!("skillway-{}={id}", node.server.address.rsplit(':').next().unwrap());
        nodes.each_ref().map(|node| node.server.anonymous().with("Cookie", &cookie(node)))
    };
    let (leaving, staying) = (sign_in(), sign_in());
    let page = leaving[0].get("/console").body;
    let form = format!("token={}", &page.as_str().unwrap().split_once(r#"name="token" value=""#).unwrap().1[..64]);
    let ran = leaving[1].send("POST /console/skills/tell", &form);
    let shows_pin = |client: &Client| client.get(ran.header("location").unwrap()).body.to_string().contains("4711-x");
    wait_until("the result is sealed", || sql(&team.url, "SELECT kind FROM tickets").contains("console-result"));
    let stored = sql(&team.url, "SELECT * FROM tickets, events");
    assert!(!stored.contains("4711-x") && !stored.contains("343731312d78") && !shows_pin(&staying[0]));
    assert_eq!(leaving.each_ref().map(shows_pin), [true, false]);
    assert_eq!(staying[1].send("POST /console/skills/tell", &form).status, 403);
    let metrics = nodes.each_ref().map(|node| node.client.get("/metrics").body);
    assert!(metrics[0] == metrics[1] && metrics[0].as_str().unwrap().contains("skill=\"tell\""), "{metrics:?}");

    let statuses = |browser: &[Client; 2]| browser.each_ref().map(|client| client.get("/console").status);
    assert_eq!(leaving[1].send("POST /console/sign-out", &form).status, 303);
    assert_eq!((statuses(&leaving), statuses(&staying)), ([401; 2], [200; 2]));
    team.author.json(&["keys", "revoke", "app"]);
    assert_eq!(statuses(&staying), [401; 2]);
}

fn agent(client: &Client) -> Client {
    client.with("Content-Type", "application/json").with("Accept", "application/json, text/event-stream")
}

fn request(client: &Client, method: &str, params: Value) -> Reply {
    client.post("/mcp", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
}

#[track_caller]
fn result(reply: Reply) -> Value {
    let event = || reply.body.as_str()?.lines().find_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok());
    let message: Value = event().unwrap_or_else(|| reply.body.clone());
    message.get("result").unwrap_or_else(|| panic!("{} {message}", reply.status)).clone()
}

#[track_caller]
fn call(client: &Client, tool: &str, arguments: Value) -> Value {
    result(request(client, "tools/call", json!({ "name": tool, "arguments": arguments })))["structuredContent"].clone()
}

#[test]
fn an_mcp_session_with_its_picks_and_handles_holds_on_every_node() {
    let Some(team) = Team::new() else { return };
    team.publish("send", "1.0.0", "seq 5000", NEEDS_INPUT, &[]);
    let manual = "---\nname: launch\ndescription: Launch.\ndisable-model-invocation: true\n---\nGo.";
    team.author.write("skills/launch/SKILL.md", manual);
    team.author.write("skills/launch/skillway.yaml", "version: 1.0.0\nrun: {command: [echo, gone]}");
    assert_eq!(team.author.run(&["publish", "launch"]).status, 0);
    let nodes = [(); 2].map(|()| team.node_on(machine(&team.url, "serve.max_sessions = 1")));
    let about = json!({"name": "a", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": about});
    let open = |node: &Node| request(&agent(&node.client), "initialize", hello.clone());
    let opened = open(&nodes[0]);
    assert_eq!(open(&nodes[1]).status, 429);
    let join = |client: &Client| agent(client).with("Mcp-Session-Id", opened.header("mcp-session-id").unwrap());
    let [first, second] = nodes.each_ref().map(|node| join(&node.client));
    assert_eq!(second.post("/mcp", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).status, 202);
    let stranger = join(&nodes[1].server.client(&new_key(&team.author, &["stranger"])));
    assert_eq!(request(&stranger, "ping", json!({})).status, 404);

    let asked = call(&second, "run_skill", json!({ "name": "send" }));
    assert_eq!(outcome(&asked), "needs_input");
    let sent = call(&first, "run_skill", json!({ "name": "send", "input": { "to": "ops" } }));
    let page = call(&second, "read_result", json!({ "handle": trace_id(&sent), "select": "text", "offset": 23_888 }));
    assert_eq!(page["value"], "5000", "{page}");

    assert_eq!(outcome(&call(&second, "run_skill", json!({ "name": "launch" }))), "permission_denied");
    result(request(&first, "prompts/get", json!({ "name": "launch" })));
    assert_eq!(outcome(&call(&second, "run_skill", json!({ "name": "launch" }))), "success");

    assert!(second.send("DELETE /mcp", "").status < 300);
    assert_eq!((request(&first, "ping", json!({})).status, open(&nodes[1]).status), (404, 200));
}

#[test]
fn one_node_takes_the_answer_to_anothers_dialog() {
    let Some(team) = Team::new() else { return };
    team.publish("send", "1.0.0", "cat", NEEDS_INPUT, &[]);
    let nodes = [team.node(), team.node()];
    let [first, second] = nodes.each_ref().map(|node| {
        let client = agent(&node.client).with("MCP-Protocol-Version", "2026-07-28");
        client.with("Mcp-Method", "tools/call").with("Mcp-Name", "run_skill")
    });
    let mut params = json!({ "name": "run_skill", "arguments": { "name": "send" }, "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "a", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "form": {} } },
    }});
    params["requestState"] = result(request(&first, "tools/call", params.clone()))["requestState"].clone();
    params["inputResponses"] = json!({ "question": { "action": "accept", "content": { "to": "ops" } } });
    let answered = result(request(&second, "tools/call", params));
    assert_eq!(answered["structuredContent"]["data"], json!({ "to": "ops" }), "{answered}");
}
