//! Seeded tests over generated requests.

use fastrand::Rng;
use serde_json::{Value, json};
use skillway_bind::{Binding, bind, bind_answer, question, supports};
use skillway_skill::Contract;
use skillway_skill::contract::Rule;

use crate::requests::notify;
use crate::{contract, now};

fn every_kind_of_field() -> Contract {
    let format = |format: &str| json!({"type": "string", "format": format});
    let list = |items: Value| json!({"type": "array", "items": items});
    let fields = json!({
        "start!": format("date"), "end": format("date"), "at": format("date-time"), "clock": format("time"),
        "wait": format("duration"), "expression": format("expression"), "file": format("path"), "url": format("uri"),
        "count!": {"type": "integer"}, "days": {"type": "number"}, "urgent": {"type": "boolean", "description": "是否加急"},
        "column": {"type": "string", "description": "列名，例如：价格"}, "content": {"type": "string"}, "city": {"type": "string"},
        "channel": {"enum": ["ops", "a", "", 7, null, "C++"]}, "tags": list(json!({"type": "string"})),
        "values": list(json!({"type": "number"})), "options": {"type": "object"}, "order_id": {"pattern": "("}, "": true,
    });
    let examples =
        ["tell [ops](channel) that [it is done](content)", "[a](channel)[b](column) of [3](count)", "[](city)"];
    let mut contract = contract(fields, &examples);
    contract.rules = vec![Rule::Regex("(?<broken".into()), Rule::Regex(r"^/(?<count>.)(?<tags>.*)".into())];
    contract
}

fn noise(rng: &mut Rng) -> String {
    const PIECES: &str = "tell|ops|that|of|the|from|to|in|at|on|not|no|and|or|a|one|twenty|hundred|point|half|past|may|\
        March|monday|next|last|today is|tomorrow|ago|days|years|min|pm|noon|t|z|e|x|k|column|tags|urgent|count|content|\
        Paris|St|sqrt|minus|0|1|7|12|30|2027|9999|99999999999999999999|1e999|2027-03-04|03/04/2027|10:30|a.csv|http://|\
        -|+|*|/|\\|.|,|:|=|%|$|@|#|_|!|(|)|[|]|{|}|'|\"|“|”|\n|\0|、|。|，|年|月|日|点|半|个|十|两|零|万|亿|的|为|是|列|到|后|不|下|周五|明晚|加急|\
        ５|İ|ß|é|\u{301}|😀|²";
    let pieces: Vec<_> = PIECES.split('|').collect();
    let mut text = String::new();
    for _ in 0..rng.usize(..12) {
        text += pieces[rng.usize(..pieces.len())];
        text.extend(rng.bool().then_some(' '));
        text.extend((rng.u8(..40) == 0).then(|| rng.char(..)));
    }
    text
}

#[test]
fn any_text_binds_only_values_that_cite_its_words() {
    let (contract, now) = (every_kind_of_field(), now());
    let fields: Vec<_> = contract.input_schema.iter().flat_map(|schema| schema.fields()).collect();
    let mut rng = Rng::with_seed(1);
    let mut bound = 0;
    for _ in 0..1000 {
        let text = noise(&mut rng);
        let field = fields[rng.usize(..fields.len())];
        let asked = [field.name.to_owned(), "column".to_owned()];
        let answer = bind_answer(&text, &contract, &Default::default(), &asked[..rng.usize(1..3)], &now);
        for binding in [bind(&text, &contract, &now), answer] {
            for (name, value) in &binding.input {
                let words = &binding.sources[name].words;
                assert!(!words.is_empty() && text.contains(words), "{text:?}: {name} cites {words:?}");
                let is_text = ["column", "content", "city", "file"].contains(&name.as_str());
                let is_cited = |value: &str| words.contains(value) || value == "价格";
                assert!(!is_text || value.as_str().is_some_and(is_cited), "{text:?}: {name} is {value}");
                assert!(!binding.asked().contains(name), "{text:?}: {name} is both bound and asked");
                bound += 1;
            }
            assert_eq!(question(&contract, &binding.missing, &binding.doubts, &text).is_empty(), binding.is_complete());
            assert_eq!(serde_json::from_value::<Binding>(json!(binding)).unwrap(), binding);
        }
        assert!(!supports(&text, &json!("absent"), field.schema, &now), "{text:?}");
    }
    assert!(bound > 200, "only {bound} values were bound");
}

#[test]
fn a_negated_value_is_not_bound() {
    let format = |format: &str| json!({"type": "string", "format": format});
    let fields = json!({
        "day!": format("date"), "file!": format("path"), "to!": format("email"), "seats!": {"type": "integer"},
        "channel!": {"enum": ["ops", "sales"]}, "title!": {"type": "string"},
    });
    let contract = contract(fields, &[]);
    let negators = [
        "not",
        "but not",
        "never",
        "don't use",
        "do not go with",
        "anything but",
        "except",
        "without",
        "rather than",
        "instead of",
        "不要",
        "不是",
        "别用",
        "除了",
    ];
    let mut rng = Rng::with_seed(2);
    for _ in 0..500 {
        let number = rng.u8(2..29);
        let values = [
            format!("2027-03-{number:02}"),
            format!("data/{number}.csv"),
            format!("u{number}@example.org"),
            format!("{number} seats"),
            "sales".to_owned(),
            format!("\"Part {number}\""),
        ];
        let value = rng.choice(&values).unwrap();
        let lead = rng.choice(["", "Book it, ", "please ", "好的，"]).unwrap();
        let tail = rng.choice(["", ".", ", thanks", "。"]).unwrap();
        assert!(!bind(&format!("{lead}{value}{tail}"), &contract, &now()).input.is_empty(), "{lead}{value}{tail}");
        let request = format!("{lead}{} {value}{tail}", rng.choice(negators).unwrap());
        assert_eq!(json!(bind(&request, &contract, &now()).input), json!({}), "{request}");
    }
}

#[test]
fn a_pasted_page_is_taken_whole_and_lends_no_stray_values() {
    let page = "On 2027-03-04 sales rose by 3%, said \"Ann\" (see a.csv). ".repeat(2000);
    let page = page.trim_end_matches(['.', ' ']);
    let binding = bind(&format!("tell ops that {page}"), &notify(), &now());
    assert!(binding.input["channel"] == "ops" && binding.input["content"] == page);
    assert_eq!(json!(bind(&page[..5000], &notify(), &now()).input), json!({}));
}
