//! `trace`: a run as a timeline.

use serde_json::{Value, json};
use skillway::{Event, ModelCall, Object, Outcome, Result, Trace};

use super::session::Session;
use super::terminal::{bold, clip, dim, safe, table};

pub async fn show(session: &Session, id: &str) -> Result<u8> {
    session.print(&session.runtime()?.trace(&session.caller(), id).await?, text);
    Ok(0)
}

fn text(trace: &Trace) -> String {
    let began = trace.events.first().map(|entry| entry.at).unwrap_or_default();
    let timeline = trace.events.iter().map(|entry| {
        let record = json!(entry.event);
        vec![
            dim(format!("{:>9.1} ms", entry.at.duration_since(began).as_secs_f64() * 1e3)),
            bold(record["type"].as_str().unwrap_or_default()),
            safe(record["step"].as_str().unwrap_or_default()),
            clip(&detail(&entry.event), 160),
        ]
    });
    let began = began.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T %Z").to_string();
    let mut text = format!("{} {}\n{}", bold(&trace.trace_id), dim(began), table(timeline));
    if trace.steps.len() > 1 {
        let states = trace.steps.iter().map(|step| {
            let state = json!(step.state).as_str().unwrap_or_default().to_owned();
            vec![
                safe(format!("{}{}", "  ".repeat(step.depth), step.step)),
                state,
                safe(step.error.as_deref().unwrap_or_default()),
            ]
        });
        text += &format!("\n\n{}", table(states));
    }
    text
}

fn detail(event: &Event) -> String {
    let object = |input: &Object| Value::from(input.clone()).to_string();
    match event {
        Event::Requested(origin) => match &origin.request {
            Some(request) => format!("by {}: {request}", origin.caller.name()),
            None => format!("by {}", origin.caller.name()),
        },
        Event::Routed { route, .. } => {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let score = |candidate: &Value| {
                format!("{} {:.2}", text(&candidate["name"]), candidate["score"].as_f64().unwrap_or(0.0))
            };
            let scores: Vec<String> = route["candidates"].as_array().into_iter().flatten().map(score).collect();
            format!("{}: {}", text(&route["decision"]), scores.join(", "))
        }
        Event::NoMatch { .. } => String::new(),
        Event::ChoiceNeeded { question, .. } => question.clone(),
        Event::Abandoned { problem } => format!("{}: {problem}", problem.code),
        Event::Planned { steps, .. } => {
            steps.iter().map(|step| format!("{} {}", step.id, object(&step.input))).collect::<Vec<_>>().join("; ")
        }
        Event::InputNeeded { question, .. } => question.text.clone(),
        Event::Answered { input, .. } => object(input),
        Event::ApprovalNeeded { call, .. } => format!("{}: {}", call.reason, object(&call.input)),
        Event::Approved { by, .. } | Event::Rejected { by, .. } | Event::Resumed { by } | Event::Cancelled { by } => {
            format!("by {by}")
        }
        Event::Started { attempt, input, confirmed_by, .. } => {
            let confirmed = confirmed_by.as_ref().map(|by| format!(", confirmed by {by}")).unwrap_or_default();
            format!("attempt {attempt}{confirmed}: {}", object(input))
        }
        Event::Refused { failure, .. }
        | Event::Finished { outcome: Outcome::Failure(failure), .. }
        | Event::ToolFinished { outcome: Outcome::Failure(failure), .. } => {
            format!("{}: {}", failure.problem.code, failure.problem)
        }
        Event::Finished { outcome: Outcome::Success(success), .. }
        | Event::ToolFinished { outcome: Outcome::Success(success), .. } => {
            format!("{}{}", if success.cached { "from the cache: " } else { "" }, success.data)
        }
        Event::Finished { .. } | Event::ToolFinished { .. } => "instructions handed out".to_owned(),
        Event::ModelCalled(call) => {
            let ModelCall { model, input_tokens, output_tokens, duration_ms, .. } = call;
            let error = call.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            format!(
                "{} by {model}, {input_tokens} + {output_tokens} tokens, {duration_ms:.0} ms{error}",
                call.job.as_str()
            )
        }
        Event::ToolStarted { tool, input, .. } => format!("{tool} {input}"),
        Event::Replied { text, .. } => text.clone(),
        Event::Ended { status, .. } => status.as_str().to_owned(),
    }
}
