//! Keeps secrets and `sensitive` fields out of results and the journal.

use serde_json::Value;
use skillway_skill::{Object, Problem, Schema};

use crate::{Action, Envelope, Event, Failure, Outcome, Proposal, Question, Span, bound, encodings};

const MASK: &str = "[redacted]";

/// The values to hide, wherever they turn up.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// Longest first, so that a value that holds another is hidden whole.
    values: Vec<String>,
}

pub(crate) fn has_sensitive_fields(schema: &Schema) -> bool {
    fn marked(json: &Value) -> bool {
        match json {
            Value::Object(members) => json["sensitive"] == true || members.values().any(marked),
            Value::Array(items) => items.iter().any(marked),
            _ => false,
        }
    }
    marked(schema.json())
}

impl Redactor {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Whether something in the value has been hidden.
    pub fn has_masked(value: &Value) -> bool {
        value.to_string().contains(MASK)
    }

    /// Hides a secret, in every common encoding.
    pub fn hide(&mut self, value: &str) {
        self.add(value, encodings::all_forms(value));
    }

    fn add(&mut self, value: &str, forms: impl IntoIterator<Item = String>) {
        if value.trim().is_empty() {
            return;
        }
        // The mask stands for itself, so that a second pass finds no short value inside it.
        for form in forms.into_iter().chain([MASK.to_owned()]) {
            if !self.values.contains(&form) {
                let at = self.values.partition_point(|known| known.len() >= form.len());
                self.values.insert(at, form);
            }
        }
    }

    /// Hides every text and number in `value`.
    pub fn hide_all(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text, encodings::own_forms(text)),
            Value::Number(number) => self.add(&number.to_string(), [number.to_string()]),
            Value::Array(items) => items.iter().for_each(|item| self.hide_all(item)),
            Value::Object(members) => members.values().for_each(|member| self.hide_all(member)),
            Value::Bool(_) | Value::Null => {}
        }
    }

    /// Hides the parts of a value that its schema marks `sensitive`.
    pub fn hide_sensitive(&mut self, schema: Option<&Schema>, value: impl FnOnce() -> Value) {
        let Some(schema) = schema.filter(|schema| has_sensitive_fields(schema)) else { return };
        let _infallible = bound::walk(schema.json(), &[schema.json()], &mut value(), &mut |schemas, part| {
            if schemas.iter().any(|schema| schema["sensitive"] == true) {
                self.hide_all(part);
            }
            Ok(())
        });
    }

    pub fn text(&self, text: &mut String) {
        if self.values.iter().any(|value| text.contains(value)) {
            // Pieces are split off first, so that a short value is not found again inside the mask.
            let mut pieces = vec![text.as_str()];
            for value in &self.values {
                pieces = pieces.into_iter().flat_map(|piece| piece.split(value.as_str())).collect();
            }
            *text = pieces.join(MASK);
        }
    }

    /// Leaves bytes that are not text as they are.
    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut result = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            let mut text = chunk.valid().to_owned();
            self.text(&mut text);
            result.extend([text.as_bytes(), chunk.invalid()].into_iter().flatten());
        }
        result
    }

    /// How much of a stream's start can be hidden by itself, whatever follows it.
    pub fn settled(&self, bytes: &[u8]) -> usize {
        let longest = self.values.first().map_or(0, String::len);
        let spans = |start: usize, cut: usize| {
            let rest = &bytes[start..];
            let is_here = |value: &[u8]| rest.starts_with(value) || value.starts_with(rest);
            self.values.iter().any(|value| start + value.len() > cut && is_here(value.as_bytes()))
        };
        let mut cut = bytes.len();
        while let Some(start) = (cut.saturating_sub(longest)..cut).find(|&start| spans(start, cut)) {
            cut = start;
        }
        cut
    }

    pub fn value(&self, value: &mut Value) {
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => self.text(text),
            Value::Number(number) if self.values.contains(&number.to_string()) => *value = MASK.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(members) => self.object(members),
            _ => {}
        }
    }

    pub fn object(&self, object: &mut Object) {
        object.values_mut().for_each(|member| self.value(member));
        // A short value such as "a" is in most field names by chance, so only a long one is hidden there.
        let reveals = |key: &String| self.values.iter().any(|value| value.len() >= 8 && key.contains(value));
        if object.keys().any(reveals) {
            for (mut key, member) in std::mem::take(object) {
                if reveals(&key) {
                    self.text(&mut key);
                }
                object.insert(key, member);
            }
        }
    }

    pub fn problem(&self, problem: &mut Problem) {
        self.texts([&mut problem.message, &mut problem.user_message]);
        if problem.kind().as_str() != problem.code {
            self.text(&mut problem.code);
        }
    }

    pub fn failure(&self, failure: &mut Failure) {
        self.problem(&mut failure.problem);
        failure.data.iter_mut().for_each(|data| self.value(data));
    }

    pub fn envelope(&self, envelope: &mut Envelope) {
        envelope.data.iter_mut().for_each(|data| self.value(data));
        envelope.error.iter_mut().for_each(|error| self.problem(error));
        self.texts(envelope.reply.iter_mut().chain(envelope.unmatched.iter_mut().flatten()));
        envelope.steps.iter_mut().for_each(|step| self.envelope(step));
    }

    pub(crate) fn span(&self, span: &mut Span) {
        span.error.iter_mut().for_each(|problem| self.problem(problem));
        let facts = &mut span.attributes;
        self.texts(facts.text.iter_mut().chain(facts.candidates.iter_mut().map(|candidate| &mut candidate.why)));
        facts.output.iter_mut().for_each(|output| self.value(output));
        for parameter in &mut facts.parameters {
            self.value(&mut parameter.value);
            self.texts(&mut parameter.words);
        }
    }

    /// Touches only what came from callers and skills, so the event still replays.
    pub fn event(&self, event: &mut Event) {
        match event {
            Event::Requested(origin) => self.texts(&mut origin.request),
            Event::Routed { request, route } => {
                self.text(request);
                self.value(route);
            }
            Event::NoMatch { candidates } | Event::ChoiceNeeded { candidates, .. } => {
                candidates.iter_mut().for_each(|candidate| self.value(candidate));
            }
            Event::Abandoned { problem } => self.problem(problem),
            Event::Planned { steps, unmatched, .. } => {
                self.texts(unmatched);
                for step in steps {
                    self.object(&mut step.input);
                    self.value(&mut step.sources);
                    self.text(&mut step.arguments);
                    step.open.iter_mut().for_each(|open| self.question(open));
                }
            }
            Event::InputNeeded { question, .. } => self.question(question),
            Event::Answered { input, sources, open, .. } => {
                self.object(input);
                self.value(sources);
                open.iter_mut().for_each(|open| self.question(open));
            }
            Event::ApprovalNeeded { call, .. } => self.proposal(call),
            Event::Started { input, paths, .. } => {
                self.object(input);
                paths.retain(|path| !self.values.iter().any(|value| path.to_string_lossy().contains(value)));
            }
            Event::Refused { failure, .. } => self.failure(failure),
            Event::Finished { outcome, .. } | Event::ToolFinished { outcome, .. } => self.outcome(outcome),
            Event::ModelCalled(call) => call.error.iter_mut().for_each(|problem| self.problem(problem)),
            Event::ToolStarted { input, .. } => self.value(input),
            Event::Replied { text, .. } => self.text(text),
            Event::Approved { .. }
            | Event::Rejected { .. }
            | Event::Resumed { .. }
            | Event::Lost { .. }
            | Event::Paused
            | Event::Cancelled { .. }
            | Event::Ended { .. } => {}
        }
    }

    pub(crate) fn outcome(&self, outcome: &mut Outcome) {
        match outcome {
            Outcome::Failure(failure) => self.failure(failure),
            Outcome::Success(success) => {
                self.value(&mut success.data);
                self.texts(&mut success.reply);
                success.instead_of.iter_mut().for_each(|problem| self.problem(problem));
            }
            Outcome::Instructions(instructions) => self.text(&mut instructions.text),
        }
    }

    fn question(&self, question: &mut Question) {
        self.text(&mut question.text);
        self.object(&mut question.offered);
    }

    fn proposal(&self, proposal: &mut Proposal) {
        self.object(&mut proposal.input);
        // A short value could be guessed from a digest of it.
        proposal.fingerprint.clear();
        match &mut proposal.run {
            Action::Command(line) => self.texts(line),
            Action::Script(script) => self.texts(script.args.iter_mut().chain([&mut script.stdin])),
            Action::Mcp { arguments, .. } => self.object(arguments),
            Action::Prompt(text) => self.text(text),
            Action::Http(request) => {
                self.texts(request.headers.values_mut().chain([&mut request.url]));
                request.json.iter_mut().for_each(|json| self.value(json));
            }
            Action::Function(_) | Action::Instructions | Action::Steps => {}
        }
    }

    fn texts<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        texts.into_iter().for_each(|text| self.text(text));
    }
}
