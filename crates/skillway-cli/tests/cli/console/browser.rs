use std::process::Command;

use serde_json::json;

use crate::harness::{Ran, User, repository, skip};
use crate::http::server::{Server, library, new_key};

const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";
const ORDER: &str = "
input:
  note: {type: string, required: true, maxLength: 80}
  amount: {type: number, required: true}
  size: {type: integer, enum: [1, 2]}
  gift: boolean
  tags: string[]
  extra: object
  unused: string
";
const TRIP: &str = "
steps:
  - {id: first, skill: echo, input: {text: one}}
  - {id: rest, skill: nap, input: {seconds: 3}}
  - {id: last, skill: echo, input: {text: '{{ steps.first.text }}'}, after: [rest]}
";

/// Plays one function of `browser.py`, and says whether it could.
fn play(user: &User, scene: &str) -> bool {
    let has_tools = Command::new("sh").args(["-c", "command -v chromium && python3 -c 'import playwright'"]).output();
    if !has_tools.unwrap().status.success() {
        skip("it needs chromium and Python's playwright; see .ci/setup.d/console.sh");
        return false;
    }
    let keys = json!({
        "app": new_key(user, &["app"]),
        "boss": new_key(user, &["boss", "--role", "approve,review,administer"]),
    });
    let server = Server::start(user);
    let mut python = Command::new("python3");
    python.arg(repository().join("crates/skillway-cli/tests/cli/console/browser.py"));
    let ran = Ran::from(python.args([scene, &server.address, &keys.to_string(), MARKUP]).output().unwrap());
    assert_eq!(ran.status, 0, "{}\n{}", ran.stdout, ran.stderr);
    true
}

#[test]
fn a_caller_searches_runs_answers_and_reads_traces() {
    let user = library();
    user.shell_skill("order", "cat", ORDER);
    user.skill("trip", "Makes a round trip.", TRIP);
    let forecast =
        "run: {command: [cat]}\ninput: {days: {type: integer, required: true}}\nreply: '{{ input.days }} fine days.'";
    user.skill("forecast", "Gives the weather forecast.", forecast);
    for twin in ["poem-a", "poem-b"] {
        user.skill(twin, "Writes a short poem.", "");
    }
    user.skill("draft", "Has a step done by hand.", "steps: [{id: verse, skill: poem-a}]");
    (0..40).for_each(|number| user.skill(&format!("filler-{number:02}"), "Takes up room.", ""));
    play(&user, "calling");
}

#[test]
fn markup_stays_text_and_another_sites_form_is_refused() {
    let user = library();
    let links = "[run](javascript:alert(3)) [mixed](JaVaScRiPt&#58;alert(4)) [docs](https://docs.example/a)";
    let body = format!(
        "# Title\n\n{MARKUP}\n\nInline {MARKUP} {links} ![pixel](https://docs.example/p.png)\n\n|a|\n|-:|\n|b|\n"
    );
    user.write("skills/shady/SKILL.md", format!("---\nname: shady\ndescription: 'Shady {MARKUP}'\n---\n{body}"));
    user.shell_skill("order", "cat", ORDER);
    play(&user, "hostile");
}

#[test]
fn an_operator_decides_on_writes_and_releases() {
    let user = library();
    user.writing_skill("refund", r#"echo '{"refunded": true}'"#, "input: {order: {type: string, required: true}}");
    for (version, word) in [("1.0.0", "before"), ("1.1.0", "after")] {
        user.shell_skill("tell", &format!("echo {word} # {MARKUP}"), &format!("version: {version}"));
        assert_eq!(user.run(&["publish", "tell"]).status, 0);
        user.config("[releases]\nrequire_review = true");
    }
    user.config("");
    if play(&user, "operating") {
        assert_eq!(user.read("out/refund"), "{\"order\":\"A1\"}\n");
    }
}
