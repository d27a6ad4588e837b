//! What routing reads from a skill: terms to count, and texts to encode.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::Skill;

use crate::text::terms::{self, Kind};
use crate::text::{head, language, negation};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Field {
    Name,
    /// With the triggers and tags.
    Description,
    Examples,
    Schema,
    Body,
}

pub(crate) const FIELDS: usize = 5;
/// A term's counts in all the fields share one `u32`.
pub(crate) const COUNT_BITS: usize = 6;
pub(crate) const MAX_COUNT: u32 = (1 << COUNT_BITS) - 1;

const FIELD_BYTES: usize = 24_000;
const VIEW_BYTES: usize = 1_000;
/// Only the latest examples are used, so that a much-taught skill costs no more than this.
const MAX_EXAMPLES: usize = 100;
const MAX_WARNINGS: usize = 32;

/// The texts that make a skill's vectors.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Views {
    /// Summed, by weight, into the skill's vector.
    pub about: Vec<(f32, String)>,
    pub examples: Vec<String>,
    pub warnings: Vec<String>,
}

impl Views {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.about.iter().map(|(_, text)| text).chain(&self.examples).chain(&self.warnings).map(String::as_str)
    }
}

/// Something that the skill is not for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Warning {
    pub text: String,
    /// Its words that the skill does not also claim: "scanned", in a PDF skill's "scanned PDFs".
    pub terms: Vec<u64>,
}

pub(crate) struct Document {
    pub counts: HashMap<u64, u32>,
    pub lengths: [f32; FIELDS],
    pub views: Views,
    pub warnings: Vec<Warning>,
    pub foreign: bool,
}

impl Document {
    pub fn new(skill: &Skill) -> Self {
        let contract = &skill.contract;
        let name = spaced(head(&skill.name, VIEW_BYTES));
        let (description, mut warnings) = negation::split(head(&skill.description, FIELD_BYTES));
        let (triggers, more_warnings) = negation::split(head(&contract.triggers.join(". "), FIELD_BYTES));
        warnings.splice(0..0, contract.not_for.iter().rev().cloned());
        warnings.extend(more_warnings);
        warnings.truncate(MAX_WARNINGS);
        let warnings: Vec<String> = warnings.iter().map(|warning| view(warning)).collect();
        let examples: Vec<String> =
            contract.examples.iter().rev().take(MAX_EXAMPLES).map(|one| view(&one.text)).collect();
        let mut schema = String::new();
        contract.input_schema.iter().for_each(|input| describe(input.json(), &mut schema));

        let heading = format!("{name}: {description}");
        let claimed: HashSet<u64> = terms::content(&format!("{heading} {triggers}")).into_iter().collect();
        let unclaimed = |text: &str| terms::content(text).into_iter().filter(|term| !claimed.contains(term)).collect();
        let mut document = Self {
            counts: HashMap::default(),
            lengths: [0.0; FIELDS],
            views: Views::default(),
            warnings: warnings.iter().map(|text| Warning { text: text.clone(), terms: unclaimed(text) }).collect(),
            foreign: language::is_foreign(if description.is_empty() { &name } else { &description }),
        };
        document.count(Field::Name, &name);
        document.count(Field::Description, &description);
        document.count(Field::Description, &triggers);
        for tags in ["tags", "keywords"].iter().filter_map(|key| skill.front_matter.get(*key)) {
            let tags = tags.as_array().map_or(std::slice::from_ref(tags), Vec::as_slice);
            tags.iter().filter_map(Value::as_str).for_each(|tag| document.count(Field::Description, tag));
        }
        examples.iter().for_each(|example| document.count(Field::Examples, example));
        document.count(Field::Schema, &schema);
        document.count(Field::Body, &skill.body);

        let mut about = vec![(1.0, view(&heading)), (0.4, name)];
        if !schema.is_empty() {
            about.push((3.0, format!("{} {}", view(&heading), head(&schema, 900))));
        }
        if !triggers.is_empty() {
            about.push((0.7, view(&triggers)));
        }
        document.views = Views { about, examples, warnings };
        document
    }

    fn count(&mut self, field: Field, text: &str) {
        let shift = field as usize * COUNT_BITS;
        terms::each(head(text, FIELD_BYTES), |term| {
            // A body has nearly every stop word, and its pairs would double the index for little.
            if field == Field::Body && matches!(term.kind, Kind::Stop | Kind::Pair) {
                return;
            }
            let counts = self.counts.entry(term.key).or_default();
            if *counts >> shift & MAX_COUNT < MAX_COUNT {
                *counts += 1 << shift;
            }
            self.lengths[field as usize] += f32::from(term.kind != Kind::Pair);
        });
    }
}

fn view(text: &str) -> String {
    head(text, VIEW_BYTES).to_owned()
}

fn spaced(name: &str) -> String {
    name.replace(['-', '_'], " ")
}

/// Appends the names, descriptions and choices of a schema's parameters.
fn describe(schema: &Value, text: &mut String) {
    let mut append = |words: &str| text.extend([words, " "]);
    schema["description"].as_str().into_iter().for_each(&mut append);
    schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).for_each(append);
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        text.extend([&spaced(name), " "]);
        describe(property, text);
    }
    if schema["items"].is_object() {
        describe(&schema["items"], text);
    }
}
