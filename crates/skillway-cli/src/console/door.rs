//! Signing in and out, and what every request to the console passes.

use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use skillway::{Caller, Code, Problem, Result, Role};

use super::session::{self, Session, Sessions};
use super::{ASSETS, HOME, layout};
use crate::http::extract::invalid;
use crate::http::reply::{self, Answer, Refusal};
use crate::http::{Server, gate};

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// A request from someone who is signed in.
pub struct Visit {
    pub server: Server,
    pub session: Arc<Session>,
}

impl Visit {
    pub fn caller(&self) -> Caller {
        self.session.key.caller()
    }

    pub fn has(&self, role: Role) -> bool {
        self.session.key.has(role)
    }

    pub fn caller_with(&self, role: Role) -> Result<Caller> {
        self.session.key.require(role).map(|()| self.caller())
    }

    /// For reading runs, and nothing else. A key that administers reads everyone's.
    pub fn reader(&self) -> Result<Caller> {
        if self.has(Role::Administer) {
            return Ok(Caller { own_runs_only: false, ..self.caller() });
        }
        self.caller_with(Role::Call)
    }
}

impl FromRequestParts<Server> for Visit {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Answer<Self> {
        Ok(Self { server: server.clone(), session: session_of(&parts.extensions)? })
    }
}

/// The fields of a form, in order.
#[derive(Default)]
pub struct Posted(pub Vec<(String, String)>);

impl Posted {
    fn parse(body: &[u8]) -> Self {
        // A browser sends every line break as CRLF, whatever was typed.
        Self(form_urlencoded::parse(body).map(|(name, text)| (name.into_owned(), text.replace("\r\n", "\n"))).collect())
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(other, _)| other == name).map(|(_, text)| text.as_str())
    }

    /// Empty when it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }
}

impl FromRequest<Server> for Posted {
    type Rejection = Refusal;

    async fn from_request(request: Request, server: &Server) -> Answer<Self> {
        Ok(Self::parse(&gate::read(server, &mut request.into_body().into_data_stream()).await?))
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// It has the port in it, so that two servers on one host do not sign each other's users out.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = text(headers, "host").and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    format!("skillway{}", port.map(|port| format!("-{port}")).unwrap_or_default())
}

fn set_cookie(headers: &HeaderMap, value: &str, seconds: u64) -> [(HeaderName, String); 1] {
    let (name, is_tls) = (cookie_name(headers), text(headers, "origin").is_some_and(|at| at.starts_with("https:")));
    let secure = if is_tls { "; Secure" } else { "" };
    [(header::SET_COOKIE, format!("{name}={value}; Path={HOME}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}"))]
}

fn session_of(extensions: &axum::http::Extensions) -> Result<Arc<Session>> {
    extensions.get().cloned().ok_or_else(|| Problem::new(Code::Unauthenticated, ""))
}

fn cross_site() -> Problem {
    Problem::new(Code::PermissionDenied, "this form did not come from the console as it is open now; load it again")
}

/// `SameSite` alone would let in a page on another port, or on a sibling domain.
fn is_from_here(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, "host")),
        (None, None) => true,
    }
}

/// Finds the session, refuses other sites' forms, makes a page of any refusal, and adds the protective headers.
pub async fn surround(
    State(server): State<Server>,
    Extension(sessions): Extension<Sessions>,
    mut request: Request,
    next: Next,
) -> Response {
    let name = cookie_name(request.headers());
    let cookies = request.headers().get_all(header::COOKIE).iter().flat_map(HeaderValue::to_str);
    let cookie = (cookies.flat_map(|line| line.split(';')))
        .find_map(|cookie| Some(cookie.trim().strip_prefix(&name)?.strip_prefix('=')?.to_owned()));
    let found = match cookie.filter(|_| !ASSETS.contains(&request.uri().path())) {
        Some(id) => sessions.find(&id).await,
        None => Ok(None),
    };
    let session = found.clone().ok().flatten();
    if let Some(session) = &session {
        request.extensions_mut().insert(Arc::clone(session));
    }
    let is_reading = request.method().is_safe();
    let place = request.uri().path_and_query().filter(|_| is_reading).map_or(HOME, |at| at.as_str()).to_owned();
    let mut response = match found {
        Err(problem) => Refusal::from(problem).into_response(),
        Ok(_) if is_reading || is_from_here(request.headers()) => next.run(request).await,
        Ok(_) => Refusal::from(cross_site()).into_response(),
    };
    if let Some(problem) = reply::take_refusal(&server, &mut response) {
        let page = if problem.is(Code::Unauthenticated) {
            layout::sign_in(&place, &problem.message)
        } else {
            layout::refusal(session.as_deref(), &problem)
        };
        response = (response.status(), page).into_response();
    }
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// The API's own gate, with the session's key.
pub async fn let_in(State(server): State<Server>, request: Request, next: Next) -> Answer<Response> {
    let session = session_of(request.extensions());
    let key = async { server.runtime.let_in(Some(session?.key.clone())).await };
    Ok(gate::pass(&server, key, request, next).await?)
}

fn require_token(session: &Session, posted: &Posted) -> Result<()> {
    (posted.get("token") == session.token).then_some(()).ok_or_else(cross_site)
}

pub async fn check_token(request: Request, next: Next) -> Answer<Response> {
    let (head, body) = request.into_parts();
    // The gate has bounded it.
    let body: Bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(invalid)?;
    if !head.method.is_safe() {
        require_token(&*session_of(&head.extensions)?, &Posted::parse(&body))?;
    }
    Ok(next.run(Request::from_parts(head, Body::from(body))).await)
}

pub async fn sign_in(
    State(server): State<Server>,
    Extension(sessions): Extension<Sessions>,
    headers: HeaderMap,
    request: Request,
) -> Answer<Response> {
    let _slot = server.requests.take()?;
    let posted = Posted::from_request(request, &server).await?;
    let is_page = |next: &&str| next.starts_with(HOME) && next.bytes().all(|byte| byte.is_ascii_graphic());
    let (secret, next) = (posted.get("key").trim(), Some(posted.get("next")).filter(is_page).unwrap_or(HOME));
    match server.runtime.authenticate(secret).await {
        Ok(key) => {
            let id = sessions.begin(&key).await?;
            Ok((set_cookie(&headers, &id, session::LIFE.as_secs()), Redirect::to(next)).into_response())
        }
        Err(problem) if problem.is(Code::Unauthenticated) => {
            Ok((StatusCode::UNAUTHORIZED, layout::sign_in(next, &problem.message)).into_response())
        }
        Err(problem) => Err(problem.into()),
    }
}

/// Outside the gate, so that a key that is over its rate can still leave.
pub async fn sign_out(
    visit: Visit,
    Extension(sessions): Extension<Sessions>,
    headers: HeaderMap,
    posted: Posted,
) -> Answer<Response> {
    require_token(&visit.session, &posted)?;
    sessions.end(&visit.session).await?;
    Ok((set_cookie(&headers, "", 0), Redirect::to(HOME)).into_response())
}
