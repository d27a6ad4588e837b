//! Several `serve` processes, each with a state folder of its own, on one PostgreSQL database.

mod clients;
mod relay;

use std::process::Command;

use serde_json::{Value, json};

use self::relay::Relay;
use crate::harness::{User, drop_database, outcome, skip, sql, wait_until};
use crate::http::server::{Client, Server, at_once, new_key};

/// A database, and someone who works on it from the command line.
struct Team {
    /// The database that this one was made from.
    admin: String,
    url: String,
    author: User,
    key: String,
}

struct Node {
    server: Server,
    client: Client,
    user: User,
}

/// A machine with no skills of its own.
fn machine(url: &str, config: &str) -> User {
    let mut user = User::new();
    user.sources = vec!["@released".into()];
    user.config(&format!("store.url = {url:?}\nstore.connections = 2\n{config}"));
    user
}

impl Team {
    fn new() -> Option<Self> {
        let Ok(admin) = std::env::var("SKILLWAY_TEST_POSTGRES") else {
            skip("SKILLWAY_TEST_POSTGRES is not set");
            return None;
        };
        let name = format!("nodes_{}", fastrand::u64(..));
        sql(&admin, &format!("CREATE DATABASE {name}"));
        let url = format!("{}/{name}", admin.rsplit_once('/').unwrap().0);
        let mut author = machine(&url, "");
        author.sources = vec![author.path("skills")];
        let key = new_key(&author, &["app", "--role", "call,review,publish,administer"]);
        Some(Self { admin, url, author, key })
    }

    fn node_on(&self, user: User) -> Node {
        let server = Server::start(&user);
        Node { client: server.client(&self.key), server, user }
    }

    fn node(&self) -> Node {
        self.node_on(machine(&self.url, ""))
    }

    /// Publishes a skill that runs `script`.
    #[track_caller]
    fn publish(&self, name: &str, version: &str, script: &str, contract: &str, options: &[&str]) -> Value {
        self.author.shell_skill(name, script, &format!("version: {version}\n{contract}"));
        let published = self.author.json(&[&["publish", name], options].concat());
        assert_eq!(published["release"]["version"], version, "{published}");
        published
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        drop_database(&self.admin, self.url.rsplit('/').next().unwrap());
    }
}

impl Node {
    fn says(&self, skill: &str) -> String {
        let envelope = self.client.run(skill, json!({})).body;
        envelope["data"]["text"].as_str().unwrap_or_else(|| outcome(&envelope)).to_owned()
    }

    fn routes(&self, request: &str) -> Option<String> {
        let route = self.client.post("/v1/route", json!({ "request": request })).body;
        route["candidates"][0]["name"].as_str().filter(|_| route["decision"] == "match").map(str::to_owned)
    }

    fn listed(&self) -> Value {
        self.client.get("/v1/skills").body["skills"].clone()
    }
}

#[track_caller]
fn all_say(nodes: &[Node], skill: &str, expected: &str) {
    wait_until(&format!("every node says {expected}"), || nodes.iter().all(|node| node.says(skill) == expected));
}

#[test]
fn every_change_to_a_release_reaches_every_node() {
    let Some(team) = Team::new() else { return };
    let nodes = [team.node(), team.node()];
    team.publish("tell", "1.0.0", "echo one", "public: true", &[]);
    all_say(&nodes, "tell", "one");
    assert_eq!(nodes.each_ref().map(|node| node.routes("the tell skill")), [(); 2].map(|()| Some("tell".into())));
    assert_eq!(nodes[0].listed(), nodes[1].listed());
    assert_eq!(nodes[0].listed()[0]["id"], skillway::public_id("@released#tell"));
    let index = |node: &Node| node.server.anonymous().get("/.well-known/agent-skills/index.json").body;
    assert_eq!((index(&nodes[0]), &index(&nodes[0])["skills"][0]["name"]), (index(&nodes[1]), &json!("tell")));

    team.publish("tell", "2.0.0", "echo two", "", &[]);
    all_say(&nodes, "tell", "two");
    assert_eq!(nodes[0].client.post("/v1/releases/tell/rollback", json!({})).status, 200);
    assert_eq!(nodes[0].says("tell"), "one");
    all_say(&nodes, "tell", "one");
    assert_eq!(nodes[1].client.post("/v1/releases/tell@2.0.0/promote", json!({})).status, 200);
    all_say(&nodes, "tell", "two");
    assert_eq!(nodes[0].client.post("/v1/releases/tell@1/pin", json!({ "caller": "app" })).status, 200);
    all_say(&nodes, "tell", "one");
    team.author.json(&["release", "pin", "tell", "--for", "app"]);
    all_say(&nodes, "tell", "two");

    // One node takes all the canary's failures, and the other hears of the rollback.
    team.publish("tell", "2.1.0", "exit 1", "", &["--canary", "100"]);
    wait_until("the canary is called", || nodes[0].says("tell") != "two");
    wait_until("the canary is rolled back", || nodes[0].says("tell") == "two");
    let card = || Command::new("grep").args(["-rq", "canary\""]).arg(nodes[1].user.path("state/released")).status();
    wait_until("the other node knows", || !card().unwrap().success());
    assert_eq!(nodes[1].says("tell"), "two");

    team.author.json(&["keys", "revoke", "app"]);
    assert_eq!(nodes.each_ref().map(|node| node.says("tell")), ["unauthenticated"; 2]);
}

#[test]
fn a_release_is_approved_and_trusted_once_for_all_nodes() {
    let Some(team) = Team::new() else { return };
    let review = "releases.require_review = true";
    team.author.config(&format!("store.url = {:?}\n{review}", team.url));
    let nodes = [(); 2].map(|()| team.node_on(machine(&team.url, review)));
    let note = team.author.write("private/note.txt", "hello");
    team.publish("tell", "1.0.0", &format!("cat {note:?}"), &format!("permissions: {{read: [{note:?}]}}"), &[]);
    assert_eq!(nodes[0].client.post("/v1/releases/tell/approve", json!({})).status, 200);
    all_say(&nodes, "tell", "permission_denied");

    let operator = machine(&team.url, "");
    assert_eq!(operator.run(&["trust", "tell", "--yes"]).status, 0);
    drop(operator);
    assert_eq!(nodes.each_ref().map(|node| node.says("tell")), ["hello"; 2]);
    let grant = &machine(&team.url, "").json(&["trust"])["grants"][0];
    assert_eq!((&grant["id"], &grant["valid"]), (&json!("@released#tell"), &json!(true)));
    let narrow = new_key(&team.author, &["narrow", "--skill", "@released#tell"]);
    assert_eq!(nodes.each_ref().map(|node| node.server.client(&narrow).run("tell", json!({})).status), [200; 2]);
}

#[test]
fn an_empty_state_folder_has_the_releases_for_its_first_answer() {
    let Some(team) = Team::new() else { return };
    team.publish("tell", "1.0.0", "echo one", "", &[]);
    assert_eq!(team.node().says("tell"), "one");
    assert_eq!(machine(&team.url, "").call("tell", json!({}))["data"]["text"], "one");
    assert_eq!(crate::mcp::client::Client::new(&machine(&team.url, "")).run("tell", json!({}))["data"]["text"], "one");

    // Processes that share a state folder, and whose default sources include the releases.
    let mut user = machine(&team.url, "");
    user.sources.clear();
    user.env.push(("HOME".into(), user.path("work").display().to_string()));
    assert_eq!(at_once(4, |_| user.json(&["list"])["skills"][0]["id"].clone()), vec![json!("@released#tell"); 4]);

    let user = machine(&team.url, "");
    wait_until("the hook names it", || hook(&user).contains("tell"));
}

fn hook(user: &User) -> String {
    user.run_with_input(&["hook"], r#"{"prompt": "use the tell skill"}"#).stdout
}

#[test]
fn a_change_fetches_only_its_own_package_and_a_damaged_one_is_not_served() {
    let Some(team) = Team::new() else { return };
    let digests = ["tell", "other"]
        .map(|name| team.publish(name, "1.0.0", &format!("echo {name}"), "", &[])["release"]["digest"].clone());
    let [tell, other] = digests.each_ref().map(|digest| digest.as_str().unwrap());
    let nodes = [team.node()];
    let swap = format!("(SELECT archive FROM packages WHERE digest = '{other}') WHERE digest = '{tell}'");
    sql(&team.url, &format!("UPDATE packages SET archive = {swap}"));
    team.publish("other", "1.1.0", "echo newer", "", &[]);
    all_say(&nodes, "other", "newer");
    assert_eq!((nodes[0].says("tell"), nodes[0].user.read("serve.log").contains("damaged")), ("tell".into(), false));

    let late = team.node();
    assert_eq!(["tell", "tell@1", "other"].map(|name| late.says(name)), ["not_found", "invalid_skill", "newer"]);
    assert!(late.user.read("serve.log").contains("tell@1.0.0 is damaged in the store"));
}

#[test]
fn feedback_reaches_every_node_and_so_does_erasing_it() {
    let Some(team) = Team::new() else { return };
    team.publish("tell", "1.0.0", "echo one", "", &[]);
    let (teacher, other, request) = (team.node(), team.node(), "zorblax the quuxinator");
    assert_eq!(other.routes(request), None);
    assert_eq!(teacher.client.post("/v1/feedback", json!({ "request": request, "skill": "tell" })).status / 100, 2);
    assert_eq!(teacher.routes(request).as_deref(), Some("tell"));
    wait_until("the other node has learnt", || other.routes(request).is_some());
    assert!(other.user.state_holds("quuxinator"));

    assert_eq!(team.author.json(&["erase", "--caller", "key:app"])["feedback"], 1);
    wait_until("both have forgotten", || [&teacher, &other].iter().all(|node| !node.user.state_holds("quuxinator")));
    wait_until("it is not routed", || other.routes(request).is_none());
}

#[test]
fn routing_goes_on_while_the_store_is_away_and_catches_up_afterwards() {
    let Some(team) = Team::new() else { return };
    team.publish("tell", "1.0.0", "echo one", "", &[]);
    team.author.json(&["feedback", "--request", "zorblax the quuxinator", "--skill", "tell"]);
    let relay = Relay::to(&team.url);
    let (nodes, user) = ([team.node_on(machine(&relay.url, ""))], machine(&relay.url, ""));
    let mut agent = crate::mcp::client::Client::new(&user);
    let mut find = || agent.call("find_skills", json!({ "request": "zorblax the quuxinator" }))["candidates"].clone();
    assert_eq!(find()[0]["name"], "tell");

    relay.set_open(false);
    let warnings = || nodes[0].user.read("serve.log").matches("may be out of date").count();
    wait_until("the node notices", || warnings() > 0);
    assert_eq!(find()[0]["name"], "tell");
    assert!(hook(&user).contains("tell"));
    let routed = user.run(&["--json", "route", "zorblax the quuxinator"]);
    assert_eq!(routed.json()["candidates"][0]["name"], "tell");
    assert!(routed.stderr.contains("may be out of date"), "{}", routed.stderr);

    team.publish("tell", "2.0.0", "echo two", "", &[]);
    assert_eq!(warnings(), 1);
    relay.set_open(true);
    all_say(&nodes, "tell", "two");
}
