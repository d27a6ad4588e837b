use serde_json::json;
use skillway_skill::Scope;

use crate::{Folder, PLAIN, errors};

fn sidecar(text: &str) -> Folder {
    Folder::with(&[("SKILL.md", PLAIN), ("skillway.yaml", text)])
}

fn inline(text: &str) -> Folder {
    Folder::with(&[("SKILL.md", &format!("---\nname: a\ndescription: b\n{text}\n---\n"))])
}

#[test]
fn short_forms_and_aliases_become_the_normal_form() {
    let text = "version: 1.10\ntrigger: one\nwhen_to_use: [two]\ndeprecated: true\nretry: 2.0\nidempotent: yes
examples: ['tell [运维](to) [[1]](what), see [docs](http://a.example)']
run: {command: [sleep, 0.50, true]}\npermissions: {network: a.example}\nfailure_modes: {LONG: Shorten it.}";
    let contract = json!(sidecar(text).skill("").contract);
    let spans = json!([{"field": "to", "range": {"start": 5, "end": 11}}, {"field": "what", "range": {"start": 12, "end": 15}}]);
    let expected = json!({
        "version": "1.10", "triggers": ["one", "two"], "deprecated": "", "idempotent": true,
        "retry": {"attempts": 2, "backoff": null}, "run": {"command": ["sleep", "0.50", "true"]},
        "examples": [{"text": "tell 运维 [1], see [docs](http://a.example)", "spans": spans}],
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&contract[key], value));
    assert_eq!(contract["permissions"]["network"], json!(["a.example"]));
    assert_eq!(contract["failure_modes"]["LONG"]["user_message"], "Shorten it.");
    assert_eq!(inline("metadata: {version: 2.0}").skill("").contract.version.unwrap(), "2.0");
}

#[test]
fn the_shorthand_becomes_json_schema() {
    let text = "input:\n  type: {type: string, required: true, enum: [1.10, b]}\n  description: string[]
  place: {city: string(required)}\noutput:\n  state: 'string(enum: sent/queued)'\n  rows: [{n: int}]";
    let contract = sidecar(text).skill("").contract;
    let place = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"], "additionalProperties": false});
    let properties = json!({
        "type": {"type": "string", "enum": ["1.10", "b"]},
        "description": {"type": "array", "items": {"type": "string"}},
        "place": place,
    });
    let input =
        json!({"type": "object", "properties": properties, "required": ["type"], "additionalProperties": false});
    assert_eq!(json!(contract.input_schema), input);
    let rows = json!({"type": "array", "items": {"type": "object", "properties": {"n": {"type": "integer"}}}});
    let state = json!({"type": "string", "enum": ["sent", "queued"]});
    assert_eq!(json!(contract.output_schema), json!({"type": "object", "properties": {"state": state, "rows": rows}}));
}

#[test]
fn a_mistake_has_its_line_and_cause() {
    let cases = [
        ("version: 1\ntimout: 5s", "2: unknown key `timout`; did you mean `timeout`?"),
        ("permissions:\n  netwrk: [a]", "2: `permissions`: unknown key `netwrk`; did you mean `network`?"),
        ("cost: 1\ncache：1s", "2: not valid YAML"),
        ("cache: 1s\ncache: 2s", "2: `cache` is given twice"),
        ("\ntimeout: soon", "2: `timeout`: `soon` is not a duration"),
        ("run:\n  command: python3 a.py", "2: `run`: expected a list of arguments"),
        ("rules:\n- regex: '('", "2: `rules`: `(` is not a valid regex"),
        ("input:\n  a: strng", "2: `input`: `a`: unknown type `strng`; did you mean `string`?"),
        ("input:\n  a: {type: string, requird: true}", "2: `input`: `a`: unknown keyword `requird`"),
        ("run: {command: [a]}\ninput: {a: {minimum: x}}", "2: `input_schema`: not a valid JSON Schema"),
        ("run: {command: [a]}\ninput:\n  n: {type: number, default: '1.5'}", "3: `input_schema`: `n`: `default` has"),
        ("run: {command: [a]}\ninput:\n  n: {type: integer, enum: [1,000]}", "3: `input_schema`: `n`: `enum` has"),
        ("input:\n  n:\n    type:", "3: `input`: `n`: `type` has no value"),
        ("input: {a: string}\nexamples:\n- go [x](b)", "3: `examples`: unknown input field `b`"),
        ("permissions: {write: [out]}\neffect: read", "2: `effect`: a skill with `permissions.write`"),
        ("run:\n  command:\n  - a\n  - '{{ secrets.K }}'", "4: `run`: only `http` templates"),
        ("run:\n  http: {url: '{{ secrets.K }}'}", "2: `run`: the secret `K` must be listed"),
        ("run: {prompt: '{{ output.a }}'}", "1: `run`: unknown variable `output`"),
        ("reply: '{{ 1 + }}'", "1: `reply`: in `{{ 1 + }}`"),
        ("steps:\n- {id: a, skill: x}\n- {id: a, skill: x}", "3: `steps`: two steps have the id `a`"),
        ("steps:\n- {id: a}", "2: `steps`: step `a` must have either"),
        ("steps:\n- {id: a, skill: x, when: \"steps['b'].ok\"}", "2: `steps`: unknown step `b`"),
        (
            "input: {a: string}\nsteps:\n- id: a\n  skill: x\n  input: {v: '{{ input.b }}'}",
            "5: `steps`: unknown input field",
        ),
        (
            "steps:\n- {id: a, skill: x, after: b}\n- {id: b, skill: x, when: steps.a.ok}",
            "2: `steps`: steps wait for each other in a cycle: a -> b -> a",
        ),
    ];
    for (text, expected) in cases {
        let loaded = sidecar(text).load("");
        assert!(loaded.skills.is_empty() && errors(&loaded)[0].starts_with(expected), "{text}\n{:?}", errors(&loaded));
    }
}

#[test]
fn inline_keys_are_strict_only_for_a_skill_that_runs() {
    let foreign = "permissions: read-only\ntimeout: 30s\nrules: [be kind]\nsteps: [think, write]";
    assert_eq!(inline(foreign).skill("").contract, Default::default());
    assert!(errors(&inline("run: {command: [a]}\npermissions: read-only").load(""))[0].starts_with("5: `permissions`"));
    assert!(inline("run: {command: [a]}\nnote: one: two").skill("").is_executable());
    // A repair must not fold `effect` into the text above it.
    assert!(inline("note: one\n  effect: write\nrun: {command: [a]}").load("").skills.is_empty());
}

#[test]
fn step_ids_may_have_hyphens() {
    let folder = sidecar(
        "steps:\n- {id: look-up, skill: x}\n- {id: b, skill: x}\n- {id: c, skill: x}\n- id: d\n  skill: y\n  after: b
  when: steps['c'].ok\n  input: {n: '{{ steps.look-up.n }}', text: 'steps.look-up {{ range(1) | length }}'}",
    );
    let skill = folder.skill("");
    let step = &skill.contract.steps[3];
    assert_eq!(Vec::from_iter(step.depends_on()), ["b", "c", "look-up"]);
    let scope = Scope::default().with("steps", &json!({"look-up": {"n": 7}}));
    assert_eq!(step.input.as_ref().unwrap().value(&scope).unwrap(), json!({"n": 7, "text": "steps.look-up 1"}));
    assert_eq!(skill.line_of(&["steps", "3", "skill"]), Some((folder.path.join("skillway.yaml"), 6)));
}

#[test]
fn both_hosts_can_mark_a_skill_manual_only() {
    assert!(inline("disable-model-invocation: yes").skill("").manual_only);
    let folder = inline("disable-model-invocation: false");
    assert!(!folder.skill("").manual_only);
    folder.write("agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n");
    assert!(folder.skill("").manual_only);
}

#[test]
fn a_chain_of_operators_is_refused_before_it_overflows_the_stack() {
    let reply = |link: &str, length| sidecar(&format!("reply: x {{{{ input{} }}}}", link.repeat(length))).load("");
    for link in ["+1", ".a", "|abs", "()", "~'}}'", "+{}"] {
        assert_eq!(errors(&reply(link, 190)), [""; 0], "{link}");
        assert!(errors(&reply(link, 100_000))[0].contains("limit of 400"), "{link}");
    }
}

#[test]
fn a_duration_reads_back_the_same_from_a_journal() {
    let folder = Folder::with(&[("SKILL.md", "Text"), ("skillway.yaml", "timeout: 1.5155555\ncache: 1500us")]);
    let contract = folder.skill("").contract;
    assert_eq!(contract.timeout.unwrap().0, std::time::Duration::from_millis(1515));
}
