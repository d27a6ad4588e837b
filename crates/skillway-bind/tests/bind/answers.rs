//! Questions, the replies to them, and checks of values that a model read.

use serde_json::{Value, json};
use skillway_bind::{Binding, bind, bind_answer, question, supports};
use skillway_skill::Contract;

use crate::requests::{date_range, notify};
use crate::{contract, now};

fn ask(request: &str, contract: &Contract) -> String {
    let binding = bind(request, contract, &now());
    question(contract, &binding.missing, &binding.doubts, request)
}

fn converse(contract: &Contract, request: &str, answer: &str) -> Binding {
    let first = bind(request, contract, &now());
    bind_answer(answer, contract, &first.input, &first.asked(), &now())
}

#[test]
fn a_question_offers_the_choices_in_the_requests_language() {
    assert_eq!(
        ask("from 03/04/2027 to 2027-05-01", &date_range()),
        "What should I use for start (2027-03-04 or 2027-04-03)?"
    );
    assert_eq!(ask("从03/04/2027到2027-05-01有几天", &date_range()), "请问 start 是 2027-03-04 还是 2027-04-03？");
    assert_eq!(ask("send a note", &notify()), "What should I use for channel (ops or sales) and for content?");
    let described = contract(json!({"city!": {"type": "string", "description": "城市名称，例如：'成都'"}}), &[]);
    assert_eq!(ask("天气怎么样", &described), "请问城市名称是什么？");
}

#[test]
fn a_question_never_repeats_a_sensitive_value() {
    let contract = contract(json!({"pin!": {"type": "integer", "maximum": 9999, "sensitive": true}}), &[]);
    assert_eq!(ask("my pin is 123456", &contract), "What should I use for pin (at most 9999)?");
}

#[test]
fn an_answer_fills_what_was_asked_and_keeps_the_rest() {
    let range = json!({"start": "2027-03-04", "end": "2027-05-01"});
    let text = json!({"type": "string"});
    let column = contract(json!({"file!": {"type": "string", "format": "path"}, "column!": text}), &[]);
    let flag = contract(json!({"urgent!": {"type": "boolean"}}), &[]);
    for (contract, request, answer, input) in [
        (date_range(), "from 03/04/2027 to 2027-05-01", "March 4", range.clone()),
        (date_range(), "how many days?", "2027-03-04, 2027-05-01", range.clone()),
        (date_range(), "until 2027-05-01", "三月四日", range),
        (
            notify(),
            "tell ops",
            "no, sales is not ready!",
            json!({"channel": "ops", "content": "no, sales is not ready!"}),
        ),
        (notify(), "send a note", "ops, hello", json!({"channel": "ops", "content": "hello"})),
        (notify(), "tell legal that sales is down", "Ops.", json!({"channel": "ops", "content": "sales is down"})),
        (column.clone(), "check a.csv", "unit price\n", json!({"file": "a.csv", "column": "unit price"})),
        (column.clone(), "check a.csv", "the price column", json!({"file": "a.csv", "column": "price"})),
        (column, "check it", "price, a.csv", json!({"file": "a.csv", "column": "price"})),
        (flag.clone(), "send it", "No", json!({"urgent": false})),
        (flag, "send it", "是的", json!({"urgent": true})),
    ] {
        let binding = converse(&contract, request, answer);
        assert_eq!((json!(binding.input), binding.asked()), (input, vec![]), "{request} / {answer}");
    }
}

#[test]
fn an_answer_that_settles_nothing_is_asked_again() {
    let optional = contract(json!({"day": {"type": "string", "format": "date"}}), &[]);
    let column = contract(json!({"column!": {"type": "string"}}), &[]);
    let flag = contract(json!({"urgent!": {"type": "boolean"}}), &[]);
    for (contract, request, answer, field) in [
        (date_range(), "until 2027-05-01", "03/04/2027", "start"),
        (date_range(), "until 2027-05-01", "banana", "start"),
        (optional, "on 03/04/2027", "", "day"),
        (column.clone(), "check it", "I don't know", "column"),
        (column, "check it", "not price", "column"),
        (flag, "send it", "no idea", "urgent"),
    ] {
        assert_eq!(converse(&contract, request, answer).asked(), [field], "{request} / {answer}");
    }
}

#[test]
fn words_support_only_the_value_that_they_mean() {
    let of = |name: &str| json!({"type": name});
    let date = json!({"type": "string", "format": "date"});
    let options = json!({"enum": ["credit_card", "cash"]});
    let list = json!({"type": "array", "items": of("integer")});
    let object = json!({"type": "object", "properties": {"count": of("integer")}});
    let cases: [(&str, Value, Value, Value); 11] = [
        ("tomorrow", date.clone(), json!("2027-01-07"), json!("2027-01-08")),
        ("2027-04-03, not 03/04/2027", date, json!("2027-04-03"), json!("2027-03-04")),
        ("twenty-one guests", of("integer"), json!(21), json!(20)),
        ("三百元", of("number"), json!(300.0), json!(3)),
        ("in New York", of("string"), json!("new york"), json!("New York, NY")),
        ("order AB-123", of("string"), json!("AB-123"), json!("123")),
        ("credit card rather than cash", options, json!("credit_card"), json!("cash")),
        ("without drafts", of("boolean"), json!(false), json!(true)),
        ("turn on the alerts in my inbox", of("boolean"), json!(true), json!(false)),
        ("1, 2 and 3", list, json!([1, 2, 3]), json!([1, 4])),
        ("two apples", object, json!({"count": 2}), json!({"count": 3})),
    ];
    for (quote, schema, meant, other) in cases {
        assert!(supports(quote, &meant, &schema, &now()), "{quote} means {meant}");
        assert!(!supports(quote, &other, &schema, &now()), "{quote} does not mean {other}");
    }
}

#[test]
fn whatever_a_model_or_a_person_says_only_the_requests_words_are_bound() {
    const WORDS: [&str; 16] =
        ["soup", " ", " ", "not ", "or ", "15", "5", ".", ",", "'", "03/04/2027", "不要", "第二个", "İ", "-", "skip"];
    let fields = json!({"dish!": {"type": "string"}, "size": {"type": "integer"}});
    let (contract, now) = (contract(fields, &[]), now());
    let mut random = fastrand::Rng::with_seed(7);
    let mut words = |most| (0..random.usize(..most)).map(|_| WORDS[random.usize(..WORDS.len())]).collect::<String>();
    let mut bound = 0;
    for _ in 0..1500 {
        let (request, quote, none) = (words(10), words(3), Default::default());
        let said = json!({"dish": {"quote": quote, "value": quote.trim()}});
        let extraction = skillway_bind::Extraction::new(&request, &contract, &none, &now).unwrap();
        if let Some(source) = extraction.review(&said, |_| Ok(())).binding.sources.get("dish") {
            assert!(request.contains(&source.words) && !quote.trim().is_empty(), "{quote:?} in {request:?}");
            bound += 1;
        }
        assert!(skillway_bind::choose(&request, &["soup", ""], &now).is_none_or(|chosen| chosen < 2));
        let asked = ["dish".to_owned(), "size".to_owned()];
        let reply =
            skillway_bind::bind_reply(&request, &contract, &Default::default(), (&asked, &Default::default()), &now);
        assert!(reply.input.contains_key("dish") || reply.asked().contains(&asked[0]), "{request:?}");
    }
    assert!(bound > 20, "{bound}");
}
