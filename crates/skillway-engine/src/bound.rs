//! Turns a call's input into what its skill gets: context fields, defaults, checks and absolute paths.

use std::path::PathBuf;

use serde_json::{Value, json};
use skillway_skill::{Code, Contract, Object, Problem, Result, Schema, Scope};

use crate::{Action, Call, Context, verify};

/// A call whose input meets its contract.
#[derive(Clone, Debug)]
pub struct BoundCall {
    pub(crate) call: Call,
    pub(crate) input: Object,
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) scope: Scope,
    pub(crate) action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Unbound {
    /// The names of required fields that have no value.
    Missing(Vec<String>),
    Invalid(Problem),
}

impl From<Problem> for Unbound {
    fn from(problem: Problem) -> Self {
        Self::Invalid(problem)
    }
}

impl BoundCall {
    /// `locate` gives the absolute path of a name in the workspace, or refuses it.
    pub fn new(call: Call, context: &Context, locate: impl Fn(&str) -> Result<PathBuf>) -> Result<Self, Unbound> {
        let contract = call.skill.contract();
        let schema = contract.input_schema.as_ref().filter(|_| call.script.is_none());
        // A plain skill's schema may be meant for another tool, so it guides binding and forbids nothing.
        let enforced = call.skill.skill.is_executable();
        verify::check_depth(call.input.values(), Code::InvalidInput)?;
        let mut input = call.input.clone();
        let mut paths = call.paths.clone();
        if let Some(schema) = schema {
            if enforced {
                check_answer(schema, &input)?;
            }
            complete(schema, &mut input, context)?;
            if enforced {
                let mut whole = Value::Object(input);
                verify::against(schema, &whole, Code::InvalidInput)?;
                locate_paths(schema, &mut whole, &locate, &mut paths)?;
                input = into_object(whole);
            }
        }
        let scope = scope(&input, &call.variables, context);
        // A script that a `prompt` skill runs has no input of its own to check.
        if enforced && call.script.is_none() {
            verify::checks(&contract.checks.input, &scope, Code::InvalidInput)?;
        }
        let action = Action::of(&call, &input, &scope, context)?;
        Ok(Self { call, input, paths, scope, action })
    }

    pub fn call(&self) -> &Call {
        &self.call
    }

    pub fn input(&self) -> &Object {
        &self.input
    }

    /// The files and folders that its path fields name.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// What its templates see.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn action(&self) -> &Action {
        &self.action
    }
}

pub(crate) fn into_object(value: Value) -> Object {
    match value {
        Value::Object(object) => object,
        _ => Object::new(),
    }
}

pub(crate) fn scope(input: &Object, variables: &Object, context: &Context) -> Scope {
    let mut scope = Scope::default().with("input", input).with("context", context);
    for name in ["input", "steps", "item"] {
        if let Some(value) = variables.get(name) {
            scope = scope.with(name, value);
        }
    }
    scope
}

/// Checks the values that a caller has given so far, however many are still missing.
pub fn check_answer(schema: &Schema, input: &Object) -> Result<()> {
    if let Some(field) = schema.fields().find(|field| field.context_key().is_some() && input.contains_key(field.name)) {
        let message = format!("`{}` is filled in by Skillway and cannot be set by a caller", field.name);
        return Err(Problem::new(Code::InvalidInput, message));
    }
    let mut given = input.clone();
    drop_nulls(schema, &mut given);
    let mut violations = schema.violations(&Value::Object(given))?;
    // At the top, only an unknown field is the fault of what was given; the rest may be mended by what is to come.
    violations.retain(|violation| !violation.path.is_empty() || violation.message.starts_with("Additional properties"));
    verify::report(&violations, Code::InvalidInput)
}

/// As [`check_answer`], and once no field is missing also the contract's `checks`.
pub fn check_input(contract: &Contract, input: &Object, context: &Context) -> Result<()> {
    let Some(schema) = &contract.input_schema else { return Ok(()) };
    check_answer(schema, input)?;
    let mut whole = input.clone();
    match complete(schema, &mut whole, context) {
        Ok(()) => verify::checks(&contract.checks.input, &scope(&whole, &Object::new(), context), Code::InvalidInput),
        Err(_) => Ok(()),
    }
}

/// Models and forms send `null` for a field that they mean to leave out.
fn drop_nulls(schema: &Schema, input: &mut Object) {
    input.retain(|name, value| !value.is_null() || schema.field(name).is_none_or(|field| verify::allows_null(&field)));
}

fn complete(schema: &Schema, input: &mut Object, context: &Context) -> Result<(), Unbound> {
    drop_nulls(schema, input);
    let context = json!(context);
    let mut missing = Vec::new();
    for field in schema.fields() {
        let from_context = field.context_key().map(|key| &context[key]).filter(|value| !value.is_null());
        if !input.contains_key(field.name) {
            if let Some(value) = from_context.or(field.default().filter(|value| !value.is_null())) {
                input.insert(field.name.to_owned(), value.clone());
            } else if let Some(key) = field.context_key().filter(|_| field.required) {
                let message = format!("`{}` comes from context.{key}, which is not set for this caller", field.name);
                return Err(Problem::new(Code::InvalidInput, message).into());
            } else if field.required {
                missing.push(field.name.to_owned());
            }
        }
    }
    if missing.is_empty() { Ok(()) } else { Err(Unbound::Missing(missing)) }
}

/// The schema and each that it is composed of. A path or a secret must be found wherever the author put it.
pub(crate) fn alternatives<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let mut found = vec![schema];
    let mut next = 0;
    while let Some(&schema) = found.get(next) {
        next += 1;
        let referenced = schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
        let composed = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        for inner in referenced.into_iter().chain(composed).chain(["then", "else"].iter().filter_map(|k| schema.get(k)))
        {
            if !found.iter().any(|seen| std::ptr::eq(*seen, inner)) {
                found.push(inner);
            }
        }
    }
    found
}

/// Calls `visit` on each part of `value` with each schema that describes it.
pub(crate) fn walk(
    root: &Value,
    schemas: &[&Value],
    value: &mut Value,
    visit: &mut impl FnMut(&[&Value], &mut Value) -> Result<()>,
) -> Result<()> {
    let schemas: Vec<&Value> = schemas.iter().flat_map(|schema| alternatives(root, schema)).collect();
    if schemas.is_empty() {
        return Ok(());
    }
    visit(&schemas, value)?;
    match value {
        Value::Array(items) => items.iter_mut().enumerate().try_for_each(|(index, item)| {
            let inner = schemas.iter().filter_map(|schema| schema["prefixItems"].get(index).or(schema.get("items")));
            walk(root, &inner.collect::<Vec<_>>(), item, visit)
        }),
        Value::Object(members) => members.iter_mut().try_for_each(|(name, member)| {
            let inner = schemas.iter().filter_map(|s| s["properties"].get(name).or(s.get("additionalProperties")));
            walk(root, &inner.collect::<Vec<_>>(), member, visit)
        }),
        _ => Ok(()),
    }
}

fn locate_paths(
    schema: &Schema,
    input: &mut Value,
    locate: &impl Fn(&str) -> Result<PathBuf>,
    paths: &mut Vec<PathBuf>,
) -> Result<()> {
    walk(schema.json(), &[schema.json()], input, &mut |schemas, value| {
        if let Some(name) = value.as_str().filter(|_| schemas.iter().any(|schema| schema["format"] == "path")) {
            let path = locate(name)?;
            *value = path.to_string_lossy().into();
            paths.push(path);
        }
        Ok(())
    })
}
