//! One `[models.NAME]` entry of the config.

use std::num::NonZeroU32;

use genai::adapter::AdapterKind;
use reqwest::Url;
use serde::Deserialize;
use skillway_engine::Job;
use skillway_skill::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// Any server with OpenAI's Chat Completions API.
    OpenAi,
    Anthropic,
    Gemini,
    Ollama,
}

#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    /// The API that it speaks. `openai` is any server with OpenAI's Chat Completions API.
    pub provider: Provider,
    /// The provider's name for the model.
    pub model: String,
    /// The server's address. For Anthropic and Gemini it includes the version (`/v1`, `/v1beta`); for Ollama it has no
    /// path. Default: the provider's own.
    #[schemars(with = "Option<String>")]
    pub base_url: Option<BaseUrl>,
    /// The environment variable that holds the key. Without it no key is sent, whatever the environment has.
    pub api_key_env: Option<String>,
    /// The only jobs that it is given. Default: all but `answer`.
    pub jobs: Option<Vec<Job>>,
    /// The time for one reply, with its retries. Default: 20s; for `follow`, what the skill has left.
    pub timeout: Option<Duration>,
    /// Dropped if the server says that the model takes none. Default: 0.2.
    pub temperature: Option<f64>,
    /// The most tokens in one reply. Default: 4096.
    pub max_tokens: Option<NonZeroU32>,
    /// Tokens sent and received while following one skill, checked before each turn. Default: 200000.
    pub token_budget: Option<NonZeroU32>,
    /// Replies while following one skill. Default: 20.
    pub max_turns: Option<NonZeroU32>,
}

/// Its path ends in a slash, so that a path joined to it does not replace the last part.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(Url);

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("`base_url` must be an address that starts with http:// or https://")?;
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok(Self(url))
    }
}

impl ModelSettings {
    pub(super) fn adapter(&self) -> AdapterKind {
        match self.provider {
            Provider::OpenAi => AdapterKind::OpenAI,
            Provider::Anthropic => AdapterKind::Anthropic,
            Provider::Gemini => AdapterKind::Gemini,
            Provider::Ollama => AdapterKind::Ollama,
        }
    }

    pub(super) fn address(&self) -> &str {
        match (&self.base_url, self.provider) {
            (Some(url), _) => url.0.as_str(),
            (None, Provider::OpenAi) => "https://api.openai.com/v1/",
            (None, Provider::Anthropic) => "https://api.anthropic.com/v1/",
            (None, Provider::Gemini) => "https://generativelanguage.googleapis.com/v1beta/",
            (None, Provider::Ollama) => "http://localhost:11434/",
        }
    }
}
