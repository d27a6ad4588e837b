use std::process::Command;

use serde_json::{Value, json};
use skillway::skill::{Schema, read_yaml, sidecar_schema};

use crate::harness::{User, outcome, repository};

#[test]
fn each_kind_of_new_skill_passes_lint_and_test() {
    let user = User::new();
    for (name, kind) in [("triage", "plain"), ("word-count", "command"), ("weekly-digest", "composite")] {
        assert_eq!(user.run(&["new", name, "--kind", kind]).status, 0);
    }
    user.config("overrides.word-count.timeout = '60s'\noverrides.weekly-digest.timeout = '60s'");
    for check in [&["lint", "--strict"][..], &["test"]] {
        let ran = user.run(check);
        assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
    }
    assert_eq!(user.json(&["test", "triage"])["skills"][0]["cases"].as_array().unwrap().len(), 2);
}

#[test]
fn new_keeps_a_description_as_text_and_overwrites_nothing() {
    let user = User::new();
    let description = "Files #bugs: \"urgent\" --- first.\nUse when a crash is reported.";
    assert_eq!(user.run(&["new", "elsewhere/2048", "--description", description]).status, 0);
    assert_eq!(user.json(&["lint", "elsewhere/2048"])["findings"], json!([]));
    assert_eq!(user.json(&["--skills", "elsewhere", "show", "2048"])["description"], description);

    user.write("skills/mine/skillway.yaml", "# mine");
    assert_eq!(outcome(&user.json(&["new", "mine"])), "conflict");
    assert_eq!(
        (user.read("skills/mine/skillway.yaml").as_str(), user.path("skills/mine/SKILL.md").exists()),
        ("# mine", false)
    );
    assert!(user.run(&["new", "My Skill"]).stderr.contains("try `my-skill`"));
}

#[test]
fn the_binary_holds_the_whole_example_library() {
    let user = User::new();
    assert_eq!(user.run(&["new", "--examples", "copy"]).status, 0);
    let mut diff = Command::new("diff");
    let diff = diff
        .args(["-r", "-x", "__pycache__", "-x", ".*"])
        .args([repository().join("examples/skills"), user.path("work/copy")]);
    let diff = diff.output().unwrap();
    assert!(diff.status.success(), "{}", String::from_utf8_lossy(&diff.stdout));
}

#[test]
fn the_schema_accepts_every_example() {
    let (user, schema) = (User::with_examples(), Schema::new(sidecar_schema()));
    let listing = user.json(&["list"]);
    let sidecar = |skill: &Value| std::path::Path::new(skill["path"].as_str().unwrap()).with_file_name("skillway.yaml");
    let sidecars: Vec<_> =
        listing["skills"].as_array().unwrap().iter().map(sidecar).filter(|path| path.exists()).collect();
    assert!(sidecars.len() >= 5);
    for path in sidecars {
        assert_eq!(schema.violations(&read_yaml(&path).unwrap()).unwrap(), [], "{}", path.display());
    }
}

#[test]
fn the_schema_and_the_loader_agree_on_short_forms() {
    let forms = [
        ("version: 1.10\ndeprecated: true\ntrigger: a refund\nwhen_to_use: [a return]\nnot_for:\npriority: '3'", true),
        ("retry: 2\ntimeout: 5\ncache: 1h 30m\nidempotent: yes\nresident: 1\nfailure_modes: {GONE: It is gone.}", true),
        ("input: {city: string}\noutput: string\nchecks: {input: input.city != 'x'}\nrules: {keywords: refund}", true),
        (
            "run: {command: ls}\npermissions: {network: example.com}\nretry: {attempts: 1, backoff: 1s}\neffect: read",
            true,
        ),
        ("steps: {id: one, run: {http: {url: 'https://example.com', query: {page: 1}}}, on_error: continue}", true),
        ("timout: 5s", false),
        ("effect: maybe", false),
        ("retry: often", false),
        ("resident: perhaps", false),
        ("run: {shell: ls}", false),
        ("steps: [{skill: other}]", false),
    ];
    let (user, schema) = (User::new(), Schema::new(sidecar_schema()));
    for (position, (form, _)) in forms.iter().enumerate() {
        user.skill(&format!("s{position}"), "A form.", form);
    }
    let listing = user.json(&["list"]);
    for (position, (form, is_valid)) in forms.into_iter().enumerate() {
        let loads = listing["skills"].as_array().unwrap().iter().any(|skill| skill["name"] == format!("s{position}"));
        let violations =
            schema.violations(&read_yaml(&user.path(&format!("skills/s{position}/skillway.yaml"))).unwrap()).unwrap();
        assert_eq!((loads, violations.is_empty()), (is_valid, is_valid), "{form}: {violations:?}");
    }
}
