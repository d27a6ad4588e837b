//! Precision and recall of bound inputs against labelled cases.
//!
//! A case's `params` maps each argument to its acceptable values. `""` among them means that the argument may be
//! left out, and the fields of an object value are again lists of acceptable values.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::Object;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Score {
    /// Values that were bound.
    pub bound: usize,
    /// Those of them that are acceptable.
    pub acceptable: usize,
    /// Arguments that may not be left out.
    pub expected: usize,
    /// Those of them that got an acceptable value.
    pub found: usize,
}

impl Score {
    pub fn add(&mut self, input: &Object, params: &Object) {
        let is_right =
            |name: &str| input.get(name).zip(params.get(name)).is_some_and(|(value, all)| accepts(all, value));
        self.bound += input.len();
        self.acceptable += input.keys().filter(|name| is_right(name)).count();
        for (name, _) in params.iter().filter(|(_, all)| !is_optional(all)) {
            self.expected += 1;
            self.found += usize::from(is_right(name));
        }
    }

    /// From 0 to 1; None when nothing was bound.
    pub fn precision(&self) -> Option<f64> {
        (self.bound > 0).then(|| self.acceptable as f64 / self.bound as f64)
    }

    /// From 0 to 1; None when nothing was expected.
    pub fn recall(&self) -> Option<f64> {
        (self.expected > 0).then(|| self.found as f64 / self.expected as f64)
    }
}

fn each(acceptable: &Value) -> &[Value] {
    acceptable.as_array().map_or(std::slice::from_ref(acceptable), Vec::as_slice)
}

fn is_optional(acceptable: &Value) -> bool {
    each(acceptable).iter().any(|value| value == "")
}

/// Whether the value is one of the acceptable ones. Text is compared without case, spaces or punctuation.
pub fn accepts(acceptable: &Value, value: &Value) -> bool {
    each(acceptable).iter().any(|expected| same(expected, value))
}

fn same(expected: &Value, value: &Value) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    match (expected, value) {
        (Value::String(a), Value::String(b)) => a == b || !a.is_empty() && letters(a) == letters(b),
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            b.keys().all(|name| a.contains_key(name))
                && a.iter().all(|(name, all)| b.get(name).map_or_else(|| is_optional(all), |value| accepts(all, value)))
        }
        _ => expected == value,
    }
}
