//! One name for one thing, across a library's contracts.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;

use super::{Finding, Review, Rule};
use crate::text::named;
use crate::{FileProblem, Schema, read_yaml};

/// The agreed field name, under each spelling that should give way to it.
#[derive(Clone, Debug)]
pub struct Glossary(HashMap<String, String>);

impl Glossary {
    /// Reads a map from each agreed name to the names that it replaces.
    pub fn read(path: &Path) -> Result<Self, FileProblem> {
        let written: IndexMap<String, Vec<String>> = read_yaml(path)?;
        let replaced = written.iter().flat_map(|(agreed, others)| {
            others.iter().flat_map(|names| names.split([',', '，', '、'])).map(move |other| (other, agreed))
        });
        let all = replaced.chain(written.keys().map(|agreed| (agreed.as_str(), agreed)));
        Ok(Self(all.map(|(name, agreed)| (letters(name), agreed.clone())).collect()))
    }
}

/// The same for `user_id` and `userId`.
fn letters(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}

pub fn check(review: &mut Review, given: Option<&Glossary>) {
    let skill = review.skill;
    let path =
        skill.common.as_ref().and_then(|common| named(common, &["glossary.yaml", "glossary.yml"]).into_iter().next());
    let own = match path.filter(|_| given.is_none()).map(|path| Glossary::read(&path)).transpose() {
        Ok(own) => own,
        Err(found) => {
            // It belongs to no one skill, so it is reported once.
            let finding = Finding::new(Rule::Glossary, &found.path, found.line, found.problem.message);
            return review
                .findings
                .push(Finding { fix: "Map each agreed name to a list of names that it replaces.", ..finding });
        }
    };
    let Some(glossary) = given.or(own.as_ref()) else { return };
    for (side, schema) in
        [("input_schema", &skill.contract.input_schema), ("output_schema", &skill.contract.output_schema)]
    {
        for field in schema.iter().flat_map(Schema::fields) {
            if let Some(agreed) = glossary.0.get(&letters(field.name)).filter(|agreed| *agreed != field.name) {
                review.report(
                    Rule::Glossary,
                    &[side, field.name],
                    format!("the glossary calls `{}` `{agreed}`", field.name),
                );
            }
        }
    }
}
