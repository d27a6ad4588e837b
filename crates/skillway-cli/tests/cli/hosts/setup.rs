use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use super::*;

const JSON: &str = "{\n\t// mine\n\t\"theme\": \"dark\", /* kept */\n\t\"hooks\": {\n\t\t\"Stop\": []\n\t},\n\t\"size\": 1.50,\n\t\"apiKey\": \"s3cret\"\n}";
const TOML: &str =
    "# mine\nmodel   = 'big'  # kept\n\n[mcp_servers.other]\ncommand = \"other\"\n\n[tui]\napiKey = 's3cret'\n";

fn settings(host: &str) -> (&'static str, &'static str) {
    match host {
        "claude" => ("home/.claude/settings.json", JSON),
        "codex" => ("home/.codex/config.toml", TOML),
        _ => ("home/.gemini/settings.json", JSON),
    }
}

fn with_skills(host: &str) -> User {
    let user = at_home();
    skill(&user, &format!("home/.{host}/skills/pdf-tables"), PDF, "");
    skill(&user, &format!("home/.{host}/skills/ship"), DEPLOY, "");
    user
}

/// Every folder and file below `folder`.
fn tree(folder: PathBuf) -> BTreeMap<PathBuf, String> {
    let below = fs::read_dir(&folder).into_iter().flatten().flat_map(|entry| tree(entry.unwrap().path()));
    below.chain([(folder.clone(), fs::read_to_string(&folder).unwrap_or_default())]).collect()
}

fn parsed(user: &User, file: &str) -> Value {
    let text = user.read(file);
    if file.ends_with("toml") {
        return toml::from_str(&text).unwrap();
    }
    jsonc_parser::parse_to_serde_value(&text, &Default::default()).unwrap()
}

/// Whether the host's MCP server hands out the skill's instructions.
fn is_served(user: &User, host: &str, name: &str) -> bool {
    let mut server =
        user.command(&["mcp", "--host", host]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut requests, answers) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": host, "version": "1"}});
    let load = json!({"name": "load_skill", "arguments": {"name": name}});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": load}),
    ] {
        writeln!(requests, "{message}").unwrap();
    }
    let answer = answers.lines().map(Result::unwrap).find(|line| line.contains("\"id\":2")).unwrap();
    drop(requests);
    server.wait().unwrap();
    answer.contains("Steps.")
}

#[test]
fn it_only_adds_is_safe_to_repeat_and_undoes_to_the_byte() {
    for host in HOSTS {
        let (file, text) = settings(host);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for text in [Some(text), Some(&windows), Some(""), None] {
            let user = with_skills(host);
            text.inspect(|text| drop(user.write(file, text)));
            let before = tree(user.path("home"));
            let report = set_up(&user, host, &[]);
            let diffs = report["changes"].to_string();
            assert!(!diffs.contains("\\n-") && !diffs.contains("s3cret") && report["hidden_skills"] == 2, "{report}");
            let written = user.read(file);
            assert!(
                text != Some(&windows)
                    || written.starts_with('\u{feff}') && !written.replace("\r\n", "").contains('\n')
            );
            assert!(text != Some(JSON) || !written.contains("\n "), "{written}");

            let after = tree(user.path("home"));
            assert_eq!(set_up(&user, host, &[])["changes"], json!([]));
            assert_eq!(tree(user.path("home")), after);
            set_up(&user, host, &["--undo"]);
            assert_eq!(tree(user.path("home")), before);
        }
    }
}

#[test]
fn nothing_is_written_without_a_yes() {
    let user = with_skills("claude");
    let before = tree(user.path("home"));
    for (flags, status) in [(&[][..], 5), (&["--dry-run"], 0), (&["--dry-run", "--yes"], 0)] {
        let ran = user.run(&[&["setup", "claude"], flags].concat());
        assert!(ran.status == status && ran.stdout.contains("UserPromptSubmit"), "{}{}", ran.stdout, ran.stderr);
        assert!(ran.stdout.contains("Serving 2 skills") && ran.stdout.contains("saves about 3"), "{}", ran.stdout);
        assert_eq!(tree(user.path("home")), before);
    }
}

#[test]
fn undo_keeps_later_edits_whatever_ran_between() {
    let mut random = fastrand::Rng::with_seed(5);
    for host in HOSTS {
        let (user, (file, text)) = (with_skills(host), settings(host));
        user.write(file, text);
        let mut expected = text.to_owned();
        for round in 0..4 {
            let flags: [&[&str]; 3] = [&[], &["--keep-listing"], &["--skills", "../skills"]];
            set_up(&user, host, flags[random.usize(..3)]);
            let edit = |text: &str| text.replacen("mine", &format!("mine {round}"), 1);
            user.write(file, edit(&user.read(file)));
            expected = edit(&expected);
        }
        set_up(&user, host, &["--undo"]);
        assert_eq!(user.read(file), expected);
    }
}

#[test]
fn undo_leaves_what_the_user_put_beside_ours() {
    let (user, file) = (with_skills("claude"), "home/.claude/settings.json");
    user.write(file, r#"{"permissions": {"ask": ["Bash(*skillway* trust*)"]}}"#);
    set_up(&user, "claude", &[]);
    let mut edited = parsed(&user, file);
    let theirs = json!({"type": "command", "command": "date"});
    edited["hooks"]["UserPromptSubmit"][0]["hooks"][0]["timeout"] = json!(3);
    edited["hooks"]["UserPromptSubmit"][0]["hooks"].as_array_mut().unwrap().insert(0, theirs.clone());
    edited["permissions"]["ask"].as_array_mut().unwrap().push(json!("Bash(rm *)"));
    edited["skillOverrides"]["ship"] = json!("off");
    user.write(file, edited.to_string());
    assert!(named(&user, "claude", DEPLOY_PROMPT).is_empty());
    set_up(&user, "claude", &[]);
    set_up(&user, "claude", &["--undo"]);
    let expected = json!({
        "permissions": {"ask": ["Bash(*skillway* trust*)", "Bash(rm *)"]},
        "hooks": {"UserPromptSubmit": [{"hooks": [theirs]}]},
        "skillOverrides": {"ship": "off"},
    });
    assert_eq!(parsed(&user, file), expected);
}

#[test]
fn a_server_written_by_hand_keeps_its_own_keys_and_comes_back() {
    let (user, file) = (with_skills("codex"), "home/.codex/config.toml");
    for text in [
        "[mcp_servers.skillway]\ncommand = \"skillway\"\nenv_vars = ['TOKEN'] # needed\n",
        "mcp_servers = { skillway = { command = \"skillway\", env_vars = ['TOKEN'] } }\nskills = { config = [] }\n",
    ] {
        user.write(file, text);
        let before = parsed(&user, file);
        set_up(&user, "codex", &[]);
        let server = &parsed(&user, file)["mcp_servers"]["skillway"];
        assert_eq!((&server["env_vars"], &server["tool_timeout_sec"]), (&json!(["TOKEN"]), &json!(600)));
        user.write(file, format!("# later\n{}", user.read(file)));
        set_up(&user, "codex", &["--undo"]);
        assert_eq!(parsed(&user, file), before);
    }
}

#[test]
fn a_file_that_cannot_be_understood_stops_everything() {
    let cases = [
        ("claude", "home/.claude/settings.json", "{\"a\": 1,,}", "line 1"),
        ("claude", "home/.claude/settings.json", "{\"hooks\": 3}", "hooks.UserPromptSubmit"),
        ("claude", "home/.claude.json", "[]", "not a JSON object"),
        ("codex", "home/.codex/config.toml", "a = 1\nb = ", "line 2"),
        ("codex", "home/.codex/hooks.json", "{", "line 1"),
        ("gemini", "home/.gemini/settings.json", "{\n\"a\": 1,\n}", "line 2"),
    ];
    for (host, file, text, cause) in cases {
        let user = with_skills(host);
        let path = user.write(file, text);
        let before = tree(user.path("home"));
        let ran = user.run(&["setup", host, "--yes"]);
        assert!(
            ran.status == 1 && ran.stderr.contains(path.to_str().unwrap()) && ran.stderr.contains(cause),
            "{}",
            ran.stderr
        );
        assert_eq!(tree(user.path("home")), before);
    }
}

#[test]
fn links_and_modes_survive() {
    let user = with_skills("claude");
    let real = user.write("dotfiles/settings.json", "{}\n");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("../../dotfiles/settings.json", user.path("home/.claude/settings.json")).unwrap();
    fs::hard_link(user.write("dotfiles/claude.json", "{}\n"), user.path("home/.claude.json")).unwrap();
    for (flags, is_set_up) in [(&[][..], true), (&["--undo"], false)] {
        set_up(&user, "claude", flags);
        assert!(user.path("home/.claude/settings.json").is_symlink());
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(
            ["settings", "claude"].map(|name| user.read(&format!("dotfiles/{name}.json")).contains("skillway")),
            [is_set_up; 2]
        );
    }
}

#[test]
fn the_registered_hook_runs_from_anywhere_with_the_same_skills_config_and_state() {
    let user = at_home();
    skill(&user, "work/it's $HOME/pdf-tables", PDF, "");
    user.write("work/my config.toml", "routing.encoder = false\nhook.log_prompts = true");
    set_up(&user, "gemini", &["--skills", "it's $HOME", "--config", "my config.toml"]);
    let settings = parsed(&user, "home/.gemini/settings.json");
    let (skills, config) = (user.path("work/it's $HOME"), user.path("work/my config.toml"));
    let server = &settings["mcpServers"]["skillway"];
    assert_eq!(
        server["args"],
        json!(["mcp", "--host", "gemini", "--agent", "gemini", "--skills", skills, "--config", config])
    );
    assert_eq!(server["env"]["SKILLWAY_HOME"], json!(user.path("state")));

    let command = settings["hooks"]["BeforeAgent"][0]["hooks"][0]["command"].as_str().unwrap();
    let input = fs::File::open(user.write("stdin", input(&user, "gemini", PDF_PROMPT))).unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).env_clear().env("HOME", user.path("home")).current_dir("/").stdin(input);
    assert!(context(&shell.output().unwrap().into()).ends_with(&format!("- pdf-tables: {PDF}")));
    assert!(user.read("state/prompts.jsonl").contains(PDF_PROMPT));
}

#[test]
fn skills_that_setup_hid_are_served_and_those_that_the_user_turned_off_are_not() {
    let turned_off = [
        r#"{"skillOverrides": {"ship": "user-invocable-only"}}"#,
        "[[skills.config]]\npath = '~/.codex/skills/ship/SKILL.md'\nenabled = false\n",
        r#"{"skills": {"disabled": ["ship"]}}"#,
    ];
    for (host, text) in HOSTS.into_iter().zip(turned_off) {
        let user = with_skills(host);
        user.write(settings(host).0, text);
        assert_eq!([(); 2].map(|()| set_up(&user, host, &[])["hidden_skills"].clone()), [1, 1]);
        assert!(user.read(settings(host).0).contains("pdf-tables"));
        assert_eq!(named(&user, host, PDF_PROMPT), ["pdf-tables"]);
        assert!(named(&user, host, DEPLOY_PROMPT).is_empty());
        assert_eq!(["pdf-tables", "ship"].map(|name| is_served(&user, host, name)), [true, false]);
        set_up(&user, host, &["--keep-listing"]);
        assert!(!user.read(settings(host).0).contains("pdf-tables") && user.read(settings(host).0).contains("ship"));
    }
}

#[test]
fn skills_that_need_the_host_or_that_skillway_would_not_serve_stay_listed() {
    let user = at_home();
    skill(&user, "home/.claude/skills/forked", PDF, "context: fork\n");
    user.write("home/.claude/skills/live/SKILL.md", "---\nname: live\ndescription: Status.\n---\nNow: !`git status`\n");
    skill(&user, "home/.agents/skills/linked", PDF, "");
    skill(&user, "home/.agents/skills/not-claudes", PDF, "");
    symlink("../../.agents/skills/linked", user.path("home/.claude/skills/alias")).unwrap();
    assert_eq!(set_up(&user, "claude", &[])["host_only_skills"], 2);
    assert_eq!(parsed(&user, "home/.claude/settings.json")["skillOverrides"], json!({"alias": "user-invocable-only"}));
    assert_eq!(set_up(&user, "claude", &["--skills", "../skills"])["hidden_skills"], 0);
}

#[test]
fn a_project_or_a_moved_home_gets_the_files() {
    let mut user = at_home();
    let before = tree(user.path("work"));
    set_up(&user, "claude", &["--project"]);
    assert!(
        user.read("work/.mcp.json").contains("skillway")
            && user.read("work/.claude/settings.local.json").contains(" hook ")
    );
    set_up(&user, "claude", &["--project", "--undo"]);
    assert_eq!(tree(user.path("work")), before);

    user.env.push(("CODEX_HOME".into(), user.path("moved").to_str().unwrap().into()));
    skill(&user, "moved/skills/pdf-tables", PDF, "");
    assert_eq!(set_up(&user, "codex", &[])["hidden_skills"], 1);
    assert_eq!(
        parsed(&user, "moved/config.toml")["mcp_servers"]["skillway"]["env"]["CODEX_HOME"],
        json!(user.path("moved"))
    );
    assert_eq!(tree(user.path("home")).len(), 1);
}

#[test]
fn one_line_stays_one_line_and_no_secret_is_shown() {
    let remote = r#"{"mcpServers":{"skillway":{"url":"https://a.example/s3cret","headers":{"X":"s3cret"}}}}"#;
    let local =
        r#"{ "mcpServers": {"skillway": {"command": "skillway", "args": ["s3cret"], "env": {"K": "s3cret"}}} }"#;
    let plain =
        r#"{"env":{"KEY":"s3cret"},"permissions":{"ask":["Bash(s3cret)"]},"hooks":{},"skills":{"disabled":[]}}"#;
    for (host, text) in [("claude", plain), ("gemini", plain), ("gemini", remote), ("gemini", local)] {
        let (user, file) = (with_skills(host), settings(host).0);
        user.write(file, text);
        let before = parsed(&user, file);
        let report = set_up(&user, host, &[]).to_string();
        assert!(report.contains(&format!(" hook --host {host}")) && !report.contains("s3cret"), "{report}");
        let written = user.read(file);
        assert!(text == remote || !written.contains('\n'), "{written}");
        assert!(
            text != plain || written.starts_with(r#"{"env":{"KEY":"s3cret"},"permissions":{"ask":["Bash(s3cret)""#)
        );
        assert!(written.contains("pdf-tables") && parsed(&user, file)["hooks"].to_string().contains(" hook "));

        user.write(file, format!("{written}\n"));
        let report = set_up(&user, host, &["--undo"]).to_string();
        assert!(!report.contains("s3cret"), "{report}");
        assert_eq!(parsed(&user, file), before);
    }
}
