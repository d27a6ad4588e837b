//! The server before other people's clients.

use std::process::Command;

use serde_json::json;

use super::server::{Server, library, new_key};
use crate::harness::{Ran, repository, skip};

const ORDER: &str = r##"
input_schema:
  type: object
  properties: {to: {$ref: "#/$defs/place"}, sender: {type: string, from: context.caller}}
  required: [to]
  $defs:
    place: {type: object, properties: {city: {type: string, maxLength: 10}}, required: [city]}
output_schema: {state: "string(enum: sent/queued)"}
failure_modes: {NO_STOCK: {user_message: It is sold out.}}
"##;

/// `None` when the module is not installed.
fn python(module: &str) -> Option<Command> {
    let found = Command::new("python3").args(["-c", &format!("import {module}")]).output();
    if !found.is_ok_and(|output| output.status.success()) {
        skip(&format!("python3 has no {module}; see .ci/setup.d/http.sh"));
        return None;
    }
    Some(Command::new("python3"))
}

#[track_caller]
fn succeed(command: &mut Command) -> Ran {
    let ran = Ran::from(command.env("no_proxy", "127.0.0.1").output().unwrap());
    assert_eq!(ran.status, 0, "{}\n{}", ran.stdout, ran.stderr);
    ran
}

#[test]
fn the_openapi_document_is_valid_and_has_each_skills_own_schemas_and_codes() {
    let user = library();
    user.shell_skill("send-order", "", ORDER);
    user.shell_skill("订单", "", ORDER);
    let server = Server::start(&user);
    let document = server.new_client(&user, &["app"]).get("/openapi.json").body;

    let operation = &document["paths"]["/v1/skills/send-order/run"]["post"];
    let resolve = |schema: &serde_json::Value| document.pointer(&schema["$ref"].as_str().unwrap()[1..]).unwrap();
    let input = resolve(&operation["requestBody"]["content"]["application/json"]["schema"]["properties"]["input"]);
    assert_eq!(resolve(&input["properties"]["to"])["required"], json!(["city"]));
    assert_eq!(input["properties"].get("sender"), None);
    let answer = &operation["responses"]["200"]["content"]["application/json"]["schema"]["allOf"][1];
    assert_eq!(resolve(&answer["properties"]["data"])["properties"]["state"]["enum"], json!(["sent", "queued"]));
    assert_eq!(operation["x-error-codes"], json!({ "NO_STOCK": "It is sold out." }));
    assert_eq!(document["paths"].get("/v1/keys"), None);

    let Some(mut python) = python("openapi_spec_validator") else { return };
    succeed(python.args(["-m", "openapi_spec_validator"]).arg(user.write("openapi.json", document.to_string())));
}

#[test]
fn schemathesis_finds_no_server_error_or_schema_mismatch() {
    let Some(mut python) = python("schemathesis") else { return };
    let user = library();
    std::fs::remove_dir_all(user.path("skills/nap")).unwrap();
    user.shell_skill("send-order", r#"echo '{"state": "sent"}'"#, ORDER);
    let key = new_key(&user, &["schemathesis-7f3a", "--role", "call,act_for_users,approve,review,administer"]);
    let server = Server::start(&user);
    server.new_client(&user, &["other"]).run("pay", json!({}));
    // It would otherwise read its own name from the list of keys, revoke itself and learn nothing more.
    let settings = "[[operations]]\ninclude-operation-id = 'revokeKey'\nparameters = { name = 'other' }";
    user.write("work/schemathesis.toml", settings);
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,\
                  response_headers_conformance,response_schema_conformance,ignored_auth";
    python.args(["-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]);
    python.arg(format!("http://{}/openapi.json", server.address)).current_dir(user.path("work"));
    python.args(["--header", &format!("Authorization: Bearer {key}"), "--checks", checks]);
    succeed(python.args(["--phases", "coverage,fuzzing,stateful", "--max-examples", "10", "--seed", "1"]));
    let runs = server.client(&key).runs();
    assert!(runs.iter().any(|run| run["skill"] == "send-order" && run["status"] == "success"));
}

#[test]
fn no_call_is_lost_or_fails_under_load_while_skills_are_edited() {
    let Some(mut python) = python("aiohttp") else { return };
    python.arg(repository().join("benchmarks/http_load.py")).arg(env!("CARGO_BIN_EXE_skillway"));
    let result = succeed(python.args(["--seconds", "2", "--skills", "20", "--keywords-only"])).json();
    assert_eq!((&result["failed"], &result["lost"]), (&json!(0), &json!(0)));
    assert!(result["calls"].as_u64() >= Some(64), "{result}");
}
