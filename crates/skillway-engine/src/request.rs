//! An `http` call's request, with each value encoded for its place.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::contract::HttpRun;
use skillway_skill::{Code, Problem, Result, Scope, Template};

use crate::action::words;
use crate::encodings::percent;

/// These stand where a value was filled in, or was absent. No encoded value can hold either.
const GIVEN: char = '\u{1}';
const ABSENT: char = '\u{2}';
const MARKS: [char; 2] = [GIVEN, ABSENT];
/// What means nothing special in a path segment or a query.
pub(crate) const PLAIN_IN_URL: &str = "-._~:@";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub json: Option<Value>,
}

impl HttpRequest {
    /// The request as a person and the journal see it, with `SECRET.NAME` in place of each secret.
    pub(crate) fn masked(http: &HttpRun, scope: &Scope, secrets: &[String]) -> Result<Self> {
        Self::new(http, scope, &secrets.iter().map(|name| (name.clone(), format!("SECRET.{name}"))).collect())
    }

    pub fn new(http: &HttpRun, scope: &Scope, secrets: &BTreeMap<String, String>) -> Result<Self> {
        let scope = &scope.clone().with("secrets", secrets);
        let mut url = address(&http.url, scope)?;
        url.truncate(url.find('#').unwrap_or(url.len()));
        for (name, template) in &http.query {
            for value in words(template, scope)?.into_iter().flatten() {
                url.push(if url.contains('?') { '&' } else { '?' });
                url += &format!("{}={}", percent(name, PLAIN_IN_URL), percent(&value, PLAIN_IN_URL));
            }
        }
        let mut headers = IndexMap::new();
        for (name, template) in &http.headers {
            let Some(value) = words(template, scope)?.map(|values| values.join(", ")) else { continue };
            if value.contains(|c: char| c.is_control() && c != '\t') {
                let message = format!("the value for the header `{name}` holds a line break or a control character");
                return Err(Problem::new(Code::InvalidInput, message));
            }
            headers.insert(name.clone(), value);
        }
        let json = http.json.as_ref().map(|tree| tree.value(scope)).transpose()?;
        let method = http.method.as_deref().unwrap_or(if json.is_some() { "POST" } else { "GET" }).to_uppercase();
        Ok(Self { method, url, headers, json })
    }
}

fn address(template: &Template, scope: &Scope) -> Result<String> {
    let source = template.0.trim();
    if template.is_one_value() {
        return Ok(template.render(scope)?.trim().to_owned());
    }
    let marked = template.render_escaped(scope, |value| match value {
        Some(text) => format!("{GIVEN}{}", percent(text, PLAIN_IN_URL)),
        None => ABSENT.to_string(),
    })?;
    let marked = marked.trim().split('#').next().unwrap_or_default();
    let (place, query) = marked.split_once('?').unwrap_or((marked, ""));
    // `scheme:`, nothing and the host come before the path's segments.
    let segments: Vec<&str> = place.split('/').collect();
    if segments.len() < 3 || segments[2].is_empty() || segments[..3].iter().any(|part| part.contains(MARKS)) {
        let message = format!("in `{source}`: write out the scheme and the host, or make the whole URL one value");
        return Err(Problem::new(Code::InvalidSkill, message));
    }
    let vanishes = |segment: &&str| matches!(segment.replace(MARKS, "").as_str(), "" | "." | "..");
    if segments[3..].iter().any(|segment| segment.contains(MARKS) && vanishes(segment)) {
        let message = format!("a value in the path of `{source}` is empty, `.` or `..`, which would name another path");
        return Err(Problem::new(Code::InvalidInput, message));
    }
    let is_absent = |pair: &str| pair.strip_suffix(ABSENT).is_some_and(|rest| rest.ends_with('='));
    let query = query.split('&').filter(|pair| !is_absent(pair)).collect::<Vec<_>>().join("&");
    Ok(if query.is_empty() { place.to_owned() } else { format!("{place}?{query}") }.replace(MARKS, ""))
}
