//! Templates and conditions. Both are MiniJinja, and a value is never expanded a second time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, UndefinedBehavior};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Code, Problem, Result};

/// Ends a template that loops without end, in a few milliseconds.
const FUEL: u64 = 1_000_000;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_fuel(Some(FUEL));
    environment
});

fn failed(source: &str, error: impl std::fmt::Display) -> Problem {
    Problem::new(Code::InvalidSkill, format!("in `{source}`: {error}"))
}

/// The variables that a template sees. Cloning does not copy their values.
#[derive(Clone, Debug, Default)]
pub struct Scope(BTreeMap<&'static str, minijinja::Value>);

impl Scope {
    pub fn with(mut self, name: &'static str, value: &impl Serialize) -> Self {
        self.0.insert(name, Serde(value).into());
        self
    }

    fn variables(&self) -> minijinja::Value {
        self.0.clone().into()
    }
}

/// An expression, such as `steps.order.state == 'shipped'`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Condition(pub String);

impl Condition {
    pub fn holds(&self, scope: &Scope) -> Result<bool> {
        Ok(evaluate(self.expression(), scope)?.is_true())
    }

    /// `None` when the expression is undefined.
    pub fn value(&self, scope: &Scope) -> Result<Option<Value>> {
        evaluate_to_json(self.expression(), scope)
    }

    /// The dotted variables that it reads. Fails on a syntax error.
    pub fn references(&self) -> Result<BTreeSet<String>> {
        let expression = ENVIRONMENT.compile_expression_owned(self.expression().to_owned());
        Ok(expression.map_err(|error| failed(&self.0, error))?.undeclared_variables(true).into_iter().collect())
    }

    fn expression(&self) -> &str {
        sole_expression(&self.0).unwrap_or(&self.0)
    }
}

/// Text with `{{ … }}` in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template(pub String);

impl Template {
    pub fn render(&self, scope: &Scope) -> Result<String> {
        render(&self.0, scope)
    }

    /// Like [`Self::render`], with each value written by `escape`, which gets `None` for one that is absent.
    pub fn render_escaped(&self, scope: &Scope, escape: fn(Option<&str>) -> String) -> Result<String> {
        let mut environment = ENVIRONMENT.clone();
        // An author who encodes a value as well must not get it encoded twice.
        environment.add_filter("urlencode", |value: minijinja::Value| value);
        environment.set_formatter(move |output, _, value| {
            let text = match value.kind() {
                ValueKind::Undefined | ValueKind::None => None,
                ValueKind::Bool => Some(value.is_true().to_string()),
                _ => Some(value.to_string()),
            };
            Ok(output.write_str(&escape(text.as_deref()))?)
        });
        environment.render_str(&self.0, scope.variables()).map_err(|error| failed(&self.0, error))
    }

    /// Whether it is exactly one `{{ … }}`.
    pub fn is_one_value(&self) -> bool {
        sole_expression(&self.0).is_some()
    }

    /// Like [`Self::render`], but exactly one `{{ … }}` keeps its type, and is `None` when undefined.
    pub fn value(&self, scope: &Scope) -> Result<Option<Value>> {
        typed(&self.0, scope)
    }

    /// The dotted variables that it reads. Fails on a syntax error.
    pub fn references(&self) -> Result<BTreeSet<String>> {
        references(&self.0)
    }
}

/// JSON whose strings are templates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TemplateTree(pub Value);

impl TemplateTree {
    /// Members and items that are undefined are left out.
    pub fn value(&self, scope: &Scope) -> Result<Value> {
        Ok(fill(&self.0, scope)?.unwrap_or_default())
    }

    /// The dotted variables that it reads. Fails on a syntax error.
    pub fn references(&self) -> Result<BTreeSet<String>> {
        let mut found = BTreeSet::new();
        let mut pending = vec![&self.0];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(source) => found.extend(references(source)?),
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(members.values()),
                _ => {}
            }
        }
        Ok(found)
    }
}

fn fill(tree: &Value, scope: &Scope) -> Result<Option<Value>> {
    Ok(Some(match tree {
        Value::String(source) => return typed(source, scope),
        Value::Array(items) => items.iter().filter_map(|item| fill(item, scope).transpose()).collect::<Result<_>>()?,
        Value::Object(members) => (members.iter())
            .filter_map(|(key, member)| Some(fill(member, scope).transpose()?.map(|value| (key.clone(), value))))
            .collect::<Result<_>>()?,
        scalar => scalar.clone(),
    }))
}

fn sole_expression(source: &str) -> Option<&str> {
    let inner = source.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    (!inner.contains("{{") && !inner.contains("{%")).then_some(inner)
}

fn typed(source: &str, scope: &Scope) -> Result<Option<Value>> {
    match sole_expression(source) {
        Some(expression) => evaluate_to_json(expression, scope),
        None => render(source, scope).map(|text| Some(Value::String(text))),
    }
}

fn render(source: &str, scope: &Scope) -> Result<String> {
    if !source.contains('{') {
        return Ok(source.to_owned());
    }
    ENVIRONMENT.render_str(source, scope.variables()).map_err(|error| failed(source, error))
}

fn evaluate(expression: &str, scope: &Scope) -> Result<minijinja::Value> {
    (ENVIRONMENT.compile_expression_owned(expression.to_owned()))
        .and_then(|compiled| compiled.eval(scope.variables()))
        .map_err(|error| failed(expression, error))
}

fn evaluate_to_json(expression: &str, scope: &Scope) -> Result<Option<Value>> {
    let value = evaluate(expression, scope)?;
    if value.is_undefined() {
        return Ok(None);
    }
    serde_json::to_value(&value).map(Some).map_err(|error| failed(expression, error))
}

fn references(source: &str) -> Result<BTreeSet<String>> {
    let template = ENVIRONMENT.template_from_str(source).map_err(|error| failed(source, error))?;
    Ok(template.undeclared_variables(true).into_iter().collect())
}

/// Whether the language itself defines this name, as it does `range`.
pub(crate) fn is_built_in(name: &str) -> bool {
    ENVIRONMENT.globals().any(|(global, _)| global == name)
}
