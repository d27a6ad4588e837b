//! What the tools give a model, and what they keep from it.

use serde_json::{Value, json};

use super::client::{Client, column};
use super::clients::with_library;
use crate::harness::{User, outcome, trace_id};

#[test]
fn the_tools_and_instructions_stay_small_at_any_library_size() {
    let user = User::new();
    (0..100).for_each(|number| user.skill(&format!("skill-{number}"), "One of many.", ""));
    let mut client = Client::new(&user);
    let tools = client.request("tools/list", json!({}))["tools"].clone();
    assert_eq!(column(&tools, "name")[..3], ["find_skills", "load_skill", "run_skill"]);
    let bytes = tools.to_string().len() + client.server["instructions"].as_str().unwrap().len();
    assert!(bytes < 2_100, "{bytes} bytes");
    assert_eq!(client.load("skill-99")["name"], "skill-99");
}

#[test]
fn disclosure_goes_from_candidates_to_one_body_to_one_file() {
    let user = User::new();
    let schema = "input_schema: {type: object, properties: {at: {$ref: '#/$defs/place'}, who: {type: string, from: context.caller}}, $defs: {place: {type: string}}}";
    user.shell_skill("weather", "cat", &format!("{schema}\nexpected_duration: 2s"));
    user.write("skills/weather/notes/long.md", "雨".repeat(10_000));
    user.write("skills/weather/data.bin", [0, 159, 146]);
    user.write("skills/secret.txt", "outside");
    std::os::unix::fs::symlink("../secret.txt", user.path("skills/weather/link.txt")).unwrap();
    let mut client = Client::new(&user);
    let offer = json!({
        "name": "weather", "description": "The weather skill.", "executable": true, "expected_duration": "2s",
        "parameters": {"type": "object", "properties": {"at": {"type": "string"}}},
    });
    assert_eq!(client.call("find_skills", json!({"request": "the weather"}))["candidates"], json!([offer]));
    let loaded = client.load("weather")["instructions"].to_string();
    assert!(loaded.contains(": data.bin, main.sh, skillway.yaml, notes/long.md"), "{loaded}");

    let mut read = |path: &str, offset: &Value| {
        client.call("read_skill_file", json!({"name": "weather", "path": path, "offset": offset}))
    };
    let first = read("notes/long.md", &json!(0));
    let second = read("notes/long.md", &first["next_offset"]);
    assert_eq!(column(&json!([first, second]), "text").concat(), "雨".repeat(10_000));
    assert_eq!(read(user.path("skills/weather/main.sh").to_str().unwrap(), &Value::Null)["text"], "cat");
    for path in ["../secret.txt", "link.txt", user.path("skills/secret.txt").to_str().unwrap()] {
        assert_eq!(outcome(&read(path, &Value::Null)), "permission_denied", "{path}");
    }
    assert_eq!(outcome(&read("data.bin", &Value::Null)), "invalid_request");
    assert_eq!(client.run("weather", json!(r#"{"at": "Oslo"}"#))["data"], json!({"at": "Oslo", "who": "agent"}));
    for input in [json!("{oops"), json!("[1]"), json!({"at": 5})] {
        assert_eq!(outcome(&client.run("weather", input)), "invalid_input");
    }
    assert_ne!(client.run("weather", json!({"who": "root"}))["data"]["who"], "root");
}

#[test]
fn a_model_cannot_approve_but_learns_the_outcome_once_a_person_has() {
    let user = with_library();
    let mut client = Client::new(&user);
    for (key, value) in [("yes", json!(true)), ("context", json!({"caller": "root"}))] {
        let refused = client.call("run_skill", json!({"name": "send", "input": {"to": "ops"}, key: value}));
        assert_eq!(outcome(&refused), "invalid_request");
    }
    let asking = client.run("send", json!({}));
    assert_eq!(asking["missing"], json!(["to"]));
    let id = trace_id(&asking);
    let waiting = client.call("continue_run", json!({"trace_id": id, "input": r#"{"to": "ops"}"#}));
    assert!(waiting["next"].as_str().unwrap().contains(&format!("`skillway approve {id}`")), "{waiting}");
    assert_eq!(outcome(&client.call("continue_run", json!({"trace_id": id, "answer": "yes"}))), "conflict");
    assert_eq!(
        (outcome(&client.call("continue_run", json!({"trace_id": id}))), user.writes("send")),
        ("needs_approval", 0)
    );

    user.json(&["approve", id]);
    assert_eq!((outcome(&client.call("continue_run", json!({"trace_id": id}))), user.writes("send")), ("success", 1));
    assert_eq!(outcome(&Client::named(&user, "other").call("continue_run", json!({"trace_id": id}))), "not_found");

    // Without `--agent` the model has the user's name, and still cannot finish what the user confirmed in advance.
    let confirmed = user.json(&["run", "send", "--yes"]);
    let mut namesake = Client::start(&user, user.command(&["mcp"]), json!({}));
    let taken = namesake.call("continue_run", json!({"trace_id": trace_id(&confirmed), "input": {"to": "sales"}}));
    assert_eq!((outcome(&taken), user.writes("send")), ("not_found", 1));
}

#[test]
fn a_flow_takes_a_plain_steps_result_from_the_agent() {
    let user = User::new();
    user.skill("draft", "Drafts.", "");
    user.skill("flow", "Flows.", "steps: [{id: d, skill: draft}]\nresult: '{{ steps.d }}'");
    let mut client = Client::new(&user);
    let paused = client.run("flow", json!({}));
    assert_eq!(outcome(&paused), "instructions");
    let done = client.call("continue_run", json!({"trace_id": trace_id(&paused), "input": {"words": 3}}));
    assert_eq!(done["data"], json!({"words": 3}));
}

#[test]
fn manual_only_skills_need_a_person_and_those_turned_off_are_gone() {
    let user = User::new();
    let manual =
        |name: &str| format!("---\nname: {name}\ndescription: Launch it.\ndisable-model-invocation: true\n---\nGo.");
    for name in ["launch", "old-launch", "retired"] {
        user.shell_skill(name, "echo done", "resident: true");
    }
    user.write("skills/launch/SKILL.md", manual("launch"));
    user.write("skills/old-launch/SKILL.md", manual("old-launch"));
    user.config("overrides.retired.enabled = false\noverrides.old-launch.enabled = false");
    let mut client = Client::new(&user);
    for (name, code) in [("launch", "permission_denied"), ("retired", "not_found"), ("old-launch", "not_found")] {
        assert_eq!(client.call("find_skills", json!({"request": format!("/{name}")}))["candidates"], json!([]));
        for name in [name, user.path("skills").join(name).to_str().unwrap()] {
            let file = client.call("read_skill_file", json!({"name": name, "path": "SKILL.md"}));
            let script = client.call("run_script", json!({"name": name, "script": "main.sh"}));
            assert_eq!(
                [client.load(name), client.run(name, json!({})), file, script].each_ref().map(outcome),
                [code; 4]
            );
        }
        assert!(
            client.request("resources/read", json!({"uri": format!("skill://{name}/SKILL.md")}))["error"].is_object()
        );
    }
    assert_eq!((client.residents().len(), &client.request("skills/list", json!({}))["skills"]), (0, &json!([])));
    assert_eq!(column(&client.request("prompts/list", json!({}))["prompts"], "name"), ["launch"]);
    assert!(client.request("prompts/get", json!({"name": "old-launch"}))["error"].is_object());

    client.request("prompts/get", json!({"name": "launch"}));
    assert_eq!(outcome(&client.run("launch", json!({}))), "success");
    assert_eq!(outcome(&Client::new(&user).run("launch", json!({}))), "permission_denied");
}

#[test]
fn resident_skills_are_tools_with_names_of_their_own() {
    let user = User::new();
    user.shell_skill("run_skill", "echo mine", "resident: true");
    user.shell_skill("demoted", "", "resident: true");
    user.skill("House Style", "How we write.", "");
    user.config("overrides.demoted.resident = false\noverrides.'House Style'.resident = true");
    let mut client = Client::new(&user);
    let tools = json!(client.residents());
    let [style, clashing] = column(&tools, "name")[..] else { panic!("{tools}") };
    assert_eq!((style, clashing.len()), ("house-style", "run_skill-".len() + 8));
    let loaded = client.request("tools/call", json!({"name": style}));
    assert_eq!(loaded["content"][0]["text"], "Do House Style with: \n");
    assert_eq!(outcome(&client.call(clashing, json!({}))), "success");
    assert_eq!(client.request("tools/call", json!({"name": "demoted"}))["error"]["code"], -32602);
}

#[test]
fn each_client_is_a_task_for_the_loop_guard() {
    let user = User::new();
    user.shell_skill("echo", "cat", "");
    let mut client = Client::new(&user);
    let outcomes = [(); 4].map(|()| client.run("echo", json!({"n": 1})));
    assert_eq!(outcomes.each_ref().map(outcome), ["success", "success", "success", "loop_limit"]);
    assert_eq!(outcome(&Client::new(&user).run("echo", json!({"n": 1}))), "success");
}

#[test]
fn a_mistake_at_the_start_goes_to_standard_error() {
    let user = User::new();
    user.config("nonsense = 1");
    let ran = user.run(&["--json", "mcp"]);
    assert_eq!((ran.status, ran.stdout.as_str(), ran.stderr.contains("nonsense")), (1, "", true));
}

#[test]
fn an_agent_gets_instructions_even_when_a_model_could_follow_them() {
    let server = crate::models::server::Server::start([crate::models::server::says("Followed.")]);
    let user = User::new();
    user.config(&server.entry("default", "openai"));
    user.skill("notes", "Keeps notes.", "");
    let mut client = Client::new(&user);
    assert!(client.load("notes").to_string().contains("Do notes with"));
    assert!(client.run("notes", json!({})).to_string().contains("Do notes with"));
    assert!(server.received().is_empty());
}

#[test]
fn instructions_come_once_and_long_ones_in_pages() {
    let user = User::new();
    let lines: String = (0..9_000).map(|number| format!("第{number}步: go on\n")).collect();
    let body = format!("{lines}{}\n", "7".repeat(50_000));
    user.write("skills/long/SKILL.md", format!("---\nname: long\ndescription: Long.\n---\n{body}"));
    let (mut client, mut read) = (Client::new(&user), String::new());
    while read.len() < body.len() {
        let arguments = json!({"name": "long", "offset": read.chars().count()});
        let result = client.request("tools/call", json!({"name": "load_skill", "arguments": arguments}));
        let text = result["content"][0]["text"].as_str().unwrap();
        assert!(result["structuredContent"]["instructions"] == text && skillway::hosts::tokens(text) < 21_000);
        let (page, note) = text.split_once("\n[The instructions go on").unwrap_or((text, ""));
        read += page;
        assert_eq!(note.ends_with(&format!("offset {}.]", read.chars().count())), read.len() < body.len());
    }
    assert!(read == body);
    assert_eq!(outcome(&client.call("load_skill", json!({"name": "long", "offset": 1 << 20}))), "invalid_request");
}

#[test]
fn arguments_are_taken_as_models_send_them() {
    let user = User::new();
    user.write("skills/bare/SKILL.md", "---\nname: bare\ndescription: Only this.\n---\n");
    user.write("skills/bare/say.sh", "echo \"$@\"");
    let mut client = Client::new(&user);
    for (args, said) in [(json!(["--pages", 3]), "--pages 3\n"), (json!("[\"a\", 1]"), "a 1\n"), (json!(""), "\n")] {
        let ran = client.call("run_script", json!({"name": "bare", "script": "say.sh", "args": args}));
        assert_eq!(ran["data"]["stdout"], said, "{ran}");
    }
    assert!(client.load("bare")["instructions"].as_str().unwrap().starts_with("Only this."));
}
