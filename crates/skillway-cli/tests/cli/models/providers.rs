//! Each provider's wire format, and each way in which it says that something went wrong.

use serde_json::{Value, json};

use super::server::{Scripted, Server, calls, openai, says, status};
use crate::harness::{User, outcome};

const PROVIDERS: [&str; 4] = ["openai", "anthropic", "gemini", "ollama"];
const KEY: &str = "key-0123456789";

fn anthropic(content: Value, stop_reason: &str) -> Scripted {
    let usage = json!({"input_tokens": 11, "output_tokens": 7});
    status(
        200,
        json!({"type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage}),
    )
}

fn gemini(parts: Value, reason: &str) -> Scripted {
    let candidates = json!([{"content": {"role": "model", "parts": parts}, "finishReason": reason}]);
    status(200, json!({"candidates": candidates, "usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 7}}))
}

fn ollama(message: Value, reason: &str) -> Scripted {
    status(
        200,
        json!({"message": message, "done": true, "done_reason": reason, "prompt_eval_count": 11, "eval_count": 7}),
    )
}

fn text(provider: &str, text: &str, is_whole: bool) -> Scripted {
    let reason = |whole, cut| if is_whole { whole } else { cut };
    match provider {
        "openai" => openai(json!({"role": "assistant", "content": text}), reason("stop", "length")),
        "anthropic" if text.is_empty() => anthropic(json!([]), "end_turn"),
        "anthropic" => anthropic(json!([{"type": "text", "text": text}]), reason("end_turn", "max_tokens")),
        "gemini" => gemini(json!([{ "text": text }]), reason("STOP", "MAX_TOKENS")),
        _ => ollama(json!({"role": "assistant", "content": text}), reason("stop", "length")),
    }
}

fn error(provider: &str, code: u16, message: &str) -> Scripted {
    let body = match provider {
        "openai" => json!({"error": {"message": message, "type": "error", "param": null, "code": null}}),
        "anthropic" => json!({"type": "error", "error": {"type": "api_error", "message": message}}),
        "gemini" => json!({"error": {"code": code, "message": message, "status": "UNKNOWN"}}),
        _ => json!({ "error": message }),
    };
    status(code, body)
}

fn with_header(reply: Scripted, line: &str) -> Scripted {
    let Scripted::Http { status, body, .. } = reply else { return reply };
    Scripted::Http { status, header: format!("{line}\r\n"), body }
}

fn user(provider: &str, server: &Server, settings: &str) -> User {
    let mut user = User::new();
    user.env.push(("MY_KEY".into(), KEY.into()));
    user.config(&format!("{}{settings}", server.entry("default", provider)));
    user.skill("greet", "Greets.", "run: {prompt: 'Greet {{ input.name }}'}\nretry: {attempts: 0}");
    user
}

fn greet(user: &User) -> Value {
    user.call("greet", json!({"name": "Ada"}))
}

#[track_caller]
fn fails(provider: &str, reply: Scripted, code: &str, words: &str) -> usize {
    let server = Server::start([reply]);
    let envelope = greet(&user(provider, &server, ""));
    assert_eq!(outcome(&envelope), code, "{provider}: {envelope}");
    assert!(envelope["error"]["message"].as_str().unwrap().contains(words), "{provider}: {envelope}");
    server.received().len()
}

#[test]
fn each_provider_gets_its_own_path_key_and_temperature_and_its_tokens_are_journalled() {
    let bearer = format!("Bearer {KEY}");
    for (provider, path, header, key, temperature) in [
        ("openai", "/v1/chat/completions", "authorization", bearer.as_str(), "/temperature"),
        ("anthropic", "/v1/messages", "x-api-key", KEY, "/temperature"),
        ("gemini", "/v1/models/scripted:generateContent", "x-goog-api-key", KEY, "/generationConfig/temperature"),
        ("ollama", "/v1/api/chat", "authorization", bearer.as_str(), "/options/temperature"),
    ] {
        let server = Server::start([text(provider, "Hello, Ada.", true)]);
        let user = user(provider, &server, "api_key_env = 'MY_KEY'");
        let envelope = greet(&user);
        assert_eq!(
            (&envelope["data"], &envelope["reply"]),
            (&json!({"text": "Hello, Ada."}), &json!("Hello, Ada.")),
            "{envelope}"
        );
        let [request] = &server.received()[..] else { panic!("{provider} was not called once") };
        assert_eq!((request.path.as_str(), request.headers[header].as_str()), (path, key));
        assert_eq!(request.body.pointer(temperature), Some(&json!(0.2)), "{provider}");
        assert!(server.sent(0).contains("Greet Ada"));
        let call = &user.events(&envelope, "model_called")[0];
        assert_eq!(
            (&call["job"], &call["input_tokens"], &call["output_tokens"]),
            (&json!("follow"), &json!(11), &json!(7))
        );
        assert!(call["duration_ms"].as_f64().unwrap() > 0.0 && !user.state_holds(KEY));
    }
}

#[test]
fn a_providers_usual_variable_is_never_sent() {
    for provider in PROVIDERS {
        let server = Server::start([text(provider, "Hello.", true)]);
        let mut user = user(provider, &server, "");
        user.env
            .extend(["OPENAI", "ANTHROPIC", "GEMINI", "OLLAMA"].map(|name| (format!("{name}_API_KEY"), KEY.into())));
        assert_eq!(outcome(&greet(&user)), "success");
        assert!(!format!("{:?}", server.received()).contains(KEY), "{provider}");
    }
}

#[test]
fn tool_calls_and_their_results_travel_in_each_format() {
    let input = json!({"path": "notes.txt"});
    let signed = json!([{"functionCall": {"name": "read_file", "args": input}, "thoughtSignature": "c2lnbmVk"}]);
    let function = json!([{"function": {"name": "read_file", "arguments": input}}]);
    for (provider, call, returned) in [
        ("openai", calls("read_file", input.clone()), r#""tool_call_id":"call_1""#),
        (
            "anthropic",
            anthropic(json!([{"type": "tool_use", "id": "t1", "name": "read_file", "input": input}]), "tool_use"),
            r#""tool_use_id":"t1""#,
        ),
        ("gemini", gemini(signed, "STOP"), r#""thoughtSignature":"c2lnbmVk""#),
        (
            "ollama",
            ollama(json!({"role": "assistant", "content": "", "tool_calls": function}), "stop"),
            r#""role":"tool""#,
        ),
    ] {
        let server = Server::start([call, text(provider, "Done.", true)]);
        let user = user(provider, &server, "");
        user.write("skills/greet/notes.txt", "be warm");
        assert_eq!(greet(&user)["reply"], "Done.", "{provider}");
        assert!(server.sent(0).contains("run_script"));
        assert!(server.sent(1).contains("be warm") && server.sent(1).contains(returned), "{}", server.sent(1));
    }
}

#[test]
fn a_schema_is_sent_where_each_provider_takes_it() {
    for (provider, place) in [
        ("openai", "/response_format/json_schema/schema/properties/word"),
        ("anthropic", "/output_config/format/schema/properties/word"),
        ("gemini", "/generationConfig/responseJsonSchema/properties/word"),
        ("ollama", "/format"),
    ] {
        let server = Server::start([text(provider, r#"{"word": "hi"}"#, true)]);
        let user = user(provider, &server, "");
        user.skill("greet", "Greets.", "run: {prompt: Greet}\noutput: {word: string}");
        assert_eq!(greet(&user)["data"], json!({"word": "hi"}));
        assert!(server.received()[0].body.pointer(place).is_some(), "{}", server.sent(0));
    }
}

#[test]
fn truncated_empty_and_foreign_replies_are_not_results() {
    for provider in PROVIDERS {
        fails(provider, text(provider, "Hel", false), "model_failed", "cut short");
        fails(provider, text(provider, "", true), "model_failed", "empty");
        let page = Scripted::Http { status: 200, header: String::new(), body: "<html>".into() };
        fails(provider, page, "model_failed", "not a reply");
    }
}

#[test]
fn refusals_are_told_from_answers() {
    for (provider, reply) in [
        ("openai", openai(json!({"role": "assistant", "content": null, "refusal": "I cannot help."}), "stop")),
        ("openai", openai(json!({"role": "assistant", "content": "Hel"}), "content_filter")),
        ("anthropic", anthropic(json!([{"type": "text", "text": "Hel"}]), "refusal")),
        ("gemini", status(200, json!({"candidates": [{"finishReason": "SAFETY"}]}))),
        ("gemini", status(200, json!({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}))),
    ] {
        assert_eq!(fails(provider, reply, "model_failed", "refused"), 1);
    }
}

#[test]
fn a_rate_limit_or_overload_is_waited_out() {
    for provider in PROVIDERS {
        let overloaded = error(provider, if provider == "anthropic" { 529 } else { 503 }, "overloaded");
        let limited = with_header(error(provider, 429, "slow down"), "retry-after: 0");
        let server = Server::start([limited, overloaded, text(provider, "Hello.", true)]);
        assert_eq!(outcome(&greet(&user(provider, &server, ""))), "success", "{provider}");
    }
    assert_eq!(fails("openai", error("openai", 500, "broken"), "unavailable", "broken"), 3);
}

#[test]
fn a_wait_that_is_too_long_or_useless_is_not_made() {
    assert_eq!(
        fails("anthropic", with_header(error("anthropic", 429, "later"), "retry-after: 900"), "rate_limited", "later"),
        1
    );
    let details = json!([{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "900s"}]);
    let exhausted =
        json!({"error": {"code": 429, "message": "later", "status": "RESOURCE_EXHAUSTED", "details": details}});
    assert_eq!(fails("gemini", status(429, exhausted), "rate_limited", "later"), 1);
    let unpaid = json!({"error": {"message": "no credit", "type": "insufficient_quota", "code": "insufficient_quota"}});
    assert_eq!(fails("openai", status(429, unpaid), "quota_exceeded", "no credit"), 1);
    assert_eq!(fails("ollama", error("ollama", 404, "model 'x' not found"), "model_failed", "not found"), 1);
}

#[test]
fn silence_ends_at_the_timeout_and_an_echoed_key_is_hidden() {
    for provider in PROVIDERS {
        assert_eq!(
            outcome(&greet(&user(provider, &Server::start([Scripted::Silence]), "timeout = '200ms'"))),
            "timeout"
        );
        let server = Server::start([error(provider, 401, &format!("Incorrect key: {KEY}"))]);
        let user = user(provider, &server, "api_key_env = 'MY_KEY'");
        let message = greet(&user)["error"]["message"].to_string();
        assert!(message.contains("401: Incorrect key: [redacted]") && !user.state_holds(KEY), "{message}");
    }
}

#[test]
fn a_temperature_that_the_model_does_not_take_is_dropped() {
    let server =
        Server::start([error("openai", 400, "Unsupported value: 'temperature' does not support 0.2"), says("Hello.")]);
    assert_eq!(outcome(&greet(&user("openai", &server, ""))), "success");
    assert!(!server.sent(1).contains("temperature"));
}

#[test]
fn a_redirect_is_not_followed() {
    let other = Server::start([says("Hello.")]);
    let moved = with_header(status(307, json!({})), &format!("location: {}/v1/messages", other.url));
    fails("anthropic", moved, "model_failed", "307");
    assert!(other.received().is_empty());
}

#[test]
fn a_skill_or_a_job_picks_its_entry_and_a_foreign_name_does_nothing() {
    let [default, follow, local] = ["default", "follow", "local"].map(|name| Server::start([says(name)]));
    let user = user("openai", &default, &(follow.entry("follow", "openai") + &local.entry("local", "openai")));
    for (named, expected) in [("local", "local"), ("sonnet", "follow")] {
        user.skill("greet", "Greets.", &format!("run: {{prompt: Greet}}\nmodel: {named}"));
        assert_eq!(greet(&user)["reply"], expected);
    }
    assert!(default.received().is_empty());
}

#[test]
fn a_missing_model_key_or_scheme_is_named() {
    let server = Server::start([says("Hello.")]);
    let user = user("openai", &server, "api_key_env = 'SKILLWAY_UNSET'");
    assert!(greet(&user)["error"]["message"].to_string().contains("api_key_env"));
    user.config("");
    assert!(greet(&user)["error"]["message"].to_string().contains("[models.default]"));
    user.config(&server.entry("default", "openai").replace("http://", ""));
    assert_eq!(outcome(&greet(&user)), "invalid_config");
    assert!(server.received().is_empty());
}
