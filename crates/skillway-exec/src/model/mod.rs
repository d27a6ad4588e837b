//! Calls a language model that the config names.

mod chat;
mod fault;
mod settings;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use genai::chat::{ChatMessage, ChatOptions, ChatResponse, ChatResponseFormat, JsonSpec};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, Headers, ModelIden, ServiceTarget};
use skillway_engine::{Job, ModelCall, Redactor};
use skillway_skill::{Code, Problem, Result};
use tokio::time::Instant;

pub use self::chat::{Chat, Reply, ToolUse};
pub use self::settings::{BaseUrl, ModelSettings, Provider};

const TEMPERATURE: f64 = 0.2;
const MAX_TOKENS: u32 = 4096;
const BACKOFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(750)];
const LONGEST_ERROR: usize = 300;

#[derive(Debug)]
pub struct Model {
    /// Of its entry in the config.
    pub name: String,
    pub settings: ModelSettings,
    client: OnceLock<Result<Client>>,
    /// Learned from the server's first complaint, since no list of model names stays true.
    takes_temperature: AtomicBool,
}

impl Model {
    pub fn new(name: String, settings: ModelSettings) -> Self {
        Self { name, settings, client: OnceLock::new(), takes_temperature: AtomicBool::new(true) }
    }

    /// The model's next turn, which is added to `chat`, and the journal's record of the call.
    pub async fn reply(&self, chat: &mut Chat, job: Job, timeout: Duration) -> (Result<Reply>, ModelCall) {
        let began = Instant::now();
        let late =
            || Problem::new(Code::Timeout, format!("gave no reply within {}", skillway_skill::Duration(timeout)));
        let sent =
            tokio::time::timeout(timeout, self.send(chat, began + timeout)).await.unwrap_or_else(|_| Err(late()));
        let usage = sent.as_ref().map(|response| response.usage.clone()).unwrap_or_default();
        let reply = sent.and_then(|response| take_turn(chat, response)).map_err(|problem| self.describe(problem));
        let count = |tokens: Option<i32>| tokens.and_then(|tokens| tokens.try_into().ok()).unwrap_or(0);
        let record = ModelCall {
            job,
            step: None,
            entry: self.name.clone(),
            model: self.settings.model.clone(),
            input_tokens: count(usage.prompt_tokens),
            output_tokens: count(usage.completion_tokens),
            duration_ms: began.elapsed().as_micros() as f64 / 1e3,
            error: reply.as_ref().err().cloned(),
        };
        (reply, record)
    }

    async fn send(&self, chat: &Chat, deadline: Instant) -> Result<ChatResponse> {
        let (client, key) = (self.client()?, self.key()?);
        let mut options = self.options(chat, key.as_deref());
        let mut backoff = BACKOFF.into_iter();
        loop {
            let target = self.target(key.clone());
            let problem = match client.exec_chat(target, chat.request.clone(), Some(&options)).await {
                Ok(response) => return Ok(response),
                Err(error) => fault::of_error(error),
            };
            let message = problem.message.to_lowercase();
            let objects_to =
                |words: &[&str]| problem.is(Code::ModelFailed) && words.iter().any(|w| message.contains(w));
            if objects_to(&["temperature"]) && options.temperature.take().is_some() {
                self.takes_temperature.store(false, Ordering::Relaxed);
                continue;
            }
            if objects_to(&["schema", "response_format", "output_config"]) && options.response_format.take().is_some() {
                continue;
            }
            let asked = Duration::from_millis(problem.retry_after_ms.unwrap_or(0));
            let wait = backoff.next().map(|wait| wait.max(asked)).filter(|_| problem.retryable);
            match wait.filter(|&wait| wait < deadline.duration_since(Instant::now())) {
                Some(wait) => tokio::time::sleep(wait).await,
                None => return Err(problem),
            }
        }
    }

    fn options(&self, chat: &Chat, key: Option<&str>) -> ChatOptions {
        let settings = &self.settings;
        let is_ollama = settings.provider == Provider::Ollama;
        // genai passes neither a schema nor a key on to Ollama.
        let format = |schema: &serde_json::Value| {
            if is_ollama { ChatResponseFormat::JsonMode } else { JsonSpec::new("reply", schema.clone()).into() }
        };
        ChatOptions {
            temperature: (self.takes_temperature.load(Ordering::Relaxed))
                .then_some(settings.temperature.unwrap_or(TEMPERATURE)),
            max_tokens: Some(settings.max_tokens.map_or(MAX_TOKENS, u32::from)),
            response_format: chat.schema.as_ref().map(format),
            extra_headers: key.filter(|_| is_ollama).map(|key| ("Authorization", format!("Bearer {key}")).into()),
            capture_raw_body: Some(true),
            normalize_reasoning_content: Some(true),
            ..ChatOptions::default()
        }
    }

    /// Says everything, so that genai looks up neither a provider's usual variable nor its address.
    fn target(&self, key: Option<String>) -> ServiceTarget {
        let address = self.settings.address();
        let auth = match key {
            None if self.settings.provider == Provider::OpenAi && !address.contains('?') => {
                AuthData::RequestOverride { url: format!("{address}chat/completions"), headers: Headers::default() }
            }
            key => AuthData::Key(key.unwrap_or_default()),
        };
        let model = ModelIden::new(self.settings.adapter(), self.settings.model.clone());
        ServiceTarget { endpoint: Endpoint::from_owned(address), auth, model }
    }

    /// Where it would be called, without what a URL may hide a key in; or why it cannot be. Nothing is sent.
    pub fn check(&self) -> Result<String> {
        self.key().map_err(|problem| self.describe(problem))?;
        let url = reqwest::Url::parse(self.settings.address());
        Ok(url.map(|url| url.origin().ascii_serialization()).unwrap_or_default())
    }

    fn key(&self) -> Result<Option<String>> {
        let Some(variable) = &self.settings.api_key_env else { return Ok(None) };
        let key = std::env::var(variable).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let unset =
            || Problem::new(Code::MissingDependency, "has no key: the variable that `api_key_env` names is not set");
        key.map(Some).ok_or_else(unset)
    }

    fn client(&self) -> Result<&Client> {
        let build = || {
            let failed =
                |error: &dyn std::fmt::Display| Problem::new(Code::Internal, format!("has no client: {error}"));
            // A redirect would carry Anthropic's and Gemini's key headers to another host.
            let http = crate::client_builder().redirect(reqwest::redirect::Policy::none());
            let http = http.build().map_err(|error| failed(&error))?;
            Client::builder().with_reqwest(http).build().map_err(|error| failed(&error))
        };
        self.client.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    /// A server's message may repeat the key, which goes before the message is cut.
    fn describe(&self, mut problem: Problem) -> Problem {
        let mut redactor = Redactor::default();
        self.key().iter().flatten().for_each(|key| redactor.hide(key));
        redactor.problem(&mut problem);
        let detail: String = problem.message.chars().take(LONGEST_ERROR).collect();
        Problem { message: format!("the model `{}` {detail}", self.name), ..problem }
    }
}

fn take_turn(chat: &mut Chat, response: ChatResponse) -> Result<Reply> {
    if let Some(problem) = fault::of_response(&response) {
        return Err(problem);
    }
    let text = response.texts().concat().trim().to_owned();
    let calls = response.tool_calls().into_iter().cloned().map(ToolUse).collect();
    let turn = response.into_assistant_message_for_tool_use();
    chat.request.messages.push(turn.unwrap_or_else(|| ChatMessage::assistant(text.clone())));
    Ok(Reply { text, calls })
}
