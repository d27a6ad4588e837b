//! Each kind of value, in the ways that people write it. Today is Wednesday, 6 January 2027.

use serde_json::{Value, json};
use skillway_bind::{Reason, bind};

use crate::{check, contract, now};

/// One required field. Null stands for "not bound".
#[track_caller]
fn reads(name: &str, schema: Value, cases: &[(&str, Value)]) {
    let input = |value: &Value| if value.is_null() { json!({}) } else { json!({name: value}) };
    let cases: Vec<_> = cases.iter().map(|(request, value)| (*request, input(value))).collect();
    check(&contract(json!({format!("{name}!"): schema}), &[]), &cases);
}

fn format(format: &str) -> Value {
    json!({"type": "string", "format": format})
}

#[test]
fn dates() {
    reads(
        "day",
        format("date"),
        &[
            ("due 2027.3.5.", json!("2027-03-05")),
            ("on 25/12/2027", json!("2027-12-25")),
            ("on 12/25/27", json!("2027-12-25")),
            ("on 04/04/2027", json!("2027-04-04")),
            ("by 5-Mar-2027", json!("2027-03-05")),
            ("Friday, March 5th, 2027", json!("2027-03-05")),
            ("the twenty-first of January", json!("2027-01-21")),
            ("2027 March 5th", json!("2027-03-05")),
            ("on March 5", Value::Null),
            ("since Dec 20", json!("2026-12-20")),
            ("tomorrow", json!("2027-01-07")),
            ("the day after tomorrow", json!("2027-01-08")),
            ("3 days ago", json!("2027-01-03")),
            ("in two weeks", json!("2027-01-20")),
            ("a week from tomorrow", json!("2027-01-14")),
            ("on Friday", json!("2027-01-08")),
            ("last Friday", json!("2027-01-01")),
            ("next Monday", json!("2027-01-11")),
            ("Friday next week", json!("2027-01-15")),
            ("tomorrow. Today is 2023-10-01", json!("2023-10-02")),
            ("10 days after 2027-03-01", json!("2027-03-11")),
            ("下周五", json!("2027-01-15")),
            ("三天后", json!("2027-01-09")),
            ("明年3月5号", json!("2028-03-05")),
            ("大后天", json!("2027-01-09")),
            ("２０２７年３月５日", json!("2027-03-05")),
            ("下个月5号", json!("2027-02-05")),
            ("not tomorrow but Friday", json!("2027-01-08")),
            ("03/04/2027", Value::Null),
            ("next Friday", Value::Null),
            ("2027-02-30", Value::Null),
            ("on Dec 20", Value::Null),
            ("Monday or Tuesday", Value::Null),
            ("every Monday", Value::Null),
            ("open report-2027-03-05.csv", Value::Null),
            ("the first Monday of March", Value::Null),
            ("the last Friday of the month", Value::Null),
            ("the day before 2027-03-05", json!("2027-03-04")),
            ("the Friday after next", Value::Null),
            ("3 business days after tomorrow", Value::Null),
            ("农历1月15日", Value::Null),
        ],
    );
}

#[test]
fn today_is_the_callers() {
    let contract = contract(json!({"day": format("date")}), &[]);
    let west = now().with_time_zone(jiff::tz::TimeZone::fixed(jiff::tz::offset(-8)));
    assert_eq!(bind("today", &contract, &west).input["day"], "2027-01-05");
}

#[test]
fn times() {
    reads(
        "at",
        json!({"type": "string", "description": "The time, as HH:MM."}),
        &[
            ("at 11PM", json!("23:00")),
            ("at 12 a.m.", json!("00:00")),
            ("at 07:30", json!("07:30")),
            ("half past six in the evening", json!("18:30")),
            ("at noon", json!("12:00")),
            ("下午三点半", json!("15:30")),
            ("晚上8点15分", json!("20:15")),
            ("in 20 minutes", json!("09:20")),
            ("at 7:30", Value::Null),
            ("快一点", Value::Null),
            ("at 25:00", Value::Null),
            ("ten to 5 pm", Value::Null),
            ("quarter to 5 pm", Value::Null),
        ],
    );
    reads(
        "at",
        format("date-time"),
        &[
            ("tomorrow at 3pm", json!("2027-01-07T15:00:00+08:00")),
            ("明晚8点", json!("2027-01-07T20:00:00+08:00")),
            ("2027-03-05T10:00:00Z", json!("2027-03-05T10:00:00Z")),
            ("2027-03-05 10:00:00-05:00", json!("2027-03-05T10:00:00-05:00")),
            ("9am on Friday", json!("2027-01-08T09:00:00+08:00")),
            ("两小时后", json!("2027-01-06T11:00:00+08:00")),
            ("tomorrow morning at 9:30", json!("2027-01-07T09:30:00+08:00")),
            ("tomorrow at 3pm EST", Value::Null),
            ("tomorrow", Value::Null),
        ],
    );
}

#[test]
fn durations() {
    reads(
        "wait",
        format("duration"),
        &[
            ("for an hour and a half", json!("PT90M")),
            ("wait 1h 30min", json!("PT90M")),
            ("两个半小时", json!("PT150M")),
            ("3 days", json!("P3D")),
            ("1h30m", json!("PT90M")),
        ],
    );
    reads(
        "timeout",
        json!({"type": "integer", "description": "How long to wait, in seconds."}),
        &[
            ("wait 2 minutes", json!(120)),
            ("timeout=45", json!(45)),
            ("give it 30s", json!(30)),
            ("半小时", json!(1800)),
            ("2 months", Value::Null),
            ("wait 2-3 minutes", Value::Null),
            ("wait 2 or 3 minutes", Value::Null),
        ],
    );
}

#[test]
fn numbers() {
    reads(
        "amount",
        json!({"type": "number"}),
        &[
            ("send $1,250.50", json!(1250.5)),
            ("amount -3", json!(-3)),
            ("two hundred and five dollars", json!(205)),
            ("1.5 million", json!(1_500_000)),
            ("5k", json!(5000)),
            ("转账三千五百元", json!(3500)),
            ("两万五", json!(25000)),
            ("3.5万", json!(35000)),
            ("send ５０", json!(50)),
            ("amount: .5", json!(0.5)),
            ("a hundred and fifty dollars", json!(150)),
            ("minus 5", json!(-5)),
            ("-$20", json!(-20)),
            ("send 5 or 6", Value::Null),
            ("not 5", Value::Null),
            ("which one?", Value::Null),
            ("order AB-12", Value::Null),
            ("send 1,5", Value::Null),
            ("send $1,5", Value::Null),
            ("send $1 000", Value::Null),
            ("version 1.2.3", Value::Null),
            ("amount 1/2", Value::Null),
        ],
    );
    reads("rate", json!({"type": "number", "maximum": 1}), &[("a rate of 7%", json!(0.07)), ("百分之五", json!(0.05))]);
    reads(
        "weight",
        json!({"type": "number", "description": "In kg."}),
        &[("weight 70kg", json!(70)), ("weight 150 lbs", Value::Null)],
    );
    let int = json!({"type": "integer"});
    check(
        &contract(json!({"width!": int, "height!": int}), &[]),
        &[
            ("height 4 width 3", json!({"width": 3, "height": 4})),
            ("width=3, height=4", json!({"width": 3, "height": 4})),
            ("a height of 4 and a width of 3", json!({"width": 3, "height": 4})),
            ("3 and 4", json!({})),
        ],
    );
    check(
        &contract(json!({"adults": int, "rooms": int}), &[]),
        &[
            ("2 rooms for three adults", json!({"adults": 3, "rooms": 2})),
            ("3 adults 2 rooms", json!({"adults": 3, "rooms": 2})),
        ],
    );
    check(
        &contract(json!({"min_price": int, "max_price": int}), &[]),
        &[
            ("between $10 and $20", json!({"min_price": 10, "max_price": 20})),
            ("under $20", json!({"max_price": 20})),
            ("no more than $20", json!({"max_price": 20})),
        ],
    );
    check(
        &contract(json!({"a!": int, "b!": int}), &[]),
        &[
            ("add 3 and 4", json!({"a": 3, "b": 4})),
            ("b=1 a=2", json!({"a": 2, "b": 1})),
            ("subtract 3 from 4", json!({})),
        ],
    );
}

#[test]
fn options_and_flags() {
    reads(
        "method",
        json!({"enum": ["credit_card", "card", "cash", "all", "C++", "C"]}),
        &[
            ("pay by Credit Card", json!("credit_card")),
            ("cash, not card", json!("cash")),
            ("cash instead of a card", json!("cash")),
            ("不要card，用cash", json!("cash")),
            ("in C++", json!("C++")),
            ("method: all", json!("all")),
            ("that is all", Value::Null),
            ("cash or card", Value::Null),
            ("anything but cash", Value::Null),
            ("open data/cash.csv", Value::Null),
            ("I can't pay in cash", Value::Null),
            ("cash is not an option", Value::Null),
            ("cash除外", Value::Null),
        ],
    );
    let unit = json!({"enum": ["celsius", "kelvin"]});
    check(
        &contract(json!({"from_unit!": unit, "to_unit!": unit}), &[]),
        &[
            ("celsius to kelvin", json!({"from_unit": "celsius", "to_unit": "kelvin"})),
            ("to celsius from kelvin", json!({"from_unit": "kelvin", "to_unit": "celsius"})),
            ("how many kelvin is 20 celsius", json!({})),
        ],
    );
    reads(
        "include_drafts",
        json!({"type": "boolean"}),
        &[
            ("with drafts", json!(true)),
            ("without drafts", json!(false)),
            ("don't include drafts", json!(false)),
            ("include_drafts=false", json!(false)),
            ("drafts: no", json!(false)),
            ("list the posts", Value::Null),
            ("leave out the drafts", json!(false)),
            ("drafts are not needed", json!(false)),
        ],
    );
    reads(
        "force",
        json!({"type": "boolean"}),
        &[
            ("push with force", json!(true)),
            ("never force it", json!(false)),
            ("push the force-fix branch", Value::Null),
            ("send \"may the force be with you\"", Value::Null),
        ],
    );
    reads(
        "encrypt",
        json!({"type": "boolean", "description": "是否加密"}),
        &[("加密发送", json!(true)), ("不要加密", json!(false))],
    );
}

#[test]
fn things_taken_as_typed() {
    reads(
        "page",
        format("uri"),
        &[
            ("read (https://example.com/a_(b)?x=1&y=2).", json!("https://example.com/a_(b)?x=1&y=2")),
            ("打开https://example.com/a，谢谢", json!("https://example.com/a")),
            ("see example.com/docs", json!("https://example.com/docs")),
        ],
    );
    reads(
        "to",
        format("email"),
        &[("mail a.b+c@example.org.", json!("a.b+c@example.org")), ("发给ann@example.org吧", json!("ann@example.org"))],
    );
    reads("host", format("ipv4"), &[("ping 192.0.2.1", json!("192.0.2.1"))]);
    reads(
        "file",
        format("path"),
        &[
            ("open ../a/b.txt, please", json!("../a/b.txt")),
            (r"open C:\data\a.csv", json!(r"C:\data\a.csv")),
            ("open ~/notes", json!("~/notes")),
            ("open .env", json!(".env")),
            ("分析 销售.csv", json!("销售.csv")),
            ("open 'my notes'", json!("my notes")),
            ("open 2027-03-05.log", json!("2027-03-05.log")),
            ("look in .", json!(".")),
            ("read and/or write", Value::Null),
            ("a.csv or b.csv", Value::Null),
            ("delete logs/*.txt", Value::Null),
            (r"open my\ notes.txt", Value::Null),
        ],
    );
    reads(
        "title",
        json!({"type": "string"}),
        &[
            ("I'd like 'Don't Stop' now", json!("Don't Stop")),
            ("播放《稻香》", json!("稻香")),
            ("title: quiet night", json!("quiet night")),
            ("play something", Value::Null),
            ("title: Gone with the Wind", json!("Gone with the Wind")),
            ("the title is wrong", Value::Null),
        ],
    );
    reads(
        "order_id",
        json!({"type": "string"}),
        &[
            ("where is order AB-1234?", json!("AB-1234")),
            ("order 007", json!("007")),
            ("order 123456789012345678901234", json!("123456789012345678901234")),
        ],
    );
}

#[test]
fn lists() {
    let list = |items: Value| json!({"type": "array", "items": items});
    reads(
        "values",
        list(json!({"type": "number"})),
        &[
            ("mean of 1, 2.5 and 3", json!([1, 2.5, 3])),
            ("sum [1,200]", json!([1, 200])),
            ("4、3、5", json!([4, 3, 5])),
            ("mean of 1 2 3", json!([1, 2, 3])),
            ("mean of 1,2,3", json!([1, 2, 3])),
            ("values 1, 2, x, 4", Value::Null),
        ],
    );
    reads(
        "tags",
        list(json!({"type": "string"})),
        &[
            ("tags: red, dark green and blue", json!(["red", "dark green", "blue"])),
            ("add tags 'a b' and 'c'", json!(["a b", "c"])),
        ],
    );
    reads("days", list(json!({"enum": ["mon", "tue", "wed"]})), &[("mon and wed but not tue", json!(["mon", "wed"]))]);
    reads(
        "to",
        list(format("email")),
        &[("mail a@example.org, b@example.org", json!(["a@example.org", "b@example.org"]))],
    );
    reads("dates", list(format("date")), &[("on 2027-03-01 and 03/04/2027", Value::Null)]);
}

#[test]
fn an_optional_field_that_was_spoken_of_is_not_left_to_its_default() {
    let fields = json!({
        "day": format("date"),
        "limit": {"type": "integer", "maximum": 100, "default": 10},
        "unit": {"enum": ["celsius", "kelvin"], "default": "celsius"},
        "hours": {"type": "integer", "default": 1},
    });
    let contract = contract(fields, &[]);
    for (request, field, reason) in [
        ("on 03/04/2027", "day", Reason::SeveralReadings),
        ("on 2027-02-30", "day", Reason::NotAllowed),
        ("some time next month", "day", Reason::NotAllowed),
        ("for 90 minutes", "hours", Reason::NotAllowed),
        ("limit 500", "limit", Reason::NotAllowed),
        ("celsius or kelvin", "unit", Reason::SeveralValues),
        ("not in celsius", "unit", Reason::Negated),
    ] {
        let binding = bind(request, &contract, &now());
        assert_eq!(binding.asked(), [field], "{request}");
        assert_eq!(binding.doubts[field].reason, reason, "{request}");
    }
    assert!(bind("the weather, please", &contract, &now()).is_complete());
}
