//! Holds values to a contract: its schemas, required fields that must not be empty, and its `checks`.

use serde_json::Value;
use skillway_skill::contract::Check;
use skillway_skill::{Code, Contract, Field, Problem, Result, Schema, Scope, Violation};

use crate::{Call, Cause, Context, Failure, Success};

/// Checks a skill's output and writes its reply. `scope` is the call's.
pub fn verify(contract: &Contract, scope: &Scope, data: Value) -> Result<Success, Failure> {
    let checked = || {
        check_depth([&data], Code::InvalidOutput)?;
        if let Some(schema) = &contract.output_schema {
            against(schema, &data, Code::InvalidOutput)?;
        }
        if contract.checks.output.is_empty() && contract.reply.is_none() {
            return Ok(None);
        }
        let scope = scope.clone().with("output", &data);
        checks(&contract.checks.output, &scope, Code::InvalidOutput)?;
        contract.reply.as_ref().map(|reply| Ok(reply.render(&scope)?.trim().to_owned())).transpose()
    };
    let reply = checked().map_err(|problem| Failure::new(Cause::BadOutput, problem))?;
    Ok(Success { data, reply, ..Success::default() })
}

/// Refuses what the journal could hold but not read back: JSON is read to 128 levels, and an event adds its own. It also
/// bounds the number of values, since a tiny one takes forty times its text in memory, in each copy that a run makes.
pub fn check_depth<'a>(values: impl IntoIterator<Item = &'a Value>, code: Code) -> Result<()> {
    const DEEPEST: usize = 100;
    const MOST_VALUES: usize = 2_000_000;
    /// `None` when it is too deep.
    fn count(value: &Value, levels: usize) -> Option<usize> {
        let within: Option<usize> = match value {
            Value::Array(_) | Value::Object(_) if levels == 0 => None,
            Value::Array(items) => items.iter().map(|item| count(item, levels - 1)).sum(),
            Value::Object(members) => members.values().map(|member| count(member, levels - 1)).sum(),
            _ => Some(0),
        };
        Some(within? + 1)
    }
    let message = match values.into_iter().map(|value| count(value, DEEPEST)).sum::<Option<usize>>() {
        None => format!("a value is nested deeper than the limit of {DEEPEST} levels"),
        Some(count) if count > MOST_VALUES => format!("it has more than the limit of {MOST_VALUES} values"),
        Some(_) => return Ok(()),
    };
    Err(Problem::new(code, message))
}

/// Checks the result that an agent supplies for a plain skill's step.
pub fn verify_supplied(call: &Call, context: &Context, data: Value) -> Result<Success> {
    let scope = crate::bound::scope(&call.input, &call.variables, context);
    verify(call.skill.contract(), &scope, data)
        .map_err(|failure| Problem::new(Code::InvalidInput, failure.problem.message))
}

pub(crate) fn against(schema: &Schema, value: &Value, code: Code) -> Result<()> {
    let mut violations = schema.violations(value)?;
    let blank = |field: &Field<'_>| value[field.name].as_str().is_some_and(|text| text.trim().is_empty());
    // An author who means to allow the empty string says so with `minLength: 0`, or lists it.
    let may_be_blank = |field: &Field<'_>| field.schema["minLength"] == 0 || field.schema.get("enum").is_some();
    for field in schema.fields().filter(|field| field.required && blank(field) && !may_be_blank(field)) {
        violations.push(Violation { path: field.name.to_owned(), message: "is required and must not be empty".into() });
    }
    report(&violations, code)
}

pub(crate) fn report(violations: &[Violation], code: Code) -> Result<()> {
    if violations.is_empty() {
        return Ok(());
    }
    Err(Problem::new(code, violations.iter().map(Violation::to_string).collect::<Vec<_>>().join("; ")))
}

pub(crate) fn checks(checks: &[Check], scope: &Scope, code: Code) -> Result<()> {
    for check in checks {
        let unmet = match check.assert.holds(scope) {
            Ok(true) => continue,
            Ok(false) => format!("`{}` does not hold", check.assert.0),
            Err(problem) => problem.message,
        };
        return Err(match &check.message {
            Some(message) => {
                Problem { user_message: message.clone(), ..Problem::new(code, format!("{message} ({unmet})")) }
            }
            None => Problem::new(code, unmet),
        });
    }
    Ok(())
}

pub(crate) fn allows_null(field: &Field<'_>) -> bool {
    let is_null =
        |kind: &Value| kind == "null" || kind.as_array().is_some_and(|kinds| kinds.iter().any(|k| k == "null"));
    crate::bound::alternatives(field.schema, field.schema).iter().any(|schema| is_null(&schema["type"]))
}
