//! Calls a tool of an MCP server that the config names. Each call has a connection, and a process, of its own.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest, ErrorCode, ServerResult};
use rmcp::service::{PeerRequestOptions, ServiceError};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use skillway_engine::{Cause, Failure, Redactor};
use skillway_sandbox::{Child, Job, Limits, Policy};
use skillway_skill::{Code, Object, Problem};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::client::{client_builder, root_cause};
use crate::command::not_started;
use crate::{Attempt, Runners, report, secrets};

/// All that a server's process inherits.
const INHERITED: [&str; 6] = ["HOME", "PATH", "USER", "LOGNAME", "LANG", "TMPDIR"];
/// How long a server has for each step of leaving.
const GRACE: Duration = Duration::from_millis(500);
const KEPT_LOG_BYTES: usize = 1 << 16;

/// The config's `[mcp_servers.NAME]`. In `url`, `env` and `headers`, `${NAME}` is a secret.
#[derive(Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// The program that serves on standard input and output.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<String>,
    /// More variables for it.
    pub env: BTreeMap<String, String>,
    /// Where it starts. Never the workspace unless you say so, since a cloned project could supply the server's code.
    /// Default: the config's folder.
    pub cwd: Option<PathBuf>,
    /// The address of a server that speaks streamable HTTP.
    pub url: Option<String>,
    /// Headers to send to that address.
    pub headers: BTreeMap<String, String>,
}

impl std::fmt::Debug for McpServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("McpServer").field("command", &self.command).finish_non_exhaustive()
    }
}

impl McpServer {
    pub fn check(&self) -> Result<(), &'static str> {
        match (&self.command, &self.url) {
            (Some(_), None) if self.headers.is_empty() => Ok(()),
            (None, Some(_)) if self.args.is_empty() && self.env.is_empty() && self.cwd.is_none() => Ok(()),
            _ => Err("give either `command` (with `args`, `env`, `cwd`) or `url` (with `headers`)"),
        }
    }

    /// Fills in its secrets, and gives what hides them and any key that is written out in the config.
    async fn unlock(&mut self, runners: &Runners) -> Result<Redactor, Failure> {
        let mut hidden = Redactor::default();
        for text in self.env.values_mut().chain(self.headers.values_mut()).chain(&mut self.url) {
            let names = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.to_owned()));
            let names: Vec<String> = names.collect();
            for (name, value) in secrets::read(&names, runners).await?.0 {
                *text = text.replace(&format!("${{{name}}}"), &value);
                hidden.hide(&value);
            }
        }
        for (name, value) in self.env.iter().chain(&self.headers) {
            let endings = ["key", "token", "secret", "password", "authorization"];
            if endings.iter().any(|ending| name.to_lowercase().ends_with(ending)) {
                hidden.hide(value.strip_prefix("Bearer ").unwrap_or(value));
            }
        }
        Ok(hidden)
    }
}

pub(crate) async fn run(
    runners: &Runners,
    name: &str,
    tool: &str,
    arguments: &Object,
    attempt: &Attempt,
) -> Result<Value, Failure> {
    let mut server = runners.mcp_servers.get(name).cloned().ok_or_else(|| {
        let message = format!("the config names no MCP server `{name}`; add [mcp_servers.{name}] to it");
        Failure::new(Cause::NotReached, Problem::new(Code::MissingDependency, message))
    })?;
    let hidden = server.unlock(runners).await?;
    let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.clone());
    let mut result = match &server.url {
        Some(url) => converse(remote(url, &server.headers)?, request, attempt).await,
        None => local(server, request, &hidden, attempt).await,
    };
    match &mut result {
        Ok(data) => hidden.value(data),
        Err(failure) => {
            hidden.failure(failure);
            failure.problem.message.insert_str(0, &format!("{name}/{tool}: "));
        }
    }
    result
}

fn remote(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, Problem> {
    let invalid = |message: String| Problem::new(Code::InvalidConfig, message);
    let header = |(name, value): (&String, &String)| {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        parsed.ok_or_else(|| invalid(format!("the MCP server's header `{name}` is not valid in HTTP")))
    };
    let headers = headers.iter().map(header).collect::<Result<HashMap<_, _>, _>>()?;
    // A redirect would take the headers along, and a new session would send a write again.
    let client = client_builder().redirect(reqwest::redirect::Policy::none()).build();
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
    let client = client.map_err(|error| invalid(root_cause(&error)))?;
    Ok(StreamableHttpClientTransport::with_client(client, config.reinit_on_expired_session(false)))
}

/// The operator's server is not confined. The sandbox's supervisor still starts it, so that it ends with the call.
async fn local(
    server: McpServer,
    request: CallToolRequestParams,
    hidden: &Redactor,
    attempt: &Attempt,
) -> Result<Value, Failure> {
    let inherited = INHERITED.into_iter().filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
    let folder = server.cwd.unwrap_or_else(|| "/".into());
    let program = crate::expand_home(server.command.unwrap_or_default());
    let job = Job {
        args: server.args,
        env: inherited.chain(server.env).collect(),
        timeout: Duration::MAX,
        ..Job::new(program.to_string_lossy(), folder)
    };
    let stop = job.cancel.clone();
    let policy = Policy { limits: Limits { enabled: false, ..Limits::default() }, ..Policy::default() };
    let Child { stdin, stdout, stderr, mut process } =
        skillway_sandbox::spawn(job, &policy).await.map_err(not_started)?;
    let log = tokio::spawn(last_words(stderr));
    let mut result = converse((stdout, stdin), request, attempt).await;
    if tokio::time::timeout(GRACE, process.wait()).await.is_err() {
        stop.cancel();
        process.wait().await;
    }
    if let Err(failure @ Failure { cause: Cause::NotReached | Cause::Broke, .. }) = &mut result
        && let Ok(Ok(log)) = tokio::time::timeout(GRACE, log).await
        && !log.trim_ascii().is_empty()
    {
        let log = hidden.bytes(log.trim_ascii());
        failure.problem.message += &format!("; its log ends: {}", report::tail(&String::from_utf8_lossy(&log)));
    }
    result
}

async fn last_words(mut stream: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut log = Vec::new();
    while stream.read_buf(&mut log).await.is_ok_and(|count| count > 0) {
        if log.len() > 2 * KEPT_LOG_BYTES {
            log.drain(..KEPT_LOG_BYTES);
        }
    }
    log
}

async fn converse<E: std::error::Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    request: CallToolRequestParams,
    attempt: &Attempt,
) -> Result<Value, Failure> {
    let (mut connection, mut sent) = (None, None);
    let exchange = async {
        let connected = ().serve(transport).await.map_err(|error| {
            let message = format!("the server could not be reached: {}", root_cause(&error));
            Failure::new(Cause::NotReached, Problem::new(Code::Unavailable, message))
        })?;
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(request));
        let pending = connection.insert(connected).send_cancellable_request(request, PeerRequestOptions::no_options());
        let pending = pending.await.map_err(failed)?;
        sent = Some(pending.id.clone());
        match pending.await_response().await.map_err(failed)? {
            ServerResult::CallToolResult(result) => data(result),
            _ => Err(failed(ServiceError::UnexpectedResponse)),
        }
    };
    let result = attempt.bounded("the call", exchange).await;
    let Some(mut connection) = connection else {
        let early = |stop: Problem| Failure::new(Cause::NotReached, stop.context("the server was not ready"));
        return result.unwrap_or_else(|stop| Err(early(stop)));
    };
    if result.is_err()
        && let Ok(notice) = serde_json::from_value(json!({ "requestId": sent }))
    {
        let _ = tokio::time::timeout(GRACE, connection.notify_cancelled(notice)).await;
    }
    let _ = connection.close_with_timeout(GRACE).await;
    result.unwrap_or_else(|stop| Err(Failure::new(Cause::Broke, stop)))
}

fn failed(error: ServiceError) -> Failure {
    let refusals = [ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND, ErrorCode::INVALID_PARAMS];
    match error {
        ServiceError::McpError(error) => {
            let cause = if refusals.contains(&error.code) { Cause::Reported } else { Cause::Broke };
            Failure::new(cause, Problem::new(Code::SkillFailed, error.message))
        }
        other => {
            let message = format!("the server gave no result: {}", root_cause(&other));
            Failure::new(Cause::Broke, Problem::new(Code::Unavailable, message))
        }
    }
}

fn data(result: CallToolResult) -> Result<Value, Failure> {
    let texts: Vec<&str> = result.content.iter().filter_map(|part| Some(part.as_text()?.text.as_str())).collect();
    let text = texts.join("\n");
    if result.is_error == Some(true) {
        let message = if text.is_empty() { "the tool reported an error" } else { &text };
        let plain = || Failure::new(Cause::Reported, Problem::new(Code::SkillFailed, message));
        return Err(report::read(&text).err().unwrap_or_else(plain));
    }
    Ok(match result.structured_content {
        Some(structured) => structured,
        None if texts.len() < result.content.len() => json!({ "text": text, "content": result.content }),
        None => serde_json::from_str(&text).unwrap_or_else(|_| json!({ "text": text })),
    })
}
