//! Renders envelopes, with the HTTP status that goes with each.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use skillway::{Code, Envelope, Problem, Running, Status};

use super::{Server, Slot, public};

pub type Answer<T> = Result<T, Refusal>;

/// A request that came to nothing. The gate renders it again, without the paths that only the server can recognise.
#[derive(Clone, Debug)]
pub struct Refusal(Problem);

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = render(self.0.clone().into());
        response.extensions_mut().insert(self);
        response
    }
}

/// The last step of every keyed response.
pub fn finish(server: &Server, mut response: Response) -> Response {
    match response.extensions_mut().remove::<Refusal>() {
        Some(Refusal(problem)) => refuse(server, problem),
        None => response,
    }
}

/// What a handler refused with, fit to show to a key.
pub fn take_refusal(server: &Server, response: &mut Response) -> Option<Problem> {
    let Refusal(mut problem) = response.extensions_mut().remove()?;
    public::problem(server, &mut problem);
    Some(problem)
}

pub fn refuse(server: &Server, problem: Problem) -> Response {
    outcome(server, problem.into())
}

/// The answer to a request that set a run going. Its status says how the run went.
pub fn outcome(server: &Server, envelope: Envelope) -> Response {
    render(public::envelope(server, envelope))
}

/// Waits for the run, or only until it is on record. Either way it keeps its slot until it stops.
pub async fn settle(server: &Server, running: Running, wait: bool, slot: Slot) -> Response {
    if wait || !running.is_under_way().await {
        return outcome(server, running.finish().await);
    }
    let accepted = Envelope { trace_id: running.trace_id().to_owned(), ..Envelope::default() };
    tokio::spawn(async move { drop((running.finish().await, slot)) });
    render(accepted)
}

fn render(envelope: Envelope) -> Response {
    let problem = envelope.error.as_ref();
    let status = match problem {
        Some(problem) => {
            StatusCode::from_u16(problem.kind().http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
        }
        None if envelope.status == Status::Running => StatusCode::ACCEPTED,
        None => StatusCode::OK,
    };
    let mut response = (status, Json(&envelope)).into_response();
    let is_busy = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
    let wait = problem.and_then(|problem| problem.retry_after_ms.or((is_busy && problem.retryable).then_some(0)));
    if let Some(milliseconds) = wait {
        response.headers_mut().insert(header::RETRY_AFTER, milliseconds.div_ceil(1000).max(1).into());
    }
    if problem.is_some_and(|problem| problem.is(Code::Unauthenticated)) {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
