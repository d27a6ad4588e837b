//! The OpenAPI 3.1 document of one key: the operations that its roles allow, and a typed one for each of its skills.

use std::collections::{BTreeMap, HashMap};

use axum::extract::State;
use axum::{Extension, Json};
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use skillway::{Code, Envelope, Key, Object, Role, Skill, public_id};

use super::Server;
use super::operations::{self, Operation, RUN_SKILL};
use super::reply::Answer;

const SCHEMAS: &str = "/components/schemas";

/// The operations that take the `trace_id` of a run that the key began.
const FOLLOW_UPS: &[&str] = &["getRun", "getTrace", "resumeRun", "cancelRun"];

/// What any operation may answer with. One that drives a run may answer with any code.
const COMMON: &[Code] = &[
    Code::InvalidRequest,
    Code::Unauthenticated,
    Code::PermissionDenied,
    Code::NotFound,
    Code::Conflict,
    Code::TooLarge,
    Code::InvalidSkill,
    Code::RateLimited,
    Code::Internal,
    Code::Unavailable,
];

pub async fn describe(State(server): State<Server>, Extension(key): Extension<Key>) -> Answer<Json<Value>> {
    let skills = if key.has(Role::Call) { server.runtime.executable_skills(&key.caller()).await? } else { Vec::new() };
    Ok(Json(tokio::task::block_in_place(|| document(&key, &skills))))
}

fn document(key: &Key, skills: &[Skill]) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = SCHEMAS.into());
    let mut generator = Generator {
        requests: settings.clone().for_deserialize().into_generator(),
        answers: settings.for_serialize().into_generator(),
    };
    let status =
        |word| json!({ "type": "object", "properties": { "status": { "const": word } }, "required": ["status"] });
    let probe = |id, summary, responses| json!({ "get": { "operationId": id, "summary": summary, "security": [], "responses": responses } });
    let readiness =
        json!({ "200": response("It can.", status("ready")), "503": response("It cannot.", status("unavailable")) });
    let mut paths = json!({
        "/healthz": probe("health", "Say that the server is up", json!({ "200": response("It is up.", status("ok")) })),
        "/readyz": probe("readiness", "Say whether the server can reach its services", readiness),
    });
    for operation in operations::all().iter().filter(|operation| operation.role.is_none_or(|role| key.has(role))) {
        paths[operation.path][operation.method.as_str().to_lowercase()] = generator.operation(operation);
    }
    let link = |id: &str| json!({ "operationId": id, "parameters": { "id": "$response.body#/trace_id" } });
    if key.has(Role::Call) {
        let links: Object = FOLLOW_UPS.iter().map(|&id| (id.to_owned(), link(id))).collect();
        for (path, status) in ["/v1/ask", RUN_SKILL].into_iter().flat_map(|path| [(path, "200"), (path, "202")]) {
            paths[path]["post"]["responses"][status]["links"] = links.clone().into();
        }
    }
    let responses: Object = (by_status(Code::ALL).into_iter())
        .map(|(status, codes)| (format!("Error{status}"), generator.error(status, &codes)))
        .collect();
    let mut schemas = generator.requests.take_definitions(true);
    schemas.extend(generator.answers.take_definitions(true));

    let mut namesakes = HashMap::<String, usize>::new();
    skills.iter().for_each(|skill| *namesakes.entry(identifier(&skill.name)).or_default() += 1);
    for skill in skills {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let is_usable = skill.name.chars().all(is_plain) && namesakes[&identifier(&skill.name)] == 1;
        let segment = if is_usable { skill.name.clone() } else { public_id(&skill.id) };
        let typed = skill_operation(skill, &identifier(&segment), paths[RUN_SKILL]["post"].clone(), &mut schemas);
        paths[RUN_SKILL.replace("{name}", &segment)] = json!({ "post": typed });
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Skillway", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "key": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "key": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas,
            "responses": responses,
        },
    })
}

/// A field with a default may be left out of a request, and is always in an answer.
struct Generator {
    requests: SchemaGenerator,
    answers: SchemaGenerator,
}

impl Generator {
    fn operation(&mut self, operation: &Operation) -> Value {
        let mut described = json!({
            "operationId": operation.id,
            "summary": operation.summary,
            "parameters": self.parameters(operation),
        });
        if let Some(body) = operation.body {
            described["requestBody"] = json!({ "required": true, "content": content(body(&mut self.requests).into()) });
        }
        let responses = &mut described["responses"];
        responses["200"] = response("The answer.", (operation.answer)(&mut self.answers).into());
        if operation.drives_run {
            responses["202"] = response("The run is on record and goes on.", reference("Envelope"));
        }
        for status in by_status(if operation.drives_run { Code::ALL } else { COMMON }).keys() {
            responses[status.to_string()] = json!({ "$ref": format!("#/components/responses/Error{status}") });
        }
        described
    }

    fn parameters(&mut self, operation: &Operation) -> Vec<Value> {
        let in_path = operation.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let text = json!({ "type": "string", "minLength": 1 });
        let mut parameters: Vec<Value> =
            in_path.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": text })).collect();
        let mut query = operation.query.map(|query| query(&mut self.requests).to_value()).unwrap_or_default();
        for (name, schema) in query["properties"].as_object_mut().into_iter().flatten() {
            schema.as_object_mut().map(|schema| schema.shift_remove("default"));
            parameters.push(json!({ "name": name, "in": "query", "schema": schema }));
        }
        if operation.is_idempotent_by_key {
            parameters.push(json!({
                "name": "Idempotency-Key",
                "in": "header",
                "description": "Requests with the same value share one run.",
                "schema": { "type": "string", "minLength": 1, "maxLength": 255 },
            }));
        }
        parameters
    }

    fn error(&mut self, status: u16, codes: &[Code]) -> Value {
        let lines: Vec<_> =
            codes.iter().map(|code| format!("- `{}`: {}", code.as_str(), code.user_message())).collect();
        let mut error = response(&lines.join("\n"), self.answers.subschema_for::<Envelope>().into());
        if matches!(status, 429 | 503) {
            error["headers"]["Retry-After"] = json!({ "description": "In seconds.", "schema": { "type": "integer" } });
        }
        error
    }
}

/// The operation that runs any skill, narrowed to this one.
fn skill_operation(skill: &Skill, name: &str, mut operation: Value, schemas: &mut Object) -> Value {
    let contract = &skill.contract;
    let mut add = |kind: &str, mut schema: Value| {
        let name = format!("Skill{name}{kind}");
        relocate(&mut schema, &name);
        schemas.insert(name.clone(), schema);
        reference(&name)
    };
    operation["operationId"] = format!("run_{name}").into();
    operation["summary"] = format!("Run {}", skill.name).into();
    operation["description"] = skill.description.as_str().into();
    operation["tags"] = json!(["skills"]);
    operation["deprecated"] = contract.deprecated.is_some().into();
    operation["parameters"].as_array_mut().into_iter().for_each(|all| all.retain(|one| one["in"] != "path"));
    if let Some(output) = &contract.output_schema {
        let data = json!({ "type": "object", "properties": { "data": add("Output", output.json().clone()) } });
        operation["responses"]["200"]["content"] = content(json!({ "allOf": [reference("Envelope"), data] }));
    }
    if let Some(input) = &contract.input_schema {
        let input = add("Input", input.for_callers());
        let mut request = schemas["RunRequest"].clone();
        (request["properties"]["input"], request["required"]) = (input, json!(["input"]));
        operation["requestBody"]["content"] = content(request);
    }
    if !contract.failure_modes.is_empty() {
        let meanings: Object = (contract.failure_modes.iter())
            .map(|(code, mode)| (code.clone(), mode.user_message.clone().unwrap_or_default().into()))
            .collect();
        let codes: Vec<_> = meanings.keys().map(|code| format!("`{code}`")).collect();
        let text = format!("The skill failed. Its own codes are {}.", codes.join(", "));
        operation["responses"][Code::SkillFailed.http_status().to_string()] = response(&text, reference("Envelope"));
        operation["x-error-codes"] = meanings.into();
    }
    operation
}

/// A skill's schema refers to its own parts from its own root, which is no longer the document's.
fn relocate(schema: &mut Value, name: &str) {
    match schema {
        Value::Object(members) => {
            members.retain(|key, value| !(matches!(key.as_str(), "$schema" | "$id") && value.is_string()));
            for (key, value) in members {
                match value.as_str().and_then(|text| text.strip_prefix('#')) {
                    Some(pointer) if key == "$ref" && (pointer.is_empty() || pointer.starts_with('/')) => {
                        *value = format!("#{SCHEMAS}/{name}{pointer}").into();
                    }
                    _ => relocate(value, name),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| relocate(item, name)),
        _ => {}
    }
}

/// `date-diff` as `DateDiff`.
fn identifier(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn by_status(codes: &[Code]) -> BTreeMap<u16, Vec<Code>> {
    let mut groups = BTreeMap::<u16, Vec<Code>>::new();
    codes.iter().for_each(|&code| groups.entry(code.http_status()).or_default().push(code));
    groups
}

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#{SCHEMAS}/{name}") })
}

fn content(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

fn response(description: &str, schema: Value) -> Value {
    json!({ "description": description, "content": content(schema) })
}
