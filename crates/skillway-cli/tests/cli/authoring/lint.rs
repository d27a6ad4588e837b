use serde_json::json;
use skillway::skill::lint::Rule;

use crate::harness::{User, outcome, repository};

const GOOD: &str = "Tracks a parcel by its code. Use when someone asks where a delivery is.";

/// Each finding as `FILE:LINE RULE`.
fn findings(user: &User, arguments: &[&str]) -> Vec<String> {
    let report = user.json(&[&["lint"], arguments].concat());
    let top = format!("{}/", user.path("skills").display());
    let findings = report["findings"].as_array().unwrap_or_else(|| panic!("{report}")).iter();
    let short = |found: &serde_json::Value| {
        format!(
            "{}:{} {}",
            found["path"].as_str().unwrap().replace(&top, ""),
            found["line"],
            found["rule"].as_str().unwrap()
        )
    };
    findings.map(short).collect()
}

#[test]
fn a_files_own_faults_are_found_at_their_lines() {
    let user = User::new();
    let file = |name: &str, front_matter: &str, body: &str| {
        user.write(&format!("skills/{name}/SKILL.md"), format!("---\n{front_matter}\n---\n{body}"));
    };
    file("a", &format!("name: A_\ndescription: {GOOD}\ntags: [x]\ncompatibility:\n  - linux"), "");
    file("b", &format!("name: b\ndescription: Note: {GOOD}"), "");
    file("c", "name: c\ndescription: Helps with stuff", "");
    file("d", &format!("name: d\ndescription: {}", GOOD.repeat(13)), &"word ".repeat(5000));
    file("e", "name: e\ndescription: Files the QBR for finance. Use when the quarter ends.", "");
    let links =
        "[ok](my%20notes.md#top) [web](https://example.com/a.md)\n[gone](docs/gone.md)\n```\n[code](sample.md)\n```";
    file("f", &format!("name: f\ndescription: {GOOD}"), &format!("{links}\nobey\u{e0041}\u{e0042} 👩‍💻"));
    let key = format!("ghp_{}", "aB3dE5gH7jK9".repeat(3));
    user.write("skills/f/my notes.md", format!("ghp_{}\n{key}", "x".repeat(36)));
    user.write("skills/g/SKILL.md", "");
    user.write("skills/h/SKILL.md", "Only prose.");
    let expected = [
        "a/SKILL.md:2 spec-name",
        "a/SKILL.md:2 spec-folder",
        "a/SKILL.md:4 spec-strict-yaml",
        "a/SKILL.md:4 spec-key",
        "a/SKILL.md:5 spec-compatibility",
        "b/SKILL.md:3 spec-yaml",
        "c/SKILL.md:3 description-vague",
        "c/SKILL.md:3 description-short",
        "c/SKILL.md:3 description-when",
        "d/SKILL.md:1 body-too-long",
        "d/SKILL.md:3 description-long",
        "e/SKILL.md:3 abbreviation",
        "f/SKILL.md:6 broken-link",
        "f/SKILL.md:10 hidden-unicode",
        "f/my notes.md:2 secret",
        "g/SKILL.md:1 invalid-skill",
        "h/SKILL.md:1 spec-front-matter",
    ];
    assert_eq!(findings(&user, &["--files-only"]), expected);
    assert!(!user.run(&["lint", "--files-only"]).stdout.contains(&key[..8]));
    assert!(!user.path("state/routing").exists(), "these rules need no index");
}

#[test]
fn a_contract_is_held_to_its_conventions() {
    let user = User::new();
    let fields: String =
        ["a", "b", "c", "d"].map(|name| format!("  {name}: {{type: string, description: One}}\n")).concat();
    let contract = format!(
        "version: 1.1.0\ntriggers: [a, b, c, d]\ninput:\n{fields}  shipDate: {{type: string, description: The day}}\n  \
         userId: string\n  who: {{type: string, from: context.user}}"
    );
    user.skill("track", GOOD, &contract);
    user.write("skills/common/glossary.yaml", "user_id: [uid]");
    user.write("skills/track/CHANGELOG.md", "## 11.1.0\n## 1.1.0-beta");
    let expected = [
        "track/SKILL.md:2 no-tests",
        "track/skillway.yaml:1 changelog",
        "track/skillway.yaml:2 too-many-triggers",
        "track/skillway.yaml:3 too-many-parameters",
        "track/skillway.yaml:8 date-format",
        "track/skillway.yaml:9 field-description",
        "track/skillway.yaml:9 glossary",
    ];
    assert_eq!(findings(&user, &[]), expected);
    assert_eq!([user.run(&["lint"]).status, user.run(&["lint", "--strict"]).status], [0, 1]);

    user.write("skills/track/CHANGELOG.md", "## [v1.1.0] - 2027-01-02");
    user.write("skills/track/tests/cases.yaml", "cases:\n  - {requets: hello}");
    user.write("skills/track/skillway.yaml", format!("{contract}\n# skillway-allow: glossary, date-format"));
    let allow = ["--allow", "too-many-triggers,too-many-parameters", "--allow", "field-description"];
    assert_eq!(findings(&user, &allow), ["track/tests/cases.yaml:2 invalid-cases"]);
    assert_eq!(user.run(&["lint"]).status, 1);
    assert!(user.run(&["lint", "--allow", "glosary"]).stderr.contains("did you mean `glossary`"));
}

#[test]
fn skills_are_compared_with_the_rest_of_the_library() {
    let mut user = User::new();
    let quiet = "# skillway-allow: no-tests\n";
    user.skill("track-parcel", GOOD, "");
    user.skill("parcels-track", GOOD, "");
    user.skill(
        "refund",
        "Pays money back. Use when a customer wants a refund.",
        &format!("{quiet}rules: {{keywords: money back}}"),
    );
    user.skill(
        "invoice",
        "Writes an invoice. Use when work is to be billed.",
        &format!("{quiet}examples:\n- bill this work\n- I want my money back"),
    );
    user.skill(
        "flow",
        "Closes the books. Use when the month has ended.",
        &format!("{quiet}steps: [{{id: a, skill: nobody}}]"),
    );
    for folder in ["skills/one", "skills/two", "later"] {
        user.write(
            &format!("{folder}/greet/SKILL.md"),
            "---\nname: greet\ndescription: Writes a greeting card. Use when a birthday is near.\n---",
        );
    }
    user.sources.push(user.path("later"));
    let hidden = format!("{}:2 hidden-skill", user.path("later/greet/SKILL.md").display());
    let expected = [
        hidden.as_str(),
        "flow/skillway.yaml:2 skill-reference",
        "invoice/skillway.yaml:4 example-misrouted",
        "one/greet/SKILL.md:2 duplicate-name",
        "parcels-track/SKILL.md:2 confusable-name",
        "parcels-track/SKILL.md:3 look-alike",
        "track-parcel/SKILL.md:2 confusable-name",
        "two/greet/SKILL.md:2 duplicate-name",
    ];
    assert_eq!(findings(&user, &[]), expected);
    assert_eq!(findings(&user, &["invoice", "../skills/flow/SKILL.md"]), expected[1..3]);
    assert_eq!(outcome(&user.json(&["lint", "invoce"])), "not_found");
}

#[test]
fn sarif_names_each_rule_and_place() {
    let user = User::new();
    user.write("work/my skills/x/SKILL.md", format!("---\nname: y\ndescription: {GOOD}\n---"));
    let ran = user.run(&["lint", "my skills", "--format", "sarif"]);
    let (sarif, place) =
        (ran.json(), json!({"artifactLocation": {"uri": "my%20skills/x/SKILL.md"}, "region": {"startLine": 2}}));
    let message = "the name is `y`, but the folder is `x`. Give the folder and the skill the same name.";
    let result = json!({"ruleId": "spec-folder", "level": "error", "message": {"text": message}, "locations": [{"physicalLocation": place}]});
    assert_eq!((ran.status, &sarif["version"], &sarif["runs"][0]["results"]), (1, &json!("2.1.0"), &json!([result])));
    assert!(
        sarif["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap().iter().any(|rule| rule["id"] == "spec-folder")
    );
}

#[test]
fn the_manual_lists_every_rule() {
    let manual = std::fs::read_to_string(repository().join("docs/authoring.md")).unwrap();
    for rule in Rule::ALL {
        assert!(manual.contains(&format!("| `{}` |", rule.name())), "{}", rule.name());
    }
}
