//! Seeded tests over generated requests.

use fastrand::Rng;
use serde_json::json;
use skillway_bind::bind;

use crate::invariants::{check_binding, every_kind_of_field};
use crate::requests::notify;
use crate::{contract, now};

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
    let (contract, mut rng) = (every_kind_of_field(), Rng::with_seed(1));
    let bound: usize = (0..1000).map(|_| check_binding(&noise(&mut rng), &contract, rng.usize(..40))).sum();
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
