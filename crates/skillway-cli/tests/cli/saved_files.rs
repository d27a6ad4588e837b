//! Files as editors, input methods and spreadsheets save them: each gives what a clean one does, or names the cause.

use std::fs::File;

use serde_json::{Value, json};

use crate::harness::{Ran, User, repository};

const SKILL: &str = "---\nname: a\ndescription: 查询天气\n---\nBody\n";
/// 天气 in GBK.
const GBK: &[u8] = b"\xcc\xec\xc6\xf8";

/// The same text, saved in each way that needs no guess. The first is clean.
fn saved(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        text.into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
        text.replace('\n', "\r").into(),
    ]
}

fn with_stdin(user: &User, arguments: &[&str], file: &str) -> Ran {
    user.command(arguments).stdin(File::open(user.path(file)).unwrap()).output().unwrap().into()
}

/// All that was read from the skill's files.
fn meaning(user: &User) -> Value {
    let shown = user.json(&["show", "a"]);
    assert_eq!(shown["name"], "a", "{shown}");
    ["description", "contract", "manual_only"].map(|key| shown[key].clone()).into()
}

fn with_sidecar(name: &str, content: impl AsRef<[u8]>) -> User {
    let user = User::new();
    user.write("skills/a/SKILL.md", SKILL);
    user.write(&format!("skills/a/{name}"), content);
    user
}

#[test]
fn every_kind_of_file_may_have_any_line_ends_and_a_byte_order_mark() {
    let lines = "{\"name\": \"b\", \"description\": \"其他\"}\n\n{\"name\": \"a\", \"description\": \"天气\"}\n";
    let requests = "{\"request\": \"查询天气\", \"expect\": \"a\"}\n\n{\"request\": \"use a\", \"expect\": \"a\"}\n";
    let kinds: &[(&str, &str, &[&str], &str)] = &[
        ("skills/a/SKILL.md", SKILL, &["show", "a"], "查询天气"),
        ("skills/a/skillway.yaml", "version: 1.2.3\nnot_for:\n  - 股票\n", &["--json", "show", "a"], "股票"),
        ("skills/a/Prompt.md", "第一\n第二\n", &["run", "a"], "第一\n第二"),
        ("skills/a/Tests/Cases.yml", "cases:\n  - request: 查询天气\n", &["test", "a"], "1 of 1 case passed"),
        ("skills/common/glossary.yml", "city:\n  - town\n", &["lint", "--files-only"], "calls `town` `city`"),
        ("work/m.jsonl", lines, &["--skills", "m.jsonl", "show", "b"], "其他"),
        ("work/m.jsonl", &lines.replace("\"a\"", "\"c\""), &["--skills", "m.jsonl", "show", "c"], "天气"),
        (
            "work/m.JSON",
            "[\n{\"name\": \"b\", \"description\": \"其他\"}]",
            &["--skills", "m.JSON", "show", "b"],
            "其他",
        ),
        ("work/m.yml", "- name: b\n  description: 其他\n", &["--skills", "m.yml", "show", "b"], "其他"),
        ("work/c.toml", "[overrides.a]\nenabled = false\n", &["--config", "c.toml", "run", "a"], "`a`"),
        ("work/cases", requests, &["--json", "eval", "cases"], "\"cases\":2"),
        ("work/batch", requests, &["plan", "--batch", "batch"], "\"a\""),
        ("work/input", "{\n\"town\": \"北京\"}\n", &["run", "echo", "--input", "-"], "北京"),
    ];
    for &(file, text, arguments, expected) in kinds {
        let user = with_sidecar("skillway.yaml", "input: {town: string}\n");
        user.shell_skill("echo", "cat", "");
        let results = saved(text).into_iter().map(|bytes| {
            user.write(file, bytes);
            let ran = with_stdin(&user, arguments, file);
            assert!(format!("{}{}", ran.stdout, ran.stderr).contains(expected), "{file}: {}{}", ran.stdout, ran.stderr);
            (ran.status, ran.stdout.lines().count())
        });
        let results: Vec<_> = results.collect();
        assert!(results.iter().all(|result| *result == results[0]), "{file}: {results:?}");
    }
}

#[test]
fn a_contract_with_one_reading_means_what_the_clean_one_does() {
    let clean = "version: 1.0.0\nreply: |\n  a\n  \u{3000}b\ntriggers:\n  - x\n  - y\nexamples:\n  - 查[北京](city)天气\n\
        input:\n  city: {type: string, description: 'A city, or 1,000 towns'}\n  unit: 'string(enum: c/f, required)'\n";
    let expected = meaning(&with_sidecar("skillway.yaml", clean));
    assert_eq!(expected[1]["reply"], "a\n\u{3000}b\n");
    assert_eq!(meaning(&with_sidecar("Skillway.YML", clean)), expected);
    for (from, to) in [
        ("\n  ", "\n\u{a0}\u{a0}"),
        ("\n  - ", "\n\u{3000}-\u{3000}"),
        ("- ", "-\u{a0}"),
        ("version: 1.0.0", "version:\u{a0}1.0.0\u{a0}# new\u{3000}"),
        ("input:", "\u{200b}input: \t"),
        ("1.0.0", "“1.0.0”"),
        ("- x", "- ‘x’"),
        ("(city)", "（city）"),
        ("[北京](city)", "【北京】（city）"),
        ("'A city, or 1,000 towns'", "A city, or 1,000 towns"),
        ("'string(enum: c/f, required)'", "string（enum：c／f，required）"),
    ] {
        assert_eq!(meaning(&with_sidecar("skillway.yaml", clean.replace(from, to))), expected, "{to:?}");
    }
}

#[test]
fn full_width_brackets_are_a_span_only_around_an_input_field() {
    let examples = |written: &str| {
        let contract = format!("examples: [{written}]\ninput: {{城市: string}}\n");
        meaning(&with_sidecar("skillway.yaml", contract))[1]["examples"].clone()
    };
    assert_eq!(examples("查询【北京】（城市）的天气"), examples("'查询[北京](城市)的天气'"));
    assert!(examples("下载【报告】（pdf）").to_string().contains("下载【报告】（pdf）"));
}

#[test]
fn front_matter_with_one_reading_means_what_the_clean_one_does() {
    let clean = "---\nname: a\ndescription: Does it.\ndisable-model-invocation: true\ntriggers:\n  - x\n---\nBody\n";
    let expected = meaning(&with_sidecar("SKILL.md", clean));
    assert_eq!(expected[2], true);
    for (from, to) in [
        (": ", ":\u{a0}"),
        (": ", "："),
        ("\n  ", "\n\t"),
        ("\n", " \n"),
        ("\nd", "\nD"),
        ("---", "—"),
        ("true", "“true”"),
        (": a", ": “a”"),
        (": Does it.", "：“Does it.”"),
    ] {
        assert_eq!(meaning(&with_sidecar("SKILL.md", clean.replace(from, to))), expected, "{to:?}");
    }
}

#[test]
fn a_name_from_macos_is_the_name_that_the_config_gives() {
    let user = User::new();
    user.write("skills/cafe\u{301}/SKILL.md", "Orders coffee.");
    assert_eq!(user.run(&["run", "café"]).status, 0);
    user.config("overrides.'café'.enabled = false\n");
    assert_eq!(user.run(&["run", "café"]).status, 1);
}

#[test]
fn what_has_two_readings_or_none_is_refused_with_its_cause() {
    let (sidecar, show): (_, &[&str]) = ("skills/a/skillway.yaml", &["show", "a"]);
    let gbk = |before: &str, after: &str| [before.as_bytes(), GBK, after.as_bytes()].concat();
    let refused: &[(&str, Vec<u8>, &[&str], &str)] = &[
        (sidecar, "version: 1.0.0\nreply：hi\n".into(), show, "type `:` for the full-width `：`"),
        (sidecar, "input:\n  city：string\n".into(), show, "type `:` for the full-width `：`"),
        (sidecar, "input:\n  c: {type: string， required: true}\n".into(), show, "type `,` for the full-width `，`"),
        (sidecar, "input:\n  c: {type: string, required：true}\n".into(), show, "has no value (type `:`"),
        (sidecar, "input:\n  c: {description: 城市，required：true}\n".into(), show, "was read as one value"),
        (
            sidecar,
            "input:\n  c: {type: string, enum: [北京，上海]}\n".into(),
            show,
            "`北京，上海` was read as one value",
        ),
        (sidecar, "input:\n  c: {description: A PIN, sensitive:true}\n".into(), show, "needs a space after the `:`"),
        (sidecar, "input:\n  c: {description: Who, from:context.user}\n".into(), show, "needs a space after the `:`"),
        (sidecar, "input:\n  c: {description: A PIN, Required}\n".into(), show, "`Required` has no value"),
        (sidecar, "input:\n  c: {description: 密码，sensitive:true}\n".into(), show, "was read as one value"),
        (sidecar, "input:\n  c: {description: 城市，required}\n".into(), show, "was read as one value"),
        (sidecar, "input:\n  c: 'string(enum: a/b，Required)'\n".into(), show, "`Required` is not an option"),
        (sidecar, "input:\n  c:\n    enum: a, b\n".into(), show, "a list in `[` and `]`"),
        (sidecar, "permissions:\n  secrets: A, B\n".into(), show, "a list in `[` and `]`"),
        (sidecar, "rules:\n  - keywords: 天气，气温\n".into(), show, "a list in `[` and `]`"),
        (sidecar, "triggers:\n  -查天气\n  -看温度\n".into(), show, "is not a list"),
        (sidecar, "triggers:\n  -weather\n  -rain\n".into(), show, "is not a list"),
        (sidecar, "input:\n  n: {type: number, default: 1,5}\n".into(), show, "`5` has no value"),
        (sidecar, "rules:\n  - keywords: [天气、气温]\n".into(), show, "type `,` for the full-width `、`"),
        (sidecar, "triggers: [“a, b”, c]\n".into(), show, "for the curly `“`"),
        (sidecar, "triggers:\n  – a\n  – b\n".into(), show, "is not a list"),
        (sidecar, "timeout: 1,500s\n".into(), show, "thousands or decimals"),
        (sidecar, "input:\n\tcity: string\n".into(), show, "tabs"),
        (sidecar, "```yaml\nversion: 1.0.0\n```\n".into(), show, "belong to Markdown"),
        (sidecar, "v\0e\0r\0".into(), show, "save the file as UTF-8"),
        (sidecar, gbk("triggers: ", "\n"), show, "save the file as UTF-8"),
        ("skills/a/skillway.yaml.txt", "version: 1.0.0\n".into(), show, "rename the file"),
        ("skills/b/SKILL.md.txt", SKILL.into(), &["list"], "until it is named SKILL.md"),
        ("skills/a/prompt.md", GBK.into(), &["run", "a"], "prompt.md, line 1: some characters are not UTF-8"),
        ("skills/a/tests/cases.yaml", "cases:\n- {request: x, missing: [a，b]}".into(), &["test", "a"], "one value"),
        ("work/m.json", "[{“name”: 1}]".into(), &["--skills", "m.json", "list"], "for the curly `“`"),
        ("work/m.jsonl", gbk("{\"name\": \"", "\"}"), &["--skills", "m.jsonl", "list"], "save the file as UTF-8"),
        ("work/c", "workspace =\u{a0}\"w\"".into(), &["--config", "c", "list"], "type a plain space"),
        ("work/c", "skills = [\"a\"，\"b\"]".into(), &["--config", "c", "list"], "for the full-width `，`"),
        ("work/f", "{\"request\"：\"x\"}".into(), &["eval", "f"], "for the full-width `：`"),
        ("work/f", gbk("{\"request\": \"", "\"}"), &["route", "--batch", "f"], "save the file as UTF-8"),
        ("work/f", "[\"weather\", \"a\"]".into(), &["route", "--batch", "f"], "one object a line"),
        ("work/f", gbk("{\"a\": \"", "\"}"), &["run", "a", "--input", "-"], "save the file as UTF-8"),
        ("skills/a/m.sh", "x=1\r\necho $x\r\n".into(), &["exec", "a", "m.sh"], "`m.sh` has Windows (CRLF)"),
        ("skills/a/m.sh", "\u{feff}echo 1\n".into(), &["exec", "a", "m.sh"], "byte-order mark"),
    ];
    for (file, bytes, arguments, cause) in refused {
        let user = with_sidecar("SKILL.md", SKILL);
        user.write(file, bytes);
        let Ran { stdout, stderr, .. } = with_stdin(&user, arguments, file);
        assert!(format!("{stdout}{stderr}").contains(cause), "{}: {stdout}{stderr}", String::from_utf8_lossy(bytes));
    }
}

#[test]
fn windows_line_ends_stop_only_the_scripts_that_they_would_change() {
    for (command, expected) in [("sh, -e, m", "CRLF"), ("./m", "CRLF"), ("python3, m", "42")] {
        let user = with_sidecar("skillway.yaml", format!("run: {{command: [{command}]}}"));
        user.write("skills/a/m", "#!/usr/bin/env python3\r\nprint(6 * 7)\r\n");
        let mut envelope = user.call("a", json!({}));
        envelope["trace_id"].take();
        assert!(envelope.to_string().contains(expected), "{command}: {envelope}");
    }
}

#[test]
fn a_secret_is_the_same_however_its_file_was_saved() {
    let mut user = User::new();
    user.env.push(("FROM_ENV".into(), "hunter-2222\r".into()));
    user.shell_skill("a", "echo ${#FROM_FILE} and ${#FROM_ENV}", "permissions: {secrets: [FROM_FILE, FROM_ENV]}");
    user.config(&format!("secrets.FROM_FILE.command = ['cat', {:?}]\n", user.path("token")));
    assert_eq!(user.run(&["trust", "a", "--yes"]).status, 0);
    for bytes in saved("hunter-22\n") {
        user.write("token", bytes);
        assert_eq!(user.call("a", json!({}))["data"]["text"], "9 and 11");
    }
}

#[test]
fn a_lock_file_survives_a_checkout_on_windows() {
    let user = User::new();
    user.write("work/b/SKILL.md", SKILL);
    assert_eq!(user.run(&["install", "./b"]).status, 0);
    let lock = user.read("skills/skillway-lock.json");
    let removal = |bytes: &[u8]| {
        user.write("skills/skillway-lock.json", bytes);
        user.run(&["install", "--remove", "a", "--dry-run"])
    };
    saved(&lock).iter().for_each(|bytes| assert_eq!(removal(bytes).status, 0));
    assert!(removal(format!("<<<<<<< HEAD\n{lock}").as_bytes()).stderr.contains("merge conflict"));
}

#[test]
fn a_spreadsheet_total_is_never_an_outlier() {
    let mut user = User::new();
    user.sources = vec![repository().join("examples/skills/domains/data")];
    let detect = |bytes: &[u8], mut input: Value| {
        user.write("work/s.csv", bytes);
        (input["file"], input["column"]) = (json!("s.csv"), json!("n"));
        user.call("outlier-detect", input)
    };
    let table = "sep=;\nid;shop;n\n1;a;10,5\n\n2;b;11,5\n;;\n3;c;12,5\n4;d;13,5\n";
    for bytes in saved(&format!("{table};Total;48\n")) {
        let data = &detect(&bytes, json!({}))["data"];
        assert_eq!((&data["values"], &data["count"], &data["high"]), (&json!(4), &json!(0), &json!(15)));
    }
    for last in ["Gesamt;;48", ";;48", "Average;;12"] {
        assert_eq!(detect(format!("{table}{last}\n").as_bytes(), json!({}))["data"]["values"], 4, "{last}");
    }
    assert_eq!(detect(format!("{table}5;e;49\n").as_bytes(), json!({}))["data"]["count"], 1);
    // 合计 in GBK.
    let gbk = [table.as_bytes(), b"\xba\xcf\xbc\xc6;;48\n"].concat();
    assert!(detect(&gbk, json!({}))["error"]["message"].as_str().unwrap().contains("give its `encoding`"));
    assert_eq!(detect(&gbk, json!({"encoding": "gb18030"}))["data"]["values"], 4);
}
