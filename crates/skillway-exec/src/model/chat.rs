//! A conversation with a model, in terms that are the same for every provider.

use genai::chat::{ChatMessage, ChatRequest, Tool, ToolCall, ToolResponse};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Chat {
    pub(super) request: ChatRequest,
    /// What the server is asked to hold the reply to.
    pub(super) schema: Option<Value>,
}

/// A whole reply: not refused, cut short or empty.
#[derive(Clone, Debug)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolUse>,
}

#[derive(Clone, Debug)]
pub struct ToolUse(pub(super) ToolCall);

impl Chat {
    pub fn new(system: impl Into<String>, user: impl Into<String>) -> Self {
        Self { request: ChatRequest::from_user(user).with_system(system), schema: None }
    }

    /// The schema goes into the prompt as well, since not every server can enforce one.
    pub fn answered_as(mut self, schema: Value) -> Self {
        self.request
            .system
            .get_or_insert_default()
            .push_str(&format!("\nReply with only JSON of this schema: {schema}"));
        Self { schema: Some(schema), ..self }
    }

    pub fn offer(&mut self, name: &str, description: &str, parameters: Value) {
        self.request
            .tools
            .get_or_insert_default()
            .push(Tool::new(name).with_description(description).with_schema(parameters));
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.request.messages.push(ChatMessage::user(text.into()));
    }

    /// All results of one turn go in one message, as Anthropic and Gemini require.
    pub fn give_results(&mut self, results: Vec<(ToolUse, String)>) {
        let response = |(call, text): (ToolUse, String)| ToolResponse::from_tool_call(&call.0, text);
        self.request.messages.push(results.into_iter().map(response).collect::<Vec<_>>().into());
    }

    /// A rough count of what the next call sends.
    pub fn tokens(&self) -> u64 {
        let system = self.request.system.as_ref().map_or(0, String::len);
        (system + self.request.messages.iter().map(ChatMessage::size).sum::<usize>()).div_ceil(4) as u64
    }
}

impl Reply {
    /// The text as JSON, which models often put in a code fence.
    pub fn json(&self) -> Option<Value> {
        let fenced = || Some(self.text.split_once("```")?.1.rsplit_once("```")?.0.trim_start_matches("json"));
        serde_json::from_str(&self.text).ok().or_else(|| serde_json::from_str(fenced()?).ok())
    }
}

impl ToolUse {
    pub fn name(&self) -> &str {
        &self.0.fn_name
    }

    pub fn arguments(&self) -> &Value {
        &self.0.fn_arguments
    }
}
