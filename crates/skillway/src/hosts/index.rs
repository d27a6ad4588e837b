//! The library for an agent that you build yourself: lines for its system prompt, or tool definitions.

use serde::Serialize;
use serde_json::{Value, json};
use skillway_engine::Caller;
use skillway_router::{Decision, Entry};
use skillway_skill::{Field, Result, Skill};

use super::text::{exact, line, tokens};
use crate::Runtime;

const HEADING: &str = "Available skills:";
/// Room for the longest description that the skill format allows, in tokens.
const DESCRIPTION: usize = 400;
/// The limits of OpenAI's API, which are the tighter ones.
const MAX_TOOLS: usize = 128;
const MAX_TOOL_NAME: usize = 64;

/// The form in which a model is told of skills.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IndexFormat {
    /// One line a skill.
    #[default]
    Text,
    /// `tools` for OpenAI's Chat Completions API.
    OpenAi,
    /// `tools` for Anthropic's Messages API.
    Anthropic,
}

/// What goes into a [`PromptIndex`].
#[derive(Clone, Debug)]
pub struct IndexOptions {
    /// Its best candidates follow the resident skills. With none, the rest of the library does.
    pub request: Option<String>,
    /// In tokens, as [`tokens`] estimates them.
    pub budget: usize,
    /// The most candidates for a request.
    pub top: usize,
    /// Text, or an API's tool definitions.
    pub format: IndexFormat,
}

/// The skills to tell a model of, within a budget of tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PromptIndex {
    /// Empty for tool definitions, and when there is no entry.
    pub text: String,
    /// Definitions to pass to the model's API as they are.
    pub tools: Vec<Value>,
    /// The skills that got an entry.
    pub skills: Vec<IndexedSkill>,
    /// The estimated size of the entries.
    pub tokens: usize,
    /// How many entries did not fit.
    pub omitted: usize,
}

/// A skill that has an entry in a [`PromptIndex`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct IndexedSkill {
    /// What to run when the model picks it.
    pub id: String,
    /// The skill's own name.
    pub name: String,
    /// It is listed whatever the request.
    pub resident: bool,
    /// The name of its tool, which differs from its own where an API would refuse that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
}

impl std::str::FromStr for IndexFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "openai" => Ok(Self::OpenAi),
            "anthropic" => Ok(Self::Anthropic),
            _ => Err(format!("`{text}` is not one of text, openai, anthropic")),
        }
    }
}

impl Runtime {
    /// Resident skills, then the best candidates, as far as the last whole entry that fits the budget.
    pub async fn prompt_index(&self, caller: &Caller, options: IndexOptions) -> Result<PromptIndex> {
        let route = match &options.request {
            Some(request) => Some(self.route(caller, request, options.top).await?),
            None => None,
        };
        let (router, caller) = (self.router().await?, caller.clone());
        self.blocking(move |runtime| {
            let is_resident = |entry: &Entry<'_>| {
                runtime.0.config.overrides(entry.id(), entry.name()).resident.unwrap_or(entry.is_resident())
            };
            let others: Vec<Entry<'_>> = match route {
                None => router.entries().collect(),
                Some(route) if route.decision == Decision::None => Vec::new(),
                Some(route) => route.candidates.iter().filter_map(|found| router.resolve(&found.id).ok()).collect(),
            };
            let others = others.into_iter().filter(|entry| !is_resident(entry));
            let mut entries: Vec<Entry<'_>> = router.entries().filter(is_resident).chain(others).collect();
            entries.retain(|entry| runtime.is_suggestible(&caller, entry));

            let mut index = PromptIndex::default();
            for entry in &entries {
                if !index.add(&entry.load()?, runtime.handle(&router, &caller, entry), is_resident(entry), &options) {
                    break;
                }
            }
            index.omitted = entries.len() - index.skills.len();
            Ok(index)
        })
        .await
    }
}

impl PromptIndex {
    /// Whether the skill fitted.
    fn add(&mut self, skill: &Skill, handle: &str, resident: bool, options: &IndexOptions) -> bool {
        let description = line(&skill.description, DESCRIPTION);
        let tool = (options.format != IndexFormat::Text).then(|| self.tool_name(&skill.name));
        let definition = tool.as_deref().map(|name| definition(skill, name, &description, options.format));
        let heading = if self.skills.is_empty() { HEADING } else { "" };
        let entry = match &definition {
            Some(definition) => format!("[{definition}]"),
            None => format!("{heading}\n- {}{}: {description}", exact(handle), signature(skill)),
        };
        if self.tokens + tokens(&entry) > options.budget || self.tools.len() == MAX_TOOLS {
            return false;
        }
        self.tokens += tokens(&entry);
        match definition {
            Some(definition) => self.tools.push(definition),
            None => self.text.push_str(&entry),
        }
        self.skills.push(IndexedSkill { id: skill.id.clone(), name: skill.name.clone(), resident, tool });
        true
    }

    fn tool_name(&self, name: &str) -> String {
        let words = name.split(|character: char| !character.is_ascii_alphanumeric() && !"-_".contains(character));
        let stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        let stem = if stem.is_empty() { "skill" } else { &stem };
        let numbered = |number: usize| {
            let suffix = if number == 1 { String::new() } else { format!("_{number}") };
            format!("{}{suffix}", &stem[..stem.len().min(MAX_TOOL_NAME - suffix.len())])
        };
        let is_free = |name: &String| self.skills.iter().all(|skill| skill.tool.as_ref() != Some(name));
        (1..=self.skills.len() + 1).map(numbered).find(is_free).unwrap_or_default()
    }
}

/// `(from, to, unit?)` for a skill that Skillway runs.
fn signature(skill: &Skill) -> String {
    if !skill.is_executable() {
        return String::new();
    }
    let fields = skill.contract.input_schema.iter().flat_map(|schema| schema.fields());
    let parameter = |field: Field<'_>| exact(field.name) + if field.required { "" } else { "?" };
    let parameters: Vec<String> = fields.filter(|field| field.context_key().is_none()).map(parameter).collect();
    format!("({})", parameters.join(", "))
}

fn definition(skill: &Skill, name: &str, description: &str, format: IndexFormat) -> Value {
    let schema = crate::tool_schema(skill.contract.input_schema.as_ref().map(crate::flat_schema));
    match format {
        IndexFormat::Anthropic => json!({"name": name, "description": description, "input_schema": schema}),
        _ => json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}}),
    }
}
