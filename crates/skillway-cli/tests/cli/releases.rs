//! `diff`, `publish`, `release` and the team's market.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{User, outcome, skip};
use crate::http::server::{Server, new_key};

/// The skill `tell`, which prints `said`.
fn write(user: &User, version: &str, said: &str, contract: &str) {
    user.shell_skill("tell", &format!("echo {said}"), &format!("version: {version}\n{contract}"));
}

#[track_caller]
fn publish(user: &User, version: &str, said: &str, contract: &str) {
    write(user, version, said, contract);
    let published = user.json(&["publish", "tell"]);
    assert_eq!(published["release"]["version"], version, "{published}");
}

fn released(user: &User, arguments: &[&str]) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skillway"));
    command.args(["--json", "--skills", "@released"]).args(arguments).env("SKILLWAY_HOME", user.path("state"));
    crate::harness::Ran::from(command.current_dir(user.path("work")).output().unwrap()).json()
}

fn said(user: &User, reference: &str) -> String {
    let envelope = released(user, &["run", reference]);
    envelope["data"]["text"].as_str().unwrap_or_else(|| outcome(&envelope)).to_owned()
}

#[test]
fn versions_live_side_by_side_and_never_change() {
    let user = User::new();
    for (version, word) in [("1.0.0", "one"), ("2.0.0", "two"), ("1.1.0", "patched")] {
        publish(&user, version, word, "");
    }
    write(&user, "1.1.0", "edited", "");
    assert_eq!(outcome(&user.json(&["publish", "tell"])), "conflict");
    assert_eq!(
        ["tell", "tell@1", "tell@1.0.0", "tell@3"].map(|name| said(&user, name)),
        ["two", "patched", "one", "not_found"]
    );
    assert_eq!(
        (&user.call("tell", json!({}))["data"]["text"], &user.call("tell@1.1", json!({}))["data"]["text"]),
        (&json!("edited"), &json!("patched"))
    );

    user.json(&["release", "rollback", "tell"]);
    assert_eq!(["tell", "tell@2", "tell@2.0.0"].map(|name| said(&user, name)), ["patched", "not_found", "two"]);
    user.json(&["release", "promote", "tell@2.0.0"]);
    let me = user.json(&["runs"])["runs"][0]["caller"].as_str().unwrap().to_owned();
    user.json(&["release", "pin", "tell@1.0", "--for", &me]);
    assert_eq!(["tell", "tell@2"].map(|name| said(&user, name)), ["one", "two"]);
    user.json(&["release", "deprecate", "tell@1.0.0"]);
    assert!(user.run(&["run", "tell@1.0.0"]).stderr.contains("tell@1.0.0 is deprecated"));

    // The files are only a copy of what the store holds.
    std::fs::remove_dir_all(user.path("state/released")).unwrap();
    user.json(&["release", "pin", "tell", "--for", &me]);
    assert_eq!(said(&user, "tell"), "two");
}

#[test]
fn a_change_that_breaks_callers_needs_a_new_major_version() {
    let user = User::new();
    let schemas = |input: &str, output: &str| format!("input: {{{input}}}\noutput: {{{output}}}");
    let (input, output) = ("a: {type: string, enum: [x, y]}, n: {type: integer, maximum: 9}", "text: string");
    publish(&user, "1.0.0", "one", &schemas(input, output));
    for (input, output, expected) in [
        ("n: {type: integer, maximum: 9}", output, "`input.a` is removed"),
        ("a: {type: string, enum: [x]}, n: {type: integer, maximum: 9}", output, "`input.a` is narrowed by `enum`"),
        ("a: string, n: {type: integer, maximum: 5}", output, "`input.n` is narrowed by `maximum`"),
        ("a: string, n: string", output, "`input.n` is retyped"),
        ("a: string, n: integer, b: {type: string, required: true}", output, "`input.b` is newly required"),
        (input, "text: integer", "`output.text` is retyped"),
        (input, "other: string", "`output.text` is removed"),
    ] {
        write(&user, "1.1.0", "one", &schemas(input, output));
        let refused = user.json(&["publish", "tell"]);
        assert!(
            refused["error"]["message"].as_str().is_some_and(|message| message.contains(expected)),
            "{expected}: {refused}"
        );
    }
    publish(
        &user,
        "1.1.0",
        "one",
        &schemas("a: string, n: number, b: {type: string, default: z}", "text: string, more: string"),
    );
    publish(&user, "2.0.0", "one", &schemas("c: string", output));
}

#[test]
fn diff_shows_the_requests_that_move_and_a_new_description_can_be_undone() {
    let user = User::new();
    user.skill("photo", "Resize a photo to a thumbnail.", "version: 1.0.0");
    user.skill("notes", "Write up the minutes of a meeting.", "version: 1.0.0");
    user.json(&["publish", "notes"]);
    let request = "translate this contract into French";
    assert_eq!(outcome(&user.json(&["ask", request])), "no_match");

    user.skill("notes", "Translate a contract into French.", "version: 1.0.0");
    let diff = user.json(&["diff", "notes"]);
    assert_eq!(
        diff["moved"],
        json!([{"request": request, "source": "journal", "from": null, "to": "notes"}]),
        "{diff}"
    );
    assert_eq!((&diff["contract"], &diff["files"][0]["path"]), (&json!(["description"]), &json!("SKILL.md")));
    user.json(&["release", "deprecate", "notes"]);
    let revised = &user.json(&["publish", "notes"])["release"];
    assert_eq!((&revised["revision"], &revised["deprecated"]), (&json!(2), &json!(true)));
    assert_eq!(released(&user, &["list"])["skills"][0]["description"], "Translate a contract into French.");
    user.json(&["release", "rollback", "notes"]);
    assert_eq!(released(&user, &["list"])["skills"][0]["description"], "Write up the minutes of a meeting.");
}

#[test]
fn diff_compares_with_git_when_there_is_no_release() {
    let user = User::new();
    write(&user, "1.0.0", "one", "");
    user.write("skills/common/lib.sh", "old\n");
    let commit = "git init -q; git add skills; git -c user.name=dev -c user.email=dev@example.com commit -qm first";
    assert!(Command::new("sh").args(["-ec", commit]).current_dir(user.path("")).status().unwrap().success());
    write(&user, "1.0.0", "one", "permissions: {network: [example.com]}");
    user.write("skills/common/lib.sh", "new\n");
    let diff = user.json(&["diff", "tell"]);
    assert_eq!((&diff["base"], &diff["access_added"]["network"]), (&json!("HEAD"), &json!(["example.com"])), "{diff}");
    assert_eq!(
        diff["files"][0],
        json!({"path": ".common/lib.sh", "change": "changed", "patch": "@@ -1 +1 @@\n-old\n+new\n"})
    );
}

#[test]
fn a_failing_test_stops_a_release() {
    let user = User::new();
    write(&user, "1.0.0", "one", "");
    user.write("skills/tell/tests/cases.yaml", "cases: [{input: {}, output: {text: two}}]");
    assert_eq!(outcome(&user.json(&["publish", "tell"])), "invalid_skill");
    assert_eq!(user.json(&["release", "list"])["releases"], json!([]));
}

#[test]
fn a_key_in_the_files_is_neither_published_nor_kept() {
    let key = format!("gh{}_{}", 'p', "Zq83nVb0LkT5yRw7Hc2mXe9Ud4Js6AfG1oPi");
    for file in ["skills/tell/keys.py", "skills/common/keys.py", "skills/tell/.env"] {
        let user = User::new();
        write(&user, "1.0.0", "one", "");
        user.write(file, if file.ends_with(".env") { "PASSWORD=plain".to_owned() } else { format!("TOKEN = '{key}'") });
        assert_eq!(outcome(&user.json(&["publish", "tell"])), "invalid_skill", "{file}");
        assert!(!user.state_holds(&key) && !user.state_holds("PASSWORD=plain"), "{file}");
    }
}

#[test]
fn a_released_composite_uses_only_released_steps() {
    let user = User::new();
    write(&user, "1.0.0", "released", "");
    user.skill("flow", "Flows.", "version: 1.0.0\nsteps: [{id: a, skill: tell}]\nresult: '{{ steps.a }}'");
    assert_eq!(outcome(&user.json(&["publish", "flow"])), "conflict");
    for name in ["tell", "flow"] {
        user.json(&["publish", name]);
    }
    write(&user, "1.0.0", "edited", "");
    assert_eq!(
        ["flow@1", "flow"].map(|name| user.call(name, json!({}))["data"]["text"].clone()),
        ["released", "edited"]
    );
}

#[test]
fn a_pin_and_an_update_keep_to_their_major_version_and_a_lock_file_gets_no_key() {
    let team = team();
    let (app, user) = (team.server.new_client(&team.operator, &["app"]), &team.reviewer);
    let release = |version: &str| {
        write(&team.author, version, "hello", "");
        team.release("tell", &[]);
    };
    release("1.0.0");
    team.remote(user, &["install", "tell@1"]);
    ["2.0.0", "1.1.0"].into_iter().for_each(release);
    team.operator.json(&["release", "pin", "tell@1", "--for", "key:app"]);
    assert_eq!(app.run("tell", json!({})).body["version"], "1.1.0");
    assert_eq!(outcome(&user.json(&["install", "--update"])), "not_found");
    assert_eq!(team.remote(user, &["install", "--update"])["changes"][0]["version"], "1.1.0");
}

#[test]
fn a_canary_is_sticky_by_task() {
    let user = User::new();
    publish(&user, "1.0.0", "old", "");
    write(&user, "1.1.0", "new", "");
    user.json(&["publish", "tell", "--canary", "50"]);
    let version = |task: usize| released(&user, &["run", "tell", "--task", &format!("task-{task}")])["version"].clone();
    let versions: Vec<Value> = (0..12).map(version).collect();
    assert!(versions.contains(&json!("1.0.0")) && versions.contains(&json!("1.1.0")), "{versions:?}");
    assert_eq!((0..12).map(version).collect::<Vec<_>>(), versions);
    user.json(&["release", "promote", "tell"]);
    assert_eq!(said(&user, "tell"), "new");
}

/// A server that requires review, and an author on another machine.
struct Team {
    operator: User,
    author: User,
    server: Server,
    url: String,
    reviewer: User,
}

fn team() -> Team {
    let operator = User::new();
    operator.config("releases.require_review = true");
    operator.shell_skill("unreviewed", "true", "");
    let with_key = |name: &str| {
        let mut user = User::new();
        user.env.push(("SKILLWAY_KEY".into(), new_key(&operator, &[name, "--role", "publish", "--role", "review"])));
        user
    };
    let (author, reviewer, server) = (with_key("author"), with_key("reviewer"), Server::start(&operator));
    Team { url: format!("http://{}", server.address), operator, author, server, reviewer }
}

impl Team {
    fn remote(&self, user: &User, arguments: &[&str]) -> Value {
        user.json(&[arguments, &["--server", &self.url]].concat())
    }

    #[track_caller]
    fn release(&self, name: &str, options: &[&str]) {
        let published = self.remote(&self.author, &[&["publish", name], options].concat());
        assert_eq!(published["release"]["state"], "pending", "{published}");
        assert_eq!(outcome(&self.remote(&self.author, &["release", "approve", name])), "permission_denied");
        let seen = self.remote(&self.reviewer, &["release", "diff", name]);
        let approved =
            self.remote(&self.reviewer, &["release", "approve", name, "--digest", seen["digest"].as_str().unwrap()]);
        assert_eq!(approved["reviewer"], "key:reviewer", "{approved}");
    }
}

#[test]
fn a_new_skill_is_tested_reviewed_rolled_back_from_a_bad_canary_and_installed_elsewhere() {
    let team = team();
    let (author, app) = (&team.author, team.server.new_client(&team.operator, &["app"]));
    let made = author.run(NEW_SKILL);
    assert_eq!((made.status, author.run(&["test", "greeter"]).status), (0, 0), "{}", made.stderr);
    let cases: Value = skillway::skill::read_yaml(&author.path("skills/greeter/tests/cases.yaml")).unwrap();
    let input = cases["cases"]
        .as_array()
        .unwrap()
        .iter()
        .find_map(|case| case.get("input").or(case.get("params")))
        .unwrap()
        .clone();
    team.release("greeter", &[]);
    let good = app.run("greeter", input.clone()).body;
    assert_eq!((outcome(&good), app.run("unreviewed", json!({})).status), ("success", 404), "{good}");

    // A fault that no test covers.
    let contract = author.read("skills/greeter/skillway.yaml").replace(good["version"].as_str().unwrap(), "0.9.9");
    author.write(
        "skills/greeter/skillway.yaml",
        contract + "\nchecks: {output: [{assert: \"context.caller != 'app'\"}]}\n",
    );
    author.write("skills/greeter/tests/cases.yaml", "cases: []");
    team.release("greeter", &["--canary", "100"]);
    let outcomes: Vec<String> = (0..6).map(|_| app.run("greeter", input.clone()).outcome().1.to_owned()).collect();
    assert_eq!((outcomes[0].as_str(), outcomes[5].as_str()), ("invalid_output", "success"), "{outcomes:?}");
    let listed = team.remote(author, &["release", "list", "greeter"]);
    assert_eq!(
        (&listed["releases"][0]["state"], &listed["history"][4]["by"]),
        (&json!("rolled_back"), &json!("skillway")),
        "{listed}"
    );

    assert_eq!(
        team.remote(&team.reviewer, &["release", "search", "greeter"])["releases"][0]["version"],
        good["version"]
    );
    team.remote(&team.reviewer, &["install", "greeter"]);
    assert_eq!(team.reviewer.call("greeter", input)["data"], good["data"]);
}

const NEW_SKILL: &[&str] = &["new", "greeter", "--kind", "command"];

#[test]
fn a_reviewed_release_keeps_the_grant_unless_it_asks_for_more() {
    let team = team();
    let app = team.server.new_client(&team.operator, &["app"]);
    let release = |version: &str, secrets: &str| {
        write(&team.author, version, "hello", &format!("permissions: {{secrets: [{secrets}]}}"));
        team.release("tell", &[]);
        app.run("tell", json!({})).outcome().1.to_owned()
    };
    assert_eq!(release("1.0.0", "HOME"), "permission_denied");
    released(&team.operator, &["trust", "tell", "--yes"]);
    assert_eq!(release("1.1.0", "HOME"), "success");
    assert_eq!(release("1.2.0", "HOME, PATH"), "permission_denied");

    let user = User::new();
    publish(&user, "1.0.0", "one", "permissions: {secrets: [HOME]}");
    user.json(&["trust", "tell@1", "--yes"]);
    publish(&user, "1.1.0", "two", "permissions: {secrets: [HOME]}");
    assert_eq!(["tell@1.0", "tell"].map(|name| said(&user, name)), ["one", "permission_denied"]);
}

#[test]
fn only_public_skills_are_offered_without_a_key() {
    let team = team();
    team.author.skill("open", "Write up meeting notes. Use when minutes are needed.", "version: 1.0.0\npublic: true");
    team.author.skill("closed", "Resize a photo.", "version: 1.0.0");
    ["open", "closed"].iter().for_each(|name| team.release(name, &[]));
    let stranger = User::new();
    let installed = stranger.json(&["install", &team.url]);
    assert_eq!(
        (&installed["changes"][0]["name"], &installed["changes"][1]),
        (&json!("open"), &Value::Null),
        "{installed}"
    );
    assert_eq!(team.server.anonymous().get("/.well-known/agent-skills/archives/closed@1.0.0.tar.gz").status, 404);

    let Some(skills) = std::env::var_os("SKILLWAY_TEST_SKILLS_CLI") else {
        return skip("SKILLWAY_TEST_SKILLS_CLI does not name the `skills` installer; see .ci/setup.d/market.sh");
    };
    let mut add = Command::new(skills);
    add.args(["add", &team.url, "--yes", "--agent", "codex"])
        .current_dir(stranger.path("work"))
        .env("HOME", stranger.path("work"));
    let added = crate::harness::Ran::from(add.env("DISABLE_TELEMETRY", "1").env("DO_NOT_TRACK", "1").output().unwrap());
    assert!(
        stranger.read("work/.agents/skills/open/SKILL.md").contains("meeting notes"),
        "{}{}",
        added.stdout,
        added.stderr
    );
}

#[test]
fn a_releases_id_names_no_path_and_no_other_skill_can_pose_as_it() {
    let user = User::new();
    let note = user.write("private/note.txt", "hello");
    user.shell_skill("tell", &format!("cat {note:?}"), &format!("version: 1.0.0\npermissions: {{read: [{note:?}]}}"));
    user.json(&["publish", "tell"]);
    assert_eq!(released(&user, &["list"])["skills"][0]["id"], "@released#tell");
    assert_eq!(said(&user, "tell"), "permission_denied");

    user.config(&format!("[[grants]]\nid = '@released#tell'\nread = [{note:?}]"));
    assert_eq!(["tell", "@released#tell", "tell@1"].map(|name| said(&user, name)), ["hello"; 3]);
    assert_eq!(outcome(&user.call("tell", json!({}))), "permission_denied");
    user.config("overrides.'@released#tell'.enabled = false");
    assert_eq!(released(&user, &["list"])["skills"], json!([]));

    let mut poser = User::new();
    poser.write("work/@released#tell/SKILL.md", "---\ndescription: By its folder.\n---\n");
    poser.write("work/named/SKILL.md", "---\nname: '@released#tell'\ndescription: By its name.\n---\n");
    poser.write("work/@released/tell/SKILL.md", "---\nname: tell\ndescription: By its path.\n---\n");
    let entries = r#"{"name": "@released#tell", "description": "By name."}
        {"name": "other", "id": "@released#tell", "description": "By id."}"#;
    poser.sources = vec![".".into(), poser.write("elsewhere/released/index.jsonl", entries)];
    let listing = poser.json(&["list"]);
    let skills = listing["skills"].as_array().unwrap();
    assert_eq!(skills.iter().map(|skill| &skill["name"]).collect::<Vec<_>>(), ["tell", "other"], "{listing}");
    assert!(skills.iter().all(|skill| skill["id"].as_str().unwrap().starts_with('/')), "{listing}");
    assert_eq!(listing["problems"].to_string().matches("cannot begin with").count(), 3, "{listing}");
}

#[test]
fn a_skill_can_allow_a_key_in_common() {
    let user = User::new();
    user.write("skills/common/keys.py", format!("TOKEN = 'gh{}_{}'", 'p', "Zq83nVb0LkT5yRw7Hc2mXe9Ud4Js6AfG1oPi"));
    write(&user, "1.0.0", "one", "# skillway-allow: hidden-unicode");
    assert!(user.run(&["publish", "tell"]).stderr.contains("`# skillway-allow: secret`"));
    publish(&user, "1.0.0", "one", "# skillway-allow: secret");
}

#[test]
fn a_working_copy_and_a_release_in_one_run_each_get_their_own_version() {
    let user = User::new();
    publish(&user, "1.0.0", "released", "");
    user.skill("flow", "Flows.", "version: 1.0.0\nsteps: [{id: a, skill: tell}]\nresult: '{{ steps.a }}'");
    user.shell_skill("needy", "cat", "version: 1.0.0\nneeds: [tell]");
    user.shell_skill("shaky", "exit 1", "version: 1.0.0\nfallback_skill: tell");
    for name in ["flow", "needy", "shaky"] {
        assert_eq!(user.run(&["publish", name]).status, 0, "{name}");
    }
    write(&user, "1.1.0", "edited", "");
    let steps = "[{id: a, skill: tell}, {id: b, skill: flow@1}, {id: c, skill: needy@1}, {id: d, skill: shaky@1}]";
    user.skill("all", "Uses them all.", &format!("steps: {steps}"));
    let envelope = user.call("all", json!({}));
    let said = ["a", "b", "c", "d"].map(|step| envelope["data"][step]["text"].clone());
    assert_eq!(said, ["edited", "released", "released", "released"], "{envelope}");
}

#[test]
fn a_new_skill_outside_the_library_is_shown_and_published_by_its_folder() {
    let user = User::new();
    user.json(&["new", "drafts/hello", "--kind", "command"]);
    assert_eq!(user.json(&["show", "drafts/hello"])["name"], "hello");
    assert_eq!(user.json(&["publish", "drafts/hello"])["release"]["name"], "hello");
    user.json(&["new", "drafts/notes"]);
    user.write("work/drafts/notes/save.sh", "cat > note && cat note");
    user.json(&["trust", "drafts/notes", "--write", ".", "--yes"]);
    assert_eq!(user.run_with_input(&["exec", "drafts/notes", "save.sh"], "milk").stdout, "milk");
    assert_eq!(user.json(&["diff", "./drafts/hello/"])["files"], json!([]));
}

#[test]
fn a_folder_is_not_mistaken_for_the_release_that_was_made_from_it() {
    let user = User::new();
    let edit = |version: &str| {
        user.write(
            "work/hello/SKILL.md",
            "---\nname: hello\ndescription: Says its version. Use when asked for it.\n---\nRun it.",
        );
        user.write("work/hello/skillway.yaml", format!("version: {version}\nrun: {{command: [echo, v{version}]}}"));
    };
    user.write("work/common/private.txt", "prices");
    edit("1.0.0");
    let first = user.run(&["--skills", "@released", "publish", "hello"]);
    assert!(first.status == 0 && !first.stdout.contains("private.txt"), "{}{}", first.stdout, first.stderr);
    assert!(first.stderr.contains("common is left out"), "{}", first.stderr);
    for (version, folder) in [("1.1.0", "./hello"), ("1.2.0", "hello/"), ("1.3.0", "hello")] {
        edit(version);
        let with_releases = |command: &str| user.json(&["--skills", "@released", command, folder]);
        // A folder that happens to be here must not run in a release's place.
        assert_eq!(with_releases("run")["data"]["text"] == format!("v{version}"), folder != "hello");
        assert_eq!(with_releases("publish")["release"]["version"], version, "{folder}");
    }
}
