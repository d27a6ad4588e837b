//! Answers that point at what a question offered, or decline it.

use serde_json::{Value, json};

use crate::harness::{User, outcome, trace_id};

fn booker() -> User {
    let user = User::new();
    let contract = "run: {command: [cat]}
input:
  day: {type: string, format: date, required: true}
  limit: {type: integer, maximum: 100, default: 10}
  pay: {type: string, enum: [cash, card, none]}";
    user.skill("book", "Books.", contract);
    user
}

#[track_caller]
fn converse(user: &User, request: &str, answers: &[&str]) -> Value {
    answers.iter().fold(user.json(&["ask", request]), |asked, answer| {
        assert_eq!(outcome(&asked), "needs_input", "{request}: {asked}");
        user.json(&["resume", trace_id(&asked), answer])
    })
}

#[test]
fn an_answer_picks_an_offered_reading() {
    let user = booker();
    let question = user.json(&["ask", "/book 03/04/2031"])["question"].to_string();
    assert!(question.contains("2031-03-04 or 2031-04-03"), "{question}");
    for (answers, day) in [
        (&["the second one"][..], "2031-04-03"),
        (&["1"], "2031-03-04"),
        (&["in April, please"], "2031-04-03"),
        (&["第一个"], "2031-03-04"),
        (&["后者吧"], "2031-04-03"),
        (&["四月"], "2031-04-03"),
        (&["hmm", "not the first", "the last"], "2031-04-03"),
    ] {
        assert_eq!(converse(&user, "/book 03/04/2031", answers)["data"]["day"], day, "{answers:?}");
    }
}

#[test]
fn a_year_settles_a_date_that_had_none() {
    let user = booker();
    let day = jiff::ZonedDateTime::now().date().first_of_month() + jiff::Span::new().months(5);
    for (request, answer) in
        [(day.strftime("/book %B 1"), day.strftime("%Y")), (day.strftime("/book %-m月1日"), day.strftime("%Y年"))]
    {
        assert_eq!(converse(&user, &request.to_string(), &[&answer.to_string()])["data"]["day"], day.to_string());
    }
}

#[test]
fn only_an_optional_field_can_be_declined() {
    let user = booker();
    for answer in ["never mind", "use the default", "no", "不用了", "跳过"] {
        assert_eq!(converse(&user, "/book 2031-03-04 limit 500", &[answer])["data"]["limit"], 10, "{answer}");
    }
    assert_eq!(converse(&user, "/book", &["skip"])["missing"], json!(["day"]));
    assert_eq!(converse(&user, "/book 2031-03-04 cash or card", &["none"])["data"]["pay"], "none");
    let both = converse(&user, "/book 03/04/2031 limit 500", &["the first, skip"]);
    assert_eq!(both["data"], json!({"day": "2031-03-04", "limit": 10}));
}

#[test]
fn a_sentence_chooses_among_skills() {
    let user = User::new();
    for name in ["merge-a", "merge-b"] {
        user.skill(name, "Merge PDF files into one.", "");
    }
    let first = user.json(&["ask", "merge the pdf files"])["candidates"][0]["name"].clone();
    for (answer, skill) in [
        ("use merge-b", json!("merge-b")),
        ("not merge-a, Merge-B please", json!("merge-b")),
        ("请用merge-a吧", json!("merge-a")),
        ("the first", first.clone()),
        ("就用第一个", first),
        ("merge-a or merge-b", Value::Null),
        ("not merge-a", Value::Null),
        ("不要第一个", Value::Null),
    ] {
        assert_eq!(converse(&user, "merge the pdf files", &[answer])["skill"], skill, "{answer}");
    }
}
