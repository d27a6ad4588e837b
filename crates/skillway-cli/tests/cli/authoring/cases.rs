use serde_json::{Value, json};

use super::python;
use crate::harness::User;

fn cases(user: &User, name: &str, text: &str) {
    user.write(&format!("skills/{name}/tests/cases.yaml"), text);
}

/// What each case of the one skill failed with.
#[track_caller]
fn failures(report: &Value) -> Vec<String> {
    let cases = report["skills"][0]["cases"].as_array().unwrap_or_else(|| panic!("{report}"));
    let joined = |case: &Value| serde_json::from_value::<Vec<String>>(case["failures"].clone()).unwrap().join("; ");
    cases.iter().map(joined).collect()
}

#[test]
fn each_measure_is_counted_and_gated() {
    let user = User::new();
    user.shell_skill("echo", "cat", "input: {count: {type: integer, required: true, maximum: 9}}");
    let right = "- {request: /echo count 3, params: {count: 3}, output: {count: 3.0}}\n- {request: /echo now, missing: count}\n\
                 - {input: {count: 10}, error: invalid_input}\n- {request: bake some bread, triggers: false}\n";
    let wrong = "- {request: bake some bread}\n- {request: /echo count 3, params: {count: 4}}\n- {input: {count: 1}, error: GONE}\n";
    cases(&user, "echo", &format!("cases:\n{right}{wrong}"));
    let report = user.json(&["test"]);
    let expected = [
        "the request matched no skill",
        "params.count is 3, expected 4",
        "expected the error GONE, but it ended as success",
    ];
    assert_eq!(failures(&report), [&[""; 4][..], &expected].concat());
    let gates: Vec<Value> = (report["skills"][0]["gates"].as_array().unwrap().iter())
        .map(|gate| json!([gate["measure"], gate["right"], gate["total"]]))
        .collect();
    let counts =
        json!([["call_accuracy", 4, 5], ["parameter_completeness", 2, 3], ["error_recovery", 1, 2], ["outputs", 1, 1]]);
    assert_eq!(json!(gates), counts);
    assert_eq!([user.run(&["test"]).status, user.run(&["test", "--min", "50%"]).status], [1, 0]);

    cases(&user, "echo", "cases: [{input: {count: 1}, output: {count: 2}}]");
    assert_eq!(user.run(&["test", "--min", "0"]).status, 1, "no gate forgives a wrong output");
}

#[test]
fn a_test_writes_only_when_asked_and_leaves_no_trace() {
    let user = User::new();
    // A grant covers all of a skill's files, so the cases come first.
    cases(&user, "send", "cases: [{input: {}}]");
    user.writing_skill("send", "", "");
    user.skill("flow", "A flow.", "steps: [{id: a, skill: send, on_error: continue}]");
    user.config("overrides.send.confirm = 'never'");
    for name in ["send", "flow"] {
        cases(&user, name, "cases: [{input: {}}]");
        assert!(failures(&user.json(&["test", name]))[0].contains("`send` is a write and was not run"));
    }
    assert_eq!(user.writes("send"), 0);
    assert_eq!((user.run(&["test", "send", "--yes"]).status, user.writes("send")), (0, 1));

    user.shell_skill("flaky", "exit 1", "");
    cases(&user, "flaky", &format!("cases:\n{}", "- {input: {}, error: skill_failed}\n".repeat(5)));
    assert_eq!(failures(&user.json(&["test", "flaky"])), [""; 5]);
    assert_eq!(user.json(&["runs"])["runs"], json!([]));
    assert_eq!(user.call("flaky", json!({}))["error"]["code"], "skill_failed", "the breaker is still closed");
}

#[test]
fn stand_ins_for_skills_meet_those_skills_contracts() {
    let user = User::new();
    let charge = "input: {cents: {type: integer, minimum: 1}}\noutput: {receipt: string(required)}\npermissions: {network: pay.example.com}";
    user.shell_skill("charge", "exit 1", charge);
    user.skill("inner", "A flow.", "steps: [{id: x, run: {command: 'false'}}]");
    let steps = "steps:\n- {id: pay, skill: charge, input: {cents: '{{ input.cents }}'}}\n- {id: more, skill: inner}";
    user.skill(
        "order",
        "A flow.",
        &format!(
            "input: {{cents: integer}}\n{steps}\nresult: ['{{{{ steps.pay.receipt }}}}', '{{{{ steps.more.n }}}}']"
        ),
    );
    cases(
        &user,
        "order",
        "stand_ins: [{skill: inner, output: {n: 7}}, {skill: charge, output: {receipt: any}}]
cases:
- {input: {cents: 5}, stand_ins: {skill: charge, input: {cents: 5}, output: {receipt: r5}}, output: [r5, 7]}
- {input: {cents: 0}, error: invalid_input}
- {input: {cents: 5}, stand_ins: {skill: charge, output: {}}, error: invalid_output}
- {input: {cents: 5}, stand_ins: {skill: charge, error: DECLINED}, error: DECLINED}
- {input: {cents: 5}, stand_ins: {skill: charge, input: {cents: 6}, output: {receipt: r6}}, output: [any, 7]}",
    );
    assert_eq!(
        failures(&user.json(&["test", "order"])),
        ["", "", "", "", "the stand-in for `charge` was never called"]
    );
}

#[test]
fn stand_ins_for_a_server_need_no_grant_secret_or_socket() {
    let user = User::new();
    let run =
        "run: {http: {url: 'https://shop.invalid/orders/{{ input.id }}', query: {key: '{{ secrets.SHOP_KEY }}'}}}";
    let rest = "input: {id: integer}\neffect: read\nretry: {attempts: 1, backoff: 1ms}\nfallback_skill: spare\nfailure_modes: {GONE: It is gone.}";
    user.skill(
        "order",
        "An order.",
        &format!("{run}\n{rest}\npermissions: {{network: shop.invalid, secrets: SHOP_KEY}}"),
    );
    user.shell_skill("spare", r#"echo '{"state": "unknown"}'"#, "");
    cases(
        &user,
        "order",
        "cases:
- {input: {id: 1}, stand_ins: {url: 'https://shop.invalid/orders/1', output: {state: sent}}, output: {state: sent}}
- input: {id: 1}
  stand_ins: [{url: '*', status: 503, times: 1}, {url: '*/orders/*', method: get, output: {state: late}}]
  output: {state: late}
- {input: {id: 1}, stand_ins: {url: '*', error: timeout}, output: {state: unknown}, degraded: true}
- {input: {id: 1}, stand_ins: {url: '*', status: 404, output: {code: GONE}}, error: GONE}
- {input: {id: 12}, stand_ins: {url: '*/orders/1', output: {}}}",
    );
    let failures = failures(&user.json(&["test", "order"]));
    assert_eq!(failures[..4], [""; 4]);
    assert!(
        failures[4].starts_with("no stand-in fits GET https://shop.invalid/orders/12?key=SECRET.SHOP_KEY"),
        "{failures:?}"
    );

    user.skill(
        "order",
        "An order.",
        &format!("{run}\n{rest}\npermissions: {{network: other.invalid, secrets: SHOP_KEY}}"),
    );
    assert!(self::failures(&user.json(&["test", "order"]))[0].contains("shop.invalid:443 is not in"));
}

#[test]
fn a_case_that_could_not_mean_what_it_says_is_an_error() {
    let user = User::new();
    user.shell_skill("echo", "cat", "");
    for case in [
        "{name: idle}",
        "{params: {a: 1}}",
        "{output: {}, error: X}",
        "{input: {}, stand_ins: {skill: echo}}",
        "{ouput: 1}",
    ] {
        cases(&user, "echo", &format!("cases:\n- {case}"));
        let ran = user.run(&["test"]);
        assert!(ran.status == 1 && ran.stdout.contains("cases.yaml:2: "), "{case}: {}", ran.stdout);
    }
}

#[test]
fn junit_is_well_formed_whatever_a_case_is_called() {
    let user = User::new();
    user.shell_skill("echo", "cat", "");
    user.write("skills/broken/SKILL.md", "");
    cases(
        &user,
        "echo",
        r#"cases: [{name: "<a> & \"b\" \e]]>", input: {a: "<"}, output: {a: 1}}, {name: 好, input: {}}]"#,
    );
    assert_eq!(user.run(&["test", "--junit", "out/junit.xml"]).status, 1);
    let read = "import json, sys, xml.etree.ElementTree as tree
print(json.dumps([[case.get('name'), [part.tag for part in case]] for case in tree.parse(sys.argv[1]).iter('testcase')]))";
    let expected = json!([[r#"<a> & "b" \u{1b}]]>"#, ["failure"]], ["好", []], ["load", ["error"]]]);
    assert_eq!(python(read, &user.path("work/out/junit.xml")), expected);
}
