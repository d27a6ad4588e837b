//! What makes a contract easy to call, and safe to change.

use serde_json::Value;

use super::{Finding, Review, Rule, listed, tokens};
use crate::text::decode;
use crate::{Field, Schema};

const MOST_PARAMETERS: usize = 5;
/// The specification's advice.
const BODY_TOKENS: usize = 5_000;
const FIRST_VERSIONS: [&str; 7] = ["0.0.0", "0.0.1", "0.1", "0.1.0", "1", "1.0", "1.0.0"];

pub fn check(review: &mut Review) {
    let skill = review.skill;
    let all = skill.contract.input_schema.iter().flat_map(Schema::fields);
    let fields: Vec<Field> = all.filter(|field| field.context_key().is_none()).collect();
    if fields.len() > MOST_PARAMETERS {
        let message =
            format!("a caller has {} parameters to think about, and {MOST_PARAMETERS} is plenty", fields.len());
        review.report(Rule::TooManyParameters, &["input_schema"], message);
    }
    let is_bare = |field: &&Field| field.description().is_none_or(|text| text.trim().is_empty());
    let bare: Vec<&str> = fields.iter().filter(is_bare).map(|field| field.name).collect();
    if let Some(first) = bare.first() {
        review.report(Rule::FieldDescription, &["input_schema", first], format!("nothing describes {}", listed(&bare)));
    }
    for field in fields.iter().filter(|field| is_date(field) && !shows_its_form(field)) {
        let message = format!("`{}` looks like a date or time, but has no format or example", field.name);
        review.report(Rule::DateFormat, &["input_schema", field.name], message);
    }
    let size = tokens(&skill.body);
    if size > BODY_TOKENS && !skill.is_executable() {
        review.report(
            Rule::BodyTooLong,
            &[],
            format!("the body has about {size} tokens, over the budget of {BODY_TOKENS}"),
        );
    }
    tests(review);
    changelog(review);
}

fn is_date(field: &Field) -> bool {
    let name = field.name.to_lowercase();
    let endings = ["date", "time", "datetime", "timestamp", "deadline", "birthday", "at"];
    let ends_in = |word: &&str| {
        let Some(before) = name.strip_suffix(word) else { return false };
        let starts_a_word = field.name.get(before.len()..).is_some_and(|rest| rest.starts_with(char::is_uppercase));
        before.is_empty() || before.ends_with(['_', '-']) || starts_a_word
    };
    field.schema["type"] == "string"
        && (endings.iter().any(ends_in) || name.starts_with("date_") || name.contains("日期"))
}

fn shows_its_form(field: &Field) -> bool {
    let shows = |text: &str| {
        text.contains(|c: char| c.is_ascii_digit()) || ["YY", "yy", "HH"].iter().any(|form| text.contains(form))
    };
    ["format", "pattern", "enum", "example", "examples", "default"].iter().any(|key| field.schema[key] != Value::Null)
        || field.description().is_some_and(shows)
}

fn tests(review: &mut Review) {
    match crate::cases::read(review.skill) {
        Ok(cases) if cases.is_empty() && review.has_contract() => {
            review.report(Rule::NoTests, &["name"], "the skill has a contract, but no test cases");
        }
        Ok(_) => {}
        Err(found) => review.add(Finding::new(Rule::InvalidCases, &found.path, found.line, found.problem.message)),
    }
}

fn changelog(review: &mut Review) {
    let Some(version) = review.skill.contract.version.as_deref() else { return };
    let number = version.trim_start_matches('v');
    let is_entered = match review.skill.read_file("CHANGELOG.md") {
        Ok(bytes) => (decode(&bytes).0.split(|c: char| !c.is_alphanumeric() && !".-+".contains(c)))
            .any(|word| word.trim_start_matches('v').trim_end_matches('.') == number),
        Err(_) => !review.has_contract() || FIRST_VERSIONS.contains(&number),
    };
    if !is_entered {
        review.report(Rule::Changelog, &["version"], format!("version {version} has no entry in CHANGELOG.md"));
    }
}
