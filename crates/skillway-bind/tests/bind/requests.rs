//! Whole requests against small contracts.

use serde_json::json;
use skillway_bind::{How, bind};
use skillway_skill::Contract;
use skillway_skill::contract::Rule;

use crate::{check, contract, now};

pub fn date_range() -> Contract {
    let date = json!({"type": "string", "format": "date"});
    contract(json!({"start!": date, "end!": date}), &[])
}

pub fn notify() -> Contract {
    let fields = json!({
        "channel!": {"type": "string", "enum": ["ops", "sales"]},
        "content!": {"type": "string"},
        "sender!": {"type": "string", "from": "context.user"},
    });
    contract(fields, &["tell [ops](channel) that [the deploy is done](content)"])
}

#[test]
fn two_dates_fill_a_start_and_an_end() {
    let range = json!({"start": "2027-01-02", "end": "2027-03-15"});
    let requests = [
        "How many days are there from 2027-01-02 to 2027-03-15?",
        "2027年1月2日到2027年3月15日有多少天？",
        "days between Jan 2 and March 15, 2027",
        "days until 15 March 2027 from the 2nd of January 2027",
        "2027/1/2 2027/3/15",
        "二〇二七年一月二日至三月十五日",
    ];
    check(&date_range(), &requests.map(|request| (request, range.clone())));
    check(&date_range(), &[("from 2027-01-02 to 2027-03-15, sorry, 2027-03-16", json!({"start": "2027-01-02"}))]);
}

#[test]
fn arithmetic_is_read_whole_or_not_at_all() {
    let calculator = contract(json!({"expression!": {"type": "string", "format": "expression"}}), &[]);
    let cases = [
        ("What is 12 * (3 + 4)?", "12 * (3 + 4)"),
        ("计算 12*(3+4)", "12*(3+4)"),
        ("计算１２×（３＋４）等于多少", "12*(3+4)"),
        ("what is twenty-one times 3 plus 1,000", "21 * 3 + 1000"),
        ("三加五乘以二", "3+5*2"),
        ("15% of 80", "(15 / 100) * 80"),
        ("sqrt(16) + 2^3", "sqrt(16) + 2^3"),
        ("what's 10-3", "10-3"),
        ("subtract 3 from 10", "10 - 3"),
        ("200的15%是多少", "200*15/100"),
    ];
    check(&calculator, &cases.map(|(request, expression)| (request, json!({"expression": expression}))));
    let partial = [
        "12 * (3 + 4",
        "2 + 3, then double it",
        "half of 4 + 6",
        "2(3 + 4)",
        "80 + 15%",
        "y + 2 * 3",
        "1/3 of 90",
        "1,5 + 2",
        "[1+2]*3",
        "0x10 + 1",
        "100 / 8 rounded down",
        "sum of 1 and 2 and 3",
    ];
    check(&calculator, &partial.map(|request| (request, json!({}))));
}

#[test]
fn paths_columns_and_periods() {
    let path = json!({"type": "string", "format": "path"});
    check(
        &contract(json!({"file!": path, "column!": {"type": "string"}}), &[]),
        &[
            (
                "find outliers in the price column of data/sales.csv",
                json!({"file": "data/sales.csv", "column": "price"}),
            ),
            (
                "outliers in column unit_price of \"my data.csv\".",
                json!({"file": "my data.csv", "column": "unit_price"}),
            ),
            ("找出data/销售.csv的价格列的异常值", json!({"file": "data/销售.csv", "column": "价格"})),
            ("the unit price column of a.csv", json!({"file": "a.csv", "column": "unit price"})),
            ("the price and cost columns of a.csv", json!({"file": "a.csv"})),
            ("the price column of sales(1).csv", json!({"column": "price"})),
            ("find outliers in sales.csv", json!({"file": "sales.csv"})),
        ],
    );
    check(
        &contract(json!({"repo": path, "days": {"type": "integer", "default": 30}}), &[]),
        &[
            ("commits of the last 7 days in ./repo", json!({"repo": "./repo", "days": 7})),
            ("commits of the past two weeks", json!({"days": 14})),
            ("分析./repo最近三天的提交", json!({"repo": "./repo", "days": 3})),
            ("recent commits", json!({})),
            ("what changed in this repo recently", json!({})),
        ],
    );
}

#[test]
fn a_marked_example_teaches_where_free_text_stands() {
    check(
        &notify(),
        &[
            ("tell ops that the deploy is done", json!({"channel": "ops", "content": "the deploy is done"})),
            ("Please tell sales that ops is not ready", json!({"channel": "sales", "content": "ops is not ready"})),
            ("don't tell ops that the deploy is done", json!({})),
            ("tell ops", json!({"channel": "ops"})),
        ],
    );
    assert_eq!(bind("tell ops", &notify(), &now()).missing, ["content"]);
}

#[test]
fn a_rule_comes_first_and_its_groups_take_the_fields_types() {
    let mut contract = contract(json!({"count!": {"type": "integer"}, "note": {"type": "string"}}), &[]);
    contract.rules = vec![Rule::Regex(r"^/take x(?<count>\d+) (?<note>.+)".into())];
    let binding = bind("/take x12 count is 5", &contract, &now());
    assert_eq!(json!(binding.input), json!({"count": 12, "note": "count is 5"}));
    assert_eq!(binding.sources["count"].how, How::Rule);
}

#[test]
fn words_in_passing_are_not_values() {
    let fields = json!({"column!": {"type": "string"}, "decimal": {"enum": ["point", "comma"]}});
    let contract = contract(fields, &["find outliers in the [price](column) column"]);
    let requests = ["find outliers in the first column", "check this column again", "point out the odd points"];
    check(&contract, &requests.map(|request| (request, json!({}))));
}

#[test]
fn a_value_of_the_wrong_kind_is_left_out() {
    let text = |description: &str| json!({"type": "string", "description": description});
    let mail = contract(json!({"to_address!": text("The email address of the recipient.")}), &[]);
    check(&mail, &[("write to Ann at ann@example.org", json!({"to_address": "ann@example.org"}))]);
    let site = contract(json!({"site_id!": text("")}), &[]);
    check(&site, &[("rename site 'Blog'", json!({})), ("site id 'blog'", json!({"site_id": "blog"}))]);
    let trip = contract(json!({"from_city!": text("")}), &[]);
    check(&trip, &[("I have a meeting in Lyon", json!({})), ("a bus from Lyon", json!({"from_city": "Lyon"}))]);
    let town = contract(json!({"location!": text("The city, such as 'Nice, FR'.")}), &[]);
    check(
        &town,
        &[
            ("at Odeon Cinema Lyon, FR", json!({})),
            ("in Salt Lake City, UT", json!({"location": "Salt Lake City, UT"})),
        ],
    );
    let renamed = contract(json!({"name!": text("The new name for the site.")}), &[]);
    check(&renamed, &[("rename site 'a1' to 'b2'", json!({"name": "b2"}))]);
    let level = contract(json!({"level": text("房间的湿度水平，如'low', 'high'。")}), &[]);
    check(&level, &[("房间的湿度是中等", json!({}))]);
    let day = contract(json!({"date!": {"type": "string", "format": "date"}}), &[]);
    check(&day, &[("date: tomorrow 2027-05-01", json!({})), ("tomorrow 2027-01-07", json!({"date": "2027-01-07"}))]);
    let team = contract(json!({"members!": {"type": "array", "items": {"type": "string"}}}), &[]);
    check(&team, &[("members: Tom, Ann, 和 Bo", json!({"members": ["Tom", "Ann", "Bo"]}))]);
}
