//! Each operation: decode, call the `Runtime`, and answer with the JSON that the other interfaces give.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use skillway::hosts::IndexOptions;
use skillway::{
    Access, Caller, Code, Decision, Envelope, Object, Problem, Request, Result, RunFilter, Runtime, Script, Subject,
    Submission,
};

use crate::task::Control;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Operation {
    List {},
    Show { name: String },
    Index { multilingual: bool },
    Route { request: String, top: usize },
    RouteMany { requests: Vec<String>, top: usize },
    Plan { request: String, skill: Option<String> },
    Find { request: String },
    Load { name: String, arguments: String },
    ReadFile { name: String, path: String },
    Prompt { request: Option<String>, budget: usize, top: usize, format: String },
    ForAgent { envelope: Box<Envelope> },
    ReadResult { handle: String, select: String, offset: usize },
    Ask { request: String, skill: Option<String>, yes: bool },
    Run { name: String, input: Value, yes: bool },
    Exec { name: String, script: Script, yes: bool },
    Approve { id: String, fingerprints: Option<Vec<String>> },
    Reject { id: String },
    Resume { id: String, answer: Option<String>, input: Option<Value> },
    Cancel { id: String },
    Runs(RunFilter),
    Trace { id: String },
    Result { id: String },
    Pending { after: String, limit: usize },
    Replay { id: String, live: bool },
    Teach { request: Option<String>, trace_id: Option<String>, skill: Option<String> },
    Feedback {},
    UndoFeedback { id: Option<i64> },
    MarkCorrected { id: String, corrected: bool },
    Trust { name: String, access: Access },
    Revoke { name: String },
    Grants {},
}

impl Operation {
    /// Whether it may set calls going.
    pub fn makes_calls(&self) -> bool {
        matches!(
            self,
            Self::Ask { .. } | Self::Run { .. } | Self::Exec { .. } | Self::Approve { .. } | Self::Resume { .. }
        )
    }

    pub async fn perform(self, runtime: Runtime, caller: Caller, control: Control) -> Result<Value> {
        let (runtime, caller, control) = (&runtime, &caller, &control);
        let submit = |request, yes| async move {
            Ok::<_, Problem>(control.finish(runtime.submit(caller, Submission { request, yes }).await?).await)
        };
        let decide = |id: String, decision| async move {
            Ok::<_, Problem>(control.finish(runtime.decide(caller, &id, decision).await?).await)
        };
        Ok(match self {
            Self::List {} => json(runtime.list(caller).await?)?,
            Self::Show { name } => json(runtime.show(caller, &name).await?)?,
            Self::Index { multilingual } => json(runtime.index(multilingual).await?)?,
            Self::Route { request, top } => json(runtime.route(caller, &request, top).await?)?,
            Self::RouteMany { requests, top } => {
                let mut routes = Vec::with_capacity(requests.len());
                for request in &requests {
                    if control.cancel.is_cancelled() {
                        break;
                    }
                    routes.push(json(runtime.route(caller, request, top).await?)?);
                }
                routes.into()
            }
            Self::Plan { request, skill } => json(runtime.plan(caller, &request, skill.as_deref()).await?)?,
            Self::Find { request } => json(runtime.find(caller, &request).await?)?,
            Self::Load { name, arguments } => json(runtime.load(caller, &name, &arguments).await?)?,
            // A character for each byte, which Python encodes as Latin-1.
            Self::ReadFile { name, path } => {
                runtime.skill_file(caller, &name, &path).await?.into_iter().map(char::from).collect::<String>().into()
            }
            Self::Prompt { request, budget, top, format } => {
                let format = format.parse().map_err(invalid)?;
                json(runtime.prompt_index(caller, IndexOptions { request, budget, top, format }).await?)?
            }
            Self::ForAgent { envelope } => runtime.for_agent(caller, &envelope).await?,
            Self::ReadResult { handle, select, offset } => {
                json(runtime.pooled(caller, &handle, &select, offset).await?)?
            }
            Self::Ask { request, skill, yes } => json(submit(Request::Ask { request, skill }, yes).await?)?,
            Self::Run { name, input, yes } => {
                let input: Object = skillway::input_object(input)?;
                json(submit(Request::Run { skill: name, input }, yes).await?)?
            }
            Self::Exec { name, script, yes } => json(submit(Request::Exec { skill: name, script }, yes).await?)?,
            Self::Approve { id, fingerprints } => json(decide(id, Decision::Approve { fingerprints }).await?)?,
            Self::Reject { id } => json(decide(id, Decision::Reject).await?)?,
            Self::Resume { id, answer, input } => json(decide(id, Decision::Resume { answer, input }).await?)?,
            Self::Cancel { id } => json(decide(id, Decision::Cancel).await?)?,
            Self::Runs(filter) => json(runtime.runs(caller, filter).await?)?,
            Self::Trace { id } => json(runtime.trace(caller, &id).await?)?,
            Self::Result { id } => json(runtime.result(caller, &id).await?)?,
            Self::Pending { after, limit } => json(runtime.pending_approvals(caller, &after, limit).await?)?,
            Self::Replay { id, live } => replay(runtime, caller, &id, live).await?,
            Self::Teach { request, trace_id, skill } => {
                let subject = match (request, trace_id) {
                    (Some(request), None) => Subject::Request(request),
                    (None, Some(id)) => Subject::Run(id),
                    _ => return Err(invalid("feedback needs either a `request` or a `trace_id`")),
                };
                json(runtime.teach(caller, subject, skill.as_deref()).await?)?
            }
            Self::Feedback {} => json(runtime.feedback(caller).await?)?,
            Self::UndoFeedback { id } => json(runtime.undo_feedback(caller, id).await?)?,
            Self::MarkCorrected { id, corrected } => json(runtime.mark_corrected(caller, &id, corrected).await?)?,
            Self::Trust { name, access } => trust(runtime, caller, &name, access).await?,
            Self::Revoke { name } => json(runtime.revoke(caller, &name).await?)?,
            Self::Grants {} => json(runtime.grants().await?)?,
        })
    }
}

/// Fails for a path that is not UTF-8.
fn json(value: impl serde::Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(|error| Problem::new(Code::Internal, error.to_string()))
}

fn invalid(message: impl Into<String>) -> Problem {
    Problem::new(Code::InvalidRequest, message)
}

async fn replay(runtime: &Runtime, caller: &Caller, id: &str, live: bool) -> Result<Value> {
    let (mut answer, about) = if live {
        let replay = runtime.replay_live(caller, id).await?;
        (json(replay.envelope)?, json!({"live": true, "steps": replay.steps}))
    } else {
        let replay = runtime.recording(caller, id).await?.replay()?;
        let divergence = replay.divergence();
        (json(&replay.envelope)?, json!({"diverged": divergence.is_some(), "divergence": divergence}))
    };
    answer["replay"] = about;
    Ok(answer)
}

async fn trust(runtime: &Runtime, caller: &Caller, name: &str, mut access: Access) -> Result<Value> {
    for path in access.read.iter_mut().chain(&mut access.write) {
        let given = Path::new(path);
        let real = given.canonicalize().map_err(|error| Problem::io("grant access to", given, error))?;
        *path = real.to_string_lossy().into_owned();
    }
    let grant = runtime.propose_grant(caller, name, access).await?;
    runtime.grant(&grant).await?;
    json(grant)
}
