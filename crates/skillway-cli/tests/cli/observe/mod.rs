//! Seeing what happened: traces, the list of runs, logs, replays, spans, metrics and retention.

mod metrics;
mod replay;
mod retention;
mod runs;
mod spans;

use serde_json::{Value, json};

use crate::harness::{User, outcome, trace_id};

const ORDER: &str = r#"
input_schema: {item: {type: string, required: true}, count: {type: integer, default: 1}}
rules: [{regex: '^order (?<item>\w+)'}]
steps:
  - {id: price, skill: price, input: {item: "{{ input.item }}"}}
  - {id: pay, skill: pay, input: {amount: "{{ steps.price.amount * input.count }}"}}
  - {id: gift, skill: price, when: "steps.price.amount > 100", input: {item: gift}}
result: {paid: "{{ steps.price.amount * input.count }}"}
"#;

/// `order` is a flow. Its `price` fails every attempt and falls back on `list-price`, and its `pay` is a write.
fn shop() -> User {
    let user = User::new();
    let item = "input_schema: {item: string}";
    user.shell_skill(
        "price",
        "exit 75",
        &format!("{item}\nretry: {{attempts: 1, backoff: 1ms}}\nfallback_skill: list-price"),
    );
    user.shell_skill("list-price", r#"echo '{"amount": 7}'"#, item);
    user.writing_skill("pay", r#"echo '{"receipt": "r-1"}'"#, "input_schema: {amount: number}");
    user.skill("order", "Orders an item from the shop.", ORDER);
    user
}

/// The id of an order that was approved and has ended.
fn order(user: &User) -> String {
    let waiting = user.json(&["ask", "order pineapple"]);
    assert_eq!(outcome(&waiting), "needs_approval", "{waiting}");
    assert_eq!(user.json(&["approve", trace_id(&waiting)])["data"], json!({"paid": 7}));
    trace_id(&waiting).to_owned()
}

fn texts<'a>(items: &'a Value, key: &str) -> Vec<&'a str> {
    let items = items.as_array().unwrap_or_else(|| panic!("not a list: {items}"));
    items.iter().map(|item| item[key].as_str().unwrap_or_default()).collect()
}

fn listed(user: &User, filters: &[&str]) -> Vec<String> {
    texts(&user.json(&[&["runs"], filters].concat())["runs"], "trace_id").into_iter().map(str::to_owned).collect()
}
