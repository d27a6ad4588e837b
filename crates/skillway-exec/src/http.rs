//! Sends an `http` call's request, to granted hosts only.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::net::SocketAddr;

use parking_lot::Mutex;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response, Url, redirect};
use serde_json::Value;
use skillway_engine::{Admitted, Cause, Failure, HttpRequest};
use skillway_sandbox::{HostError, resolve_host};
use skillway_skill::contract::Run;
use skillway_skill::{Code, Problem};
use tower::util::MapResponseLayer;

use crate::client::{client_builder, root_cause};
use crate::secrets::Secrets;
use crate::{Attempt, Runners, policy, response};

const MOST_REDIRECTS: usize = 10;
const MOST_CLIENTS: usize = 64;
/// Any other header may be a credential, so only these follow a redirect to another origin.
const HARMLESS: [HeaderName; 4] = [header::ACCEPT, header::ACCEPT_LANGUAGE, header::CONTENT_TYPE, header::USER_AGENT];

tokio::task_local! {
    /// Whether the request at hand has a connection. Until it has, not a byte of it has been sent.
    static CONNECTED: Cell<bool>;
}

struct Exchange {
    method: Method,
    url: Url,
    headers: HeaderMap,
    json: Option<Value>,
    json_holds_secret: bool,
    /// A server has answered a write by pointing at its result, so no later failure means that nothing happened.
    acted: bool,
}

pub(crate) async fn run(
    runners: &Runners,
    call: &Admitted,
    shown: &HttpRequest,
    secrets: &Secrets,
    attempt: &Attempt,
) -> Result<Value, Failure> {
    let contract = call.call().skill.contract();
    let Some(Run::Http(http)) = &contract.run else { return Err(Failure::refused(Code::Internal, "no `http` key")) };
    let mut request = HttpRequest::new(http, call.scope(), &secrets.0)?;
    if contract.idempotent && !request.headers.keys().any(|name| name.eq_ignore_ascii_case("idempotency-key")) {
        request.headers.insert("Idempotency-Key".into(), attempt.idempotency_key.clone());
    }
    if let Some(parent) = attempt.traceparent
        && !request.headers.keys().any(|name| name.eq_ignore_ascii_case("traceparent"))
    {
        request.headers.insert("traceparent".into(), parent.to_string());
    }
    let mut exchange = Exchange::new(request, shown)?;
    let answer = async {
        let answer = exchange.follow(call).await?;
        response::read(answer, runners.limits.output_mb, contract, &secrets.redactor()).await
    };
    let stopped =
        |stop| Err(Failure::new(if CONNECTED.with(Cell::get) { Cause::Broke } else { Cause::NotReached }, stop));
    let bounded = async { attempt.bounded("the request", answer).await.unwrap_or_else(stopped) };
    let result = CONNECTED.scope(Cell::new(false), bounded).await;
    result.map_err(|failure| if exchange.acted { Failure { cause: Cause::Broke, ..failure } } else { failure })
}

fn web_address(parsed: Option<Url>) -> Option<Url> {
    parsed.filter(|url| matches!(url.scheme(), "http" | "https"))
}

impl Exchange {
    fn new(request: HttpRequest, shown: &HttpRequest) -> Result<Self, Problem> {
        let invalid = |what: String| Problem::new(Code::InvalidSkill, format!("{what} is not valid in HTTP"));
        let url = web_address(request.url.parse().ok())
            .ok_or_else(|| Problem::new(Code::InvalidInput, format!("`{}` is not an http or https URL", shown.url)))?;
        let mut headers = HeaderMap::new();
        for (name, value) in &request.headers {
            let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            headers.extend([parsed.ok_or_else(|| invalid(format!("the header `{name}`")))?]);
        }
        let method = request.method.parse().map_err(|_| invalid(format!("the method `{}`", request.method)))?;
        let json_holds_secret = request.json != shown.json;
        Ok(Self { method, url, headers, json: request.json, json_holds_secret, acted: false })
    }

    /// The first answer that is not a redirect.
    async fn follow(&mut self, call: &Admitted) -> Result<Response, Failure> {
        let unusable = |message: String| Failure::new(Cause::Reported, Problem::new(Code::SkillFailed, message));
        for _ in 0..=MOST_REDIRECTS {
            let answer = self.send(call).await?;
            let status = answer.status().as_u16();
            let (301..=303 | 307 | 308, Some(location)) = (status, answer.headers().get(header::LOCATION)) else {
                return Ok(answer);
            };
            self.acted |= call.writes() && matches!(status, 302 | 303);
            let is_read = matches!(self.method, Method::GET | Method::HEAD);
            // Browsers turn a moved POST into a GET, which would report a write that never happened as a success.
            if !is_read && (status == 303 || (status == 302 && self.method == Method::POST)) {
                (self.method, self.json) = (Method::GET, None);
                self.headers.remove(header::CONTENT_TYPE);
            }
            let next = web_address(self.url.join(&String::from_utf8_lossy(location.as_bytes())).ok())
                .ok_or_else(|| unusable("the server redirected to something other than an http or https URL".into()))?;
            if next.origin() != self.url.origin() {
                if self.json.is_some() && self.json_holds_secret {
                    let message = "the server redirected to another origin, and the request's body holds a secret";
                    return Err(Failure::refused(Code::PermissionDenied, message));
                }
                let kept = self.headers.iter().filter(|(name, _)| HARMLESS.contains(name));
                self.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
            }
            self.url = next;
        }
        Err(unusable(format!("the server redirected more than {MOST_REDIRECTS} times")))
    }

    async fn send(&self, call: &Admitted) -> Result<Response, Failure> {
        CONNECTED.with(|connected| connected.set(false));
        let host = self.url.host_str().unwrap_or_default();
        let port = self.url.port_or_known_default().unwrap_or_default();
        let addresses = resolve_host(&policy::host_rules(call.access())?, host, port).await;
        let client = pinned_client(&self.url, addresses.map_err(|error| unresolved(call, &error))?)?;
        let mut request = client.request(self.method.clone(), self.url.clone()).headers(self.headers.clone());
        if let Some(json) = &self.json {
            request = request.json(json);
        }
        request.send().await.map_err(|error| {
            let (cause, what) = match error.is_connect() || error.is_builder() {
                true => (Cause::NotReached, "could not be reached"),
                false => (Cause::Broke, "did not answer"),
            };
            let message = format!("{host}:{port} {what}: {}", root_cause(&error.without_url()));
            Failure::new(cause, Problem::new(Code::Unavailable, message))
        })
    }
}

fn unresolved(call: &Admitted, error: &HostError) -> Failure {
    match (error.missing_rule(), error) {
        (Some(rule), _) => {
            let trust = policy::trust_command(call, &Default::default());
            let mend = format!("A person can add `{rule}` to the skill's `permissions.network`, and then run: {trust}");
            Failure::refused(Code::PermissionDenied, format!("{error}. {mend}"))
        }
        (None, HostError::Invalid) => Failure::refused(Code::InvalidInput, error.to_string()),
        (None, _) => Failure::new(Cause::NotReached, Problem::new(Code::Unavailable, error.to_string())),
    }
}

/// A client that can connect only to the addresses that were checked. It is kept because reading the platform's roots is
/// slow. Its connections are not, since a write sent down one that had just closed would have an unknown outcome.
fn pinned_client(url: &Url, mut addresses: Vec<SocketAddr>) -> Result<Client, Problem> {
    static CLIENTS: Mutex<BTreeMap<(String, Vec<SocketAddr>), Client>> = Mutex::new(BTreeMap::new());
    let mut builder = client_builder().resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
    addresses.sort();
    let key = (url.origin().ascii_serialization(), addresses);
    let mut clients = CLIENTS.lock();
    if let Some(client) = clients.get(&key) {
        return Ok(client.clone());
    }
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    // With no pool, a connection is made by the task that asked for it.
    builder = builder.connector_layer(MapResponseLayer::new(|connection| {
        CONNECTED.with(|connected| connected.set(true));
        connection
    }));
    let builder = builder.no_proxy().redirect(redirect::Policy::none()).retry(reqwest::retry::never());
    let client = (builder.pool_max_idle_per_host(0).build()).map_err(|error| {
        Problem::new(Code::MissingDependency, format!("HTTPS cannot start: {}", root_cause(&error)))
    })?;
    if clients.len() >= MOST_CLIENTS {
        clients.clear();
    }
    clients.insert(key, client.clone());
    Ok(client)
}
