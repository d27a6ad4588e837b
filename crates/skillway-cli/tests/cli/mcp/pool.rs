//! An agent gets what belongs in its context, and can get all the rest.

use serde_json::{Value, json};

use super::client::Client;
use crate::harness::{User, outcome, trace_id, wait_until};

fn giving(user: &User, name: &str, data: &Value, contract: &str) {
    user.shell_skill(name, "cat data.json", contract);
    user.write(&format!("skills/{name}/data.json"), json!({"status": "success", "data": data}).to_string());
}

/// Puts back all that `left_out` names.
fn restore(client: &mut Client, handle: &str, value: &mut Value, at: &str, left_out: &Value) {
    for note in left_out.as_array().into_iter().flatten() {
        let select = note["select"].as_str().unwrap();
        let mut offset = note["offset"].clone();
        while !offset.is_null() {
            let page = client.call("read_result", json!({"handle": handle, "select": select, "offset": offset}));
            assert!(page["value"].to_string().len() < 17_000);
            match (value.pointer_mut(select.strip_prefix(at).unwrap()).unwrap(), page["value"].clone()) {
                (Value::String(text), Value::String(more)) => *text += &more,
                (Value::Array(items), Value::Array(more)) => items.extend(more),
                (Value::Object(fields), Value::Object(more)) => fields.extend(more),
                other => panic!("{other:?}"),
            }
            restore(client, handle, value, at, &page["left_out"]);
            offset = page["next_offset"].clone();
        }
    }
}

fn random_value(random: &mut fastrand::Rng, room: usize) -> Value {
    let count = random.choice([1, 2, 3, 7, 300]).unwrap();
    match if room < 600 { 0 } else { random.u8(..5) } {
        0 => (0..random.usize(..=room))
            .map(|_| random.choice(['a', '"', '\n', '雨', '🦀']).unwrap())
            .collect::<String>()
            .into(),
        1 | 2 => (0..count).map(|_| random_value(random, room / count)).collect(),
        _ => Value::Object((0..count).map(|key| (format!("k/~{key}"), random_value(random, room / count))).collect()),
    }
}

#[test]
fn a_preview_and_its_pages_add_up_to_the_whole_result() {
    let (user, mut random) = (User::new(), fastrand::Rng::with_seed(7));
    let results: Vec<Value> =
        (0..20).map(|_| json!({"value": random_value(&mut random, 40_000), "ok": true})).collect();
    results.iter().enumerate().for_each(|(number, data)| giving(&user, &format!("s{number}"), data, ""));
    let mut client = Client::new(&user);
    for (number, data) in results.iter().enumerate() {
        let mut shown = client.run(&format!("s{number}"), json!({}));
        assert!(shown["data"].to_string().len() < 9_000 && shown["data"]["ok"] == true, "{number}");
        assert_eq!(shown["handle"].is_string(), data.to_string().len() > 8_000, "{number}");
        let (handle, left_out) = (trace_id(&shown).to_owned(), shown["left_out"].clone());
        restore(&mut client, &handle, &mut shown["data"], "/data", &left_out);
        assert!(shown["data"] == *data, "{number}");
    }
}

#[test]
fn only_exposed_fields_come_unasked_in_every_step_of_a_plan() {
    let user = User::new();
    let orders =
        json!({"count": 2, "rows": [{"id": 1, "address": "Elm St"}, {"id": 2, "address": "Oak St"}], "raw": "x"});
    giving(&user, "orders", &orders, "expose: [count, rows.id]");
    user.skill("flow", "Flows.", "steps: [{id: one, skill: orders}, {id: each, skill: orders, for_each: '[1]'}]");
    giving(&user, "report", &json!({"text": "word ".repeat(9_000)}), "needs: [orders]\nreply: '{{ output.text }}'");
    let mut client = Client::new(&user);
    let shown = client.run("orders", json!({}));
    assert_eq!(shown["data"], json!({"count": 2, "rows": [{"id": 1}, {"id": 2}]}));
    assert_eq!(shown["left_out"], json!([{"select": "/data/rows/*/address"}, {"select": "/data/raw"}]));
    let mut read = |select: &str| client.call("read_result", json!({"handle": shown["handle"], "select": select}));
    assert_eq!(read("/data/rows/*/address")["value"], json!(["Elm St", "Oak St"]));
    assert_eq!((&read("rows[1].address")["value"], &read("")["value"]), (&json!("Oak St"), &orders));
    assert_eq!(outcome(&read("rows.*.adress")), "not_found");
    assert_eq!(user.call("orders", json!({}))["data"], orders);

    let flow = client.run("flow", json!({}));
    assert_eq!(flow["data"], json!({"one": shown["data"], "each": [shown["data"]]}));

    let plan = client.run("report", json!({}));
    assert_eq!(plan["steps"][0]["data"], shown["data"]);
    assert!(plan.to_string().len() < 13_000, "{}", plan.to_string().len());
}

#[test]
fn a_handle_is_its_callers_and_expires() {
    let user = User::new();
    giving(&user, "orders", &json!({"count": 2, "raw": "x"}), "expose: [count]");
    let handle = json!({"handle": Client::new(&user).run("orders", json!({}))["handle"], "select": "raw"});
    assert_eq!(Client::new(&user).call("read_result", handle.clone())["value"], "x");
    assert_eq!(outcome(&Client::named(&user, "other").call("read_result", handle.clone())), "not_found");
    user.config("handle_lifetime = '1ms'");
    let mut client = Client::new(&user);
    wait_until("it expires", || client.call("read_result", handle.clone()).to_string().contains("has expired"));
}

#[test]
fn a_scripts_long_output_is_pooled_even_when_it_fails() {
    let user = User::new();
    user.skill("count", "Counts.", "");
    user.write("skills/count/count.sh", "seq \"$1\"; cat >&2; exit \"$2\"");
    let (mut client, whole) = (Client::new(&user), (1..=9000).map(|n| format!("{n}\n")).collect::<String>());
    for (status, expected) in [("0", "success"), ("3", "error")] {
        let script = json!({"name": "count", "script": "count.sh", "args": ["9000", status], "stdin": "a note"});
        let mut shown = client.call("run_script", script);
        assert_eq!((&shown["status"], &shown["data"]["stderr"]), (&json!(expected), &json!("a note")));
        assert!(shown.to_string().len() < 10_000);
        let (handle, left_out) = (trace_id(&shown).to_owned(), shown["left_out"].clone());
        restore(&mut client, &handle, &mut shown["data"], "/data", &left_out);
        assert!(shown["data"]["stdout"] == whole);
    }
}
