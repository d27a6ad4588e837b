//! What a model may do while it follows a skill: read the skill's files and run its scripts.

use serde::Deserialize;
use serde_json::{Value, json};
use skillway_engine::{Admission, Admitted, BoundCall, Breaker, Call, Cause, Event, Failure, Script, Success, Unbound};
use skillway_exec::{Attempt, Chat, ToolUse};
use skillway_skill::{Code, Problem};

use super::follow::Following;
use crate::models::clip;

/// How many bytes of a file or of a script's output the model sees at a time.
const SHOWN: usize = 8 << 10;

#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
enum Tool {
    ReadFile { path: String, offset: Option<usize> },
    RunScript { path: String, args: Option<Vec<String>>, stdin: Option<String> },
}

pub(super) fn offer(chat: &mut Chat) {
    let path = json!({"type": "string", "description": "Relative to the skill's folder."});
    let object = |properties: Value| json!({"type": "object", "properties": properties, "required": ["path"]});
    let offset = json!({"type": "integer", "description": "The byte to start at, for a long file."});
    chat.offer("read_file", "Reads one of the skill's files.", object(json!({"path": path, "offset": offset})));
    let args = json!({"type": "array", "items": {"type": "string"}});
    let script = object(json!({"path": path, "args": args, "stdin": {"type": "string"}}));
    chat.offer("run_script", "Runs one of the skill's scripts in a sandbox, with no shell.", script);
}

impl Following<'_> {
    /// What the model sees of the call's success or failure. The outer error ends the loop.
    pub(super) async fn use_tool(&mut self, call: &ToolUse) -> Result<Result<String, String>, Failure> {
        let (step, tool) = (self.admitted.call().step.clone(), call.name().to_owned());
        let started = |script: Option<&Admitted>| Event::ToolStarted {
            step: step.clone(),
            tool: tool.clone(),
            input: call.arguments().clone(),
            writes: script.is_some_and(Admitted::writes),
            access: script.map(|script| script.access().clone()).unwrap_or_default(),
        };
        let mut is_uncertain = false;
        let result = match serde_json::from_value(json!({"name": tool, "arguments": call.arguments()})) {
            Err(error) => Err(Failure::refused(Code::InvalidInput, error.to_string())),
            Ok(Tool::ReadFile { path, offset }) => {
                self.note(started(None)).await?;
                self.read_file(&path, offset.unwrap_or(0))
            }
            Ok(Tool::RunScript { path, args, stdin }) => {
                match self
                    .admit(Script { path, args: args.unwrap_or_default(), stdin: stdin.unwrap_or_default() })
                    .await
                {
                    Err(failure) => Err(failure),
                    Ok(script) => {
                        self.note(started(Some(&script))).await?;
                        let attempt = Attempt { timeout: self.time_left(), ..self.attempt.clone() };
                        let result = self.context.runtime.0.runners.run(&script, &attempt).await;
                        let cause = result.as_ref().err().map(|failure| failure.cause);
                        self.wrote |= script.writes() && !matches!(cause, Some(Cause::Refused | Cause::NotReached));
                        is_uncertain = script.writes() && cause == Some(Cause::Broke);
                        result
                    }
                }
            }
        };
        let outcome = result.clone().map(|data| Success { data, ..Success::default() }).into();
        self.note(Event::ToolFinished { step, tool, outcome }).await?;
        match result {
            Ok(data) => Ok(Ok(shown(&data))),
            // The model would try the write again, and only a person may allow that.
            Err(failure) if is_uncertain => Err(failure),
            Err(Failure { problem, data, .. }) => {
                let output = data.as_deref().map(shown).unwrap_or_default();
                Ok(Err(format!("error {}: {}\n{output}", problem.code, clip(&problem.message, SHOWN))))
            }
        }
    }

    fn read_file(&self, path: &str, offset: usize) -> Result<Value, Failure> {
        let skill = &self.admitted.call().skill.skill;
        // Instructions name the skill's folder in full.
        let path = std::path::Path::new(path);
        let bytes =
            skill.read_file(skill.folder.as_ref().and_then(|top| path.strip_prefix(top).ok()).unwrap_or(path))?;
        let text = String::from_utf8_lossy(&bytes);
        let (start, end) = (text.floor_char_boundary(offset), text.floor_char_boundary(offset.saturating_add(SHOWN)));
        let mut page = json!({ "text": text[start..end] });
        if end < text.len() {
            page["next_offset"] = end.into();
        }
        Ok(page)
    }

    async fn admit(&self, script: Script) -> Result<Box<Admitted>, Failure> {
        let outer = self.admitted.call();
        // A `prompt` skill was confirmed as a whole, with the access that its scripts get.
        let consented = outer.consented || outer.skill.skill.is_executable() && outer.approval.is_some();
        let call =
            Call { script: Some(script), direct: false, consented, approval: None, in_doubt: false, ..outer.clone() };
        let locate = |name: &str| self.attempt.workspace.locate(name);
        let bound = BoundCall::new(call, &self.context.caller.context, locate).map_err(|unbound| match unbound {
            Unbound::Invalid(problem) => problem,
            Unbound::Missing(names) => Problem::new(Code::InvalidInput, format!("missing: {}", names.join(", "))),
        })?;
        match self.context.admit(bound, Breaker::default(), false).await? {
            Admission::Granted(admitted) => Ok(admitted),
            Admission::Refused(failure) => Err(failure),
            Admission::NeedsApproval(_) => Err(Failure::refused(
                Code::PermissionDenied,
                "a person has to confirm this script, so a model cannot run it",
            )),
        }
    }
}

/// Each text is cut on its own, so that long output does not hide the error after it.
fn shown(data: &Value) -> String {
    let cut = |value: &Value| value.as_str().map_or_else(|| value.clone(), |text| clip(text, SHOWN).into());
    let data =
        data.as_object().map_or_else(|| cut(data), |all| all.iter().map(|(name, value)| (name, cut(value))).collect());
    clip(&data.to_string(), 3 * SHOWN)
}
