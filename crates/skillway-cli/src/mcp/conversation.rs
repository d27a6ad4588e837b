//! Sees a run through: stops it when its request is cancelled, and puts its questions to the person.
//!
//! Before the 2026-07-28 revision a question is a request to the client. From then on it is the call's result, and
//! the client repeats the call with the reply.

use std::time::Duration;

use rmcp::model::{
    CallToolResponse, CallToolResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ErrorData,
    InputRequest, InputRequiredResult, InputResponses, RequestStateCodec, SealOptions,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway::{Caller, Code, Decision, Envelope, Problem, Result, Running, Status};
use uuid::Uuid;

use super::{Context, Server, Side, forms};

const QUESTION: &str = "question";
const QUESTION_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// What a person was asked.
#[derive(Serialize, Deserialize)]
pub struct Asked {
    trace_id: String,
    /// Of the calls that were shown for approval. Without them, it was a question for input.
    fingerprints: Option<Vec<String>>,
}

impl Server {
    /// Sets a run going, and waits until it ends or has a question.
    pub(super) async fn drive(
        &self,
        start: impl Future<Output = Result<Running>>,
        context: &Context,
    ) -> Result<Envelope> {
        let slot = if let Side::Http(frontage) = &self.0.side { Some((frontage.take_slot)()?) } else { None };
        let in_flight = (slot, self.0.in_flight.subscribe());
        let running = start.await?;
        let cancel = running.canceller();
        // A transport may drop the request instead of cancelling it.
        let unless_finished = cancel.clone().drop_guard();
        let request = context.ct.clone();
        let finished = tokio::spawn(async move {
            let (mut finished, _in_flight) = (std::pin::pin!(running.finish()), in_flight);
            tokio::select! {
                envelope = &mut finished => return envelope,
                () = request.cancelled() => cancel.cancel(),
            }
            finished.await
        });
        let envelope = finished.await.map_err(|error| Problem::new(Code::Internal, error.to_string()));
        unless_finished.disarm();
        envelope
    }

    pub(super) async fn continue_run(
        &self,
        caller: &Caller,
        id: &str,
        answer: Option<String>,
        input: Option<Value>,
        context: &Context,
    ) -> Result<CallToolResponse> {
        let mut envelope = self.runtime().result(caller, id).await?;
        // Models fill in optional parameters with empty values.
        let answer = answer.filter(|answer| !answer.is_empty());
        let input = input.filter(|input| envelope.status == Status::Instructions || *input != serde_json::json!({}));
        if answer.is_some() || input.is_some() || envelope.status == Status::Running {
            match self.drive(self.runtime().decide(caller, id, Decision::Resume { answer, input }), context).await {
                Ok(next) => envelope = next,
                // Another process is still at work on it.
                Err(problem) if problem.is(Code::Conflict) && envelope.status == Status::Running => {}
                Err(problem) => return Err(problem),
            }
        }
        self.converse(caller, envelope, context).await
    }

    /// Asks for as long as the run has questions and the person answers them.
    pub(super) async fn converse(
        &self,
        caller: &Caller,
        mut envelope: Envelope,
        context: &Context,
    ) -> Result<CallToolResponse> {
        while let Some((asked, form)) = self.question(&envelope, context) {
            if context.protocol_version().is_some_and(|version| !version.has_initialize()) {
                return self.ask_by_result(caller, &asked, form).await;
            }
            // The reply would be a request of its own, which may never reach the node that waits for it.
            if self.is_one_of_many() {
                break;
            }
            let Some(reply) = context.ct.run_until_cancelled(context.peer.create_elicitation(form)).await else {
                envelope = self.runtime().decide(caller, &asked.trace_id, Decision::Cancel).await?.finish().await;
                break;
            };
            match self.act_on(caller, asked, reply.ok(), context).await {
                Some(next) => envelope = next,
                None => break,
            }
        }
        self.conclude(caller, envelope).await
    }

    pub(super) async fn take_reply(
        &self,
        caller: &Caller,
        asked: Asked,
        replies: Option<InputResponses>,
        context: &Context,
    ) -> Result<CallToolResponse> {
        let reply = replies.and_then(|mut replies| serde_json::from_value(replies.remove(QUESTION)?).ok());
        let id = asked.trace_id.clone();
        match self.act_on(caller, asked, reply, context).await {
            Some(next) => self.converse(caller, next, context).await,
            None => self.conclude(caller, self.runtime().result(caller, &id).await?).await,
        }
    }

    /// Nodes that share a store sign with one key, so that any of them takes the answer to another's question.
    async fn seal(&self) -> Result<&RequestStateCodec> {
        let make = || async {
            let mut key = [(); 3].map(|()| Uuid::new_v4().simple().to_string()).concat();
            if self.is_one_of_many() {
                key = self.runtime().agree_on("mcp-request-state", &key).await?;
            }
            Ok(RequestStateCodec::new_unchecked(key.into_bytes()))
        };
        self.0.seal.get_or_try_init(make).await
    }

    pub(super) async fn unseal(&self, caller: &Caller, state: &str) -> Result<Asked, ErrorData> {
        let seal = self.seal().await.map_err(|problem| self.refuse(problem))?;
        (seal.open_json_with(state, caller.name().as_bytes()))
            .map_err(|_| ErrorData::invalid_params("the requestState is not this server's, or has expired", None))
    }

    fn question(&self, envelope: &Envelope, context: &Context) -> Option<(Asked, ElicitRequestParams)> {
        context.client_capabilities()?.elicitation.filter(|dialogs| dialogs.supports_form())?;
        let (fingerprints, form) = match envelope.status {
            Status::NeedsApproval if self.approver().is_some() => {
                let shown = envelope.approvals.iter().map(|call| call.fingerprint.clone());
                (Some(shown.collect()), forms::approval(&envelope.approvals)?)
            }
            Status::NeedsInput => (None, forms::input(envelope)?),
            _ => return None,
        };
        Some((Asked { trace_id: envelope.trace_id.clone(), fingerprints }, form))
    }

    async fn ask_by_result(
        &self,
        caller: &Caller,
        asked: &Asked,
        form: ElicitRequestParams,
    ) -> Result<CallToolResponse> {
        let seal = self.seal().await?;
        let options = SealOptions::new().associated_data(caller.name().as_bytes()).ttl(QUESTION_LIFETIME);
        let state = seal.seal_json_with(asked, &options);
        let state = state.map_err(|error| Problem::new(Code::Internal, error.to_string()))?;
        let requests = [(QUESTION.to_owned(), InputRequest::Elicitation(ElicitRequest::new(form)))];
        Ok(InputRequiredResult::new(Some(requests.into()), Some(state)).into())
    }

    /// `None` when the reply decides nothing, and the run goes on waiting.
    async fn act_on(
        &self,
        caller: &Caller,
        asked: Asked,
        reply: Option<ElicitResult>,
        context: &Context,
    ) -> Option<Envelope> {
        let (Asked { trace_id, fingerprints }, ElicitResult { action, content, .. }) = (asked, reply?);
        let person = self.approver();
        let (by, decision) = match (fingerprints, action) {
            (shown @ Some(_), ElicitationAction::Accept) => match content?[forms::APPROVE].as_bool()? {
                true => (person?, Decision::Approve { fingerprints: shown }),
                false => (person?, Decision::Reject),
            },
            (Some(_), ElicitationAction::Decline) => (person?, Decision::Reject),
            (None, ElicitationAction::Accept) => {
                let input = content.filter(|given| given.as_object().is_some_and(|given| !given.is_empty()))?;
                (caller, Decision::Resume { answer: None, input: Some(input) })
            }
            _ => return None,
        };
        Some(match self.drive(self.runtime().decide(by, &trace_id, decision), context).await {
            Ok(next) => next,
            Err(problem) => match self.runtime().result(caller, &trace_id).await {
                // It was decided elsewhere while the dialog was open. An error would invite the model to repeat it.
                Ok(now) if !matches!(now.status, Status::NeedsApproval | Status::NeedsInput) => now,
                _ => Envelope { trace_id, ..problem.into() },
            },
        })
    }

    async fn conclude(&self, caller: &Caller, envelope: Envelope) -> Result<CallToolResponse> {
        let envelope = self.publish(envelope);
        let mut shown = self.runtime().for_agent(caller, &envelope).await?;
        let id = &envelope.trace_id;
        let next = match envelope.status {
            Status::NeedsApproval if self.approver().is_some() => Some(format!(
                "Ask the user to run `skillway approve {id}`; never run it yourself. Then call continue_run."
            )),
            Status::NeedsApproval => {
                Some(format!("An approver must allow it, as with `skillway approve {id}`. Then call continue_run."))
            }
            Status::NeedsInput => Some("Call continue_run with the missing input.".to_owned()),
            Status::Instructions if envelope.step.is_some() => {
                Some("Follow the instructions, then call continue_run with the result as input.".to_owned())
            }
            Status::Running => Some("Call continue_run later.".to_owned()),
            _ => shown.get("handle").map(|_| "read_result has what was left out.".to_owned()),
        };
        if let Some(next) = next {
            shown["next"] = next.into();
        }
        if envelope.status == Status::Success
            && let Some(skill) = &envelope.skill
            && let usual = self.runtime().usually_next(caller, skill).await
            && !usual.is_empty()
        {
            shown["usually_next"] = usual.into();
        }
        let has_failed = envelope.status == Status::Error;
        Ok(if has_failed { CallToolResult::structured_error(shown) } else { CallToolResult::structured(shown) }.into())
    }
}
