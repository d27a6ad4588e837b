//! The tools. An agent carries every word of their definitions in its context, so each word has to earn its place.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorData, Tool, ToolAnnotations,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use skillway::{
    Alias, Caller, Code, LoadedSkill, Object, Offer, Page, Problem, Request, Result, Script, Submission, input_object,
};

use super::{Context, Server};

pub const INSTRUCTIONS: &str = "The user's skill library. Call find_skills when a task starts, and whenever a new need \
comes up mid-task. Run a skill's scripts with run_script, never in your shell. Only the user can approve or grant access.";

const NAMES: [&str; 7] =
    ["find_skills", "load_skill", "run_skill", "read_skill_file", "run_script", "continue_run", "read_result"];
/// Hosts refuse larger pictures.
const LARGEST_IMAGE: usize = 3 << 20;
/// Claude Code takes no result of more than 25,000.
const PAGE_TOKENS: usize = 20_000;

static FIXED: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let (text, object, count) = (json!({"type": "string"}), json!({"type": "object"}), json!({"type": "integer"}));
    let texts = json!({"type": "array", "items": text});
    // A description, the parameters, how many of those are required, and whether it only reads.
    let definitions = [
        ("Find the skills that fit a need, stated in a sentence.", json!({"request": text}), 1, true),
        ("Get a skill's instructions and file list.", json!({"name": text, "offset": count}), 1, true),
        ("Run an executable skill.", json!({"name": text, "input": object}), 1, false),
        ("Read a skill's file.", json!({"name": text, "path": text, "offset": count}), 2, true),
        (
            "Run a skill's script, sandboxed.",
            json!({"name": text, "script": text, "args": texts, "stdin": text}),
            2,
            false,
        ),
        (
            "Give a paused run its input or step result, or get its outcome.",
            json!({"trace_id": text, "answer": text, "input": object}),
            1,
            false,
        ),
        ("Read what a result left out.", json!({"handle": text, "select": text, "offset": count}), 1, true),
    ];
    let tool = |(name, (description, properties, required, only_reads)): (_, (_, Value, _, bool))| {
        let required: Vec<&String> = properties.as_object().into_iter().flat_map(Object::keys).take(required).collect();
        let schema = json!({"type": "object", "properties": properties, "required": required});
        let tool = Tool::new(name, description, schema.as_object().cloned().unwrap_or_default());
        if only_reads { tool.annotate(ToolAnnotations::new().read_only(true)) } else { tool }
    };
    NAMES.into_iter().zip(definitions).map(tool).collect()
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FindSkills {
    request: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LoadSkill {
    name: String,
    offset: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunSkill {
    name: String,
    #[serde(default)]
    input: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReadSkillFile {
    name: String,
    path: String,
    offset: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunScript {
    name: String,
    script: String,
    args: Option<Vec<String>>,
    stdin: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ContinueRun {
    trace_id: String,
    answer: Option<String>,
    input: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReadResult {
    handle: String,
    select: Option<String>,
    offset: Option<usize>,
}

fn decode<T: DeserializeOwned>(mut arguments: Object) -> Result<T> {
    // Some clients send every argument as JSON text, and models fill in optional ones with empty text.
    for key in ["args", "offset"] {
        let parse = |text: &str| if text.is_empty() { Some(Value::Null) } else { serde_json::from_str(text).ok() };
        if let Some(parsed) = arguments.get(key).and_then(Value::as_str).and_then(parse) {
            arguments.insert(key.to_owned(), parsed);
        }
    }
    let words = arguments.get_mut("args").and_then(Value::as_array_mut).into_iter().flatten();
    words.filter(|word| word.is_number()).for_each(|number| *number = number.to_string().into());
    serde_json::from_value(arguments.into())
        .map_err(|error| Problem::new(Code::InvalidRequest, format!("wrong arguments: {error}")))
}

impl Server {
    pub(super) async fn tools(&self, caller: &Caller) -> Result<Vec<Tool>> {
        let residents = self.runtime().residents(caller, &NAMES).await?;
        self.0.listed_early.store(!residents.is_complete, Ordering::Relaxed);
        Ok(FIXED.iter().cloned().chain(residents.skills.into_iter().map(resident_tool)).collect())
    }

    pub(super) async fn call(
        &self,
        caller: Caller,
        request: CallToolRequestParams,
        context: &Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        // The branches that run skills have large futures, which every small call would otherwise have to move about.
        let answer = match (&*request.name, request.request_state) {
            (_, Some(state)) => {
                let asked = self.unseal(&caller, &state).await?;
                Box::pin(self.take_reply(&caller, asked, request.input_responses, context)).await
            }
            ("load_skill", None) => self.load_skill(&caller, arguments).await.map(Into::into),
            (name, None) if NAMES.contains(&name) => Box::pin(self.call_fixed(caller, name, arguments, context)).await,
            (name, None) => match Box::pin(self.call_resident(&caller, name, arguments, context)).await.transpose() {
                Some(answer) => answer,
                None => return Err(ErrorData::invalid_params(format!("there is no tool named `{name}`"), None)),
            },
        };
        Ok(answer
            .unwrap_or_else(|problem| CallToolResult::structured_error(json!(self.publish(problem.into()))).into()))
    }

    async fn load_skill(&self, caller: &Caller, arguments: Object) -> Result<CallToolResult> {
        let LoadSkill { name, offset } = decode(arguments)?;
        loaded(&*self.runtime().load(caller, &name, "").await?, offset.unwrap_or(0))
    }

    async fn call_fixed(
        &self,
        caller: Caller,
        tool: &str,
        arguments: Object,
        context: &Context,
    ) -> Result<CallToolResponse> {
        let runtime = self.runtime();
        let result = match tool {
            "find_skills" => {
                let FindSkills { request } = decode(arguments)?;
                CallToolResult::structured(json!(runtime.find(&caller, &request).await?))
            }
            "run_skill" => {
                let RunSkill { name, input } = decode(arguments)?;
                return self
                    .run(
                        &self.with_picks(&caller).await?,
                        Request::Run { skill: name, input: input_object(input)? },
                        context,
                    )
                    .await;
            }
            "read_skill_file" => {
                let ReadSkillFile { name, path, offset } = decode(arguments)?;
                file(
                    &path,
                    runtime.skill_file(&self.with_picks(&caller).await?, &name, &path).await?,
                    offset.unwrap_or(0),
                )?
            }
            "run_script" => {
                let RunScript { name, script, args, stdin } = decode(arguments)?;
                let script = Script { path: script, args: args.unwrap_or_default(), stdin: stdin.unwrap_or_default() };
                return self
                    .run(&self.with_picks(&caller).await?, Request::Exec { skill: name, script }, context)
                    .await;
            }
            "continue_run" => {
                let ContinueRun { trace_id, answer, input } = decode(arguments)?;
                // A step's result may be any JSON, so text that is not an object's stays text.
                let input = input.map(|input| input_object(input.clone()).map_or(input, Value::Object));
                return self.continue_run(&caller, &trace_id, answer, input, context).await;
            }
            _ => {
                let ReadResult { handle, select, offset } = decode(arguments)?;
                let page = runtime.pooled(&caller, &handle, &select.unwrap_or_default(), offset.unwrap_or(0)).await?;
                CallToolResult::structured(json!(page))
            }
        };
        Ok(result.into())
    }

    /// `None` when no resident skill has that tool.
    async fn call_resident(
        &self,
        caller: &Caller,
        tool: &str,
        input: Object,
        context: &Context,
    ) -> Result<Option<CallToolResponse>> {
        let residents = self.runtime().residents(caller, &NAMES).await?.skills;
        let Some((alias, offer)) = residents.into_iter().find(|(alias, _)| alias.alias == tool) else {
            return Ok(None);
        };
        if offer.executable || offer.parameters.is_some() {
            return self.run(caller, Request::Run { skill: alias.id, input }, context).await.map(Some);
        }
        Ok(Some(loaded(&*self.runtime().load(caller, &alias.id, "").await?, 0)?.into()))
    }

    async fn run(&self, caller: &Caller, request: Request, context: &Context) -> Result<CallToolResponse> {
        let envelope = self.drive(self.runtime().submit(caller, Submission { request, yes: false }), context).await?;
        self.converse(caller, envelope, context).await
    }
}

fn resident_tool((alias, offer): (Alias, Offer)) -> Tool {
    Tool::new(alias.alias, alias.description, skillway::tool_schema(offer.parameters))
}

/// Some hosts show a model only the text, and others only the structured content, so each has the instructions.
fn loaded(skill: &LoadedSkill, offset: usize) -> Result<CallToolResult> {
    let mut text = briefing(skill);
    if offset > 0 {
        let past_end = || Problem::new(Code::InvalidRequest, format!("the instructions end before offset {offset}"));
        text.drain(..text.char_indices().nth(offset).ok_or_else(past_end)?.0);
    }
    let page = skillway::hosts::page(&text, PAGE_TOKENS);
    if page.len() < text.len() {
        let (name, next) = (json!(skill.offer.name), offset + page.chars().count());
        text = format!("{page}\n[The instructions go on: call load_skill with name {name} and offset {next}.]");
    }
    let mut fields = json!(skill.offer);
    (fields["instructions"], fields["files"]) = (json!(text), json!(skill.files));
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(fields);
    Ok(result)
}

pub fn briefing(skill: &LoadedSkill) -> String {
    // Model providers refuse an empty text.
    let body = if skill.instructions.trim().is_empty() { &skill.offer.description } else { &skill.instructions };
    let (mut text, name) = (body.clone(), json!(skill.offer.name));
    if skill.offer.executable {
        text += &format!("\n\nRun it with run_skill, name {name}.");
        text.extend(skill.offer.parameters.iter().map(|schema| format!(" Its input: {schema}")));
    }
    if !skill.files.is_empty() {
        text += &format!("\n\nFiles of {name}, for read_skill_file and run_script: {}", skill.files.join(", "));
        text.extend(skill.unlisted_files.map(|count| format!(", and {count} more")));
    }
    text
}

fn file(path: &str, bytes: Vec<u8>, offset: usize) -> Result<CallToolResult> {
    let kind = super::resources::media_type(path);
    if kind.starts_with("image/") && bytes.len() <= LARGEST_IMAGE {
        return Ok(CallToolResult::success(vec![ContentBlock::image(BASE64_STANDARD.encode(bytes), kind)]));
    }
    let text = skillway::skill::decode_text(&bytes);
    if text.contains('\0') {
        let message = format!("`{path}` is not text ({} bytes); a script of the skill can read it", bytes.len());
        return Err(Problem::new(Code::InvalidRequest, message));
    }
    let Page { value, total, next_offset, .. } = Page::of(&text.into(), "", offset)?;
    let mut content = vec![ContentBlock::text(value.as_str().unwrap_or_default())];
    content
        .extend(next_offset.map(|next| ContentBlock::text(format!("[The file goes on: read it with offset {next}.]"))));
    let mut result = CallToolResult::success(content);
    result.structured_content = Some(json!({"text": value, "total": total, "next_offset": next_offset}));
    Ok(result)
}
