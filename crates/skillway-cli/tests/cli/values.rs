//! Values stay values.

use serde_json::json;

use crate::harness::{User, outcome};

#[test]
fn a_value_is_one_argument_and_never_an_option() {
    let user = User::new();
    let command =
        r#"[printf, "[%s]", "{{ input.a }}", "--b={{ input.b }}", "{{ '-v' if input.loud }}", --, "{{ input.rest }}"]"#;
    user.skill("args", "Prints its arguments.", &format!("run: {{command: {command}}}"));
    let printed = |input| user.call("args", input)["data"]["text"].clone();
    assert_eq!(printed(json!({"a": "x; $(id) y", "b": "-1", "loud": true})), "[x; $(id) y][--b=-1][-v][--]");
    assert_eq!(printed(json!({"a": -5, "rest": ["-x", "y z"]})), "[-5][--b=][][--][-x][y z]");
    for a in [json!("--help"), json!(["ok", "-rf"]), json!("nul\0")] {
        assert_eq!(outcome(&user.call("args", json!({"a": a}))), "invalid_input", "{a}");
    }
}

#[test]
fn a_path_is_readable_and_cannot_leave_the_workspace() {
    let mut user = User::new();
    let contract = "input: {files: {type: array, items: {type: string, format: path}}}\nrun: {command: [cat, '{{ input.files }}']}";
    user.skill("show", "Prints files.", contract);
    user.write("work/a.txt", "inside");
    let outside = user.write("outside.txt", "outside");
    std::os::unix::fs::symlink(&outside, user.path("work/link")).unwrap();
    std::os::unix::fs::symlink(user.path("not-yet"), user.path("work/dangling")).unwrap();

    assert_eq!(user.call("show", json!({"files": ["a.txt", user.path("work/a.txt")]}))["data"]["text"], "insideinside");
    for path in ["../outside.txt", outside.to_str().unwrap(), "link", "dangling", "new/../../outside.txt", "~"] {
        assert_eq!(outcome(&user.call("show", json!({"files": [path]}))), "permission_denied", "{path}");
    }
    user.env.push(("HOME".into(), user.path("work").display().to_string()));
    assert_eq!(outcome(&user.call("show", json!({"files": ["a.txt"]}))), "permission_denied");
}

#[test]
fn a_context_field_comes_from_the_runtime_alone() {
    let user = User::new();
    let contract = "input: {note: {type: string, required: true}, job: {type: string, from: context.task}}";
    user.shell_skill("echo", "cat", contract);
    let run = |input: &str| user.json(&["run", "echo", "--task", "t1", "--input", input]);
    assert_eq!(run(r#"{"note": "a"}"#)["data"], json!({"note": "a", "job": "t1"}));
    assert_eq!(outcome(&run(r#"{"note": "a", "job": "forged"}"#)), "invalid_input");
    assert_eq!(run("{}")["schema"]["properties"], json!({"note": {"type": "string"}}));
}
