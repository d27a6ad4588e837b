//! `replay`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde_json::{Value, json};
use skillway::{Envelope, Frame, LiveStep, Problem, Recording, Result, SavedCase, Verdict};

use super::envelope;
use super::session::Session;
use super::terminal::{self, bold, clip, dim, green, safe, yellow};

#[derive(Args)]
#[command(group(ArgGroup::new("mode").args(["step", "live", "export", "save_case", "print_case"])))]
pub struct Replay {
    /// A run's trace_id, or a file that --export wrote
    #[arg(value_name = "ID")]
    run: String,
    /// Show each event and what followed from it; on a terminal, one at a time
    #[arg(long)]
    step: bool,
    /// Run the read-only steps again with today's skills, and show the differences
    #[arg(long)]
    live: bool,
    /// Write the run to a new file, to replay elsewhere; `-` is standard output
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// Add the run to its skill's tests/cases.yaml
    #[arg(long)]
    save_case: bool,
    /// Print the run as a case for tests/cases.yaml
    #[arg(long)]
    print_case: bool,
}

impl Replay {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let is_id = self.run.len() == 32 && self.run.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_file = !is_id && (self.run.contains(['.', '/']) || Path::new(&self.run).exists());
        if is_file && (self.live || self.save_case) {
            let message = "a run from a file is only replayed; it cannot run skills or change them";
            return Err(Problem::new(skillway::Code::PermissionDenied, message));
        }
        if self.live {
            return live(session, &self.run).await;
        }
        if self.save_case {
            return Ok(show_case(session, &session.runtime()?.save_case(&session.caller(), &self.run).await?));
        }
        let recording = match is_file {
            true => Recording::read(self.run.as_ref())?,
            false => session.runtime()?.recording(&session.caller(), &self.run).await?,
        };
        match self.export {
            Some(path) => export(session, &recording, &path),
            None if self.print_case => Ok(show_case(session, &recording.to_case()?)),
            None => replay(session, &recording, self.step).await,
        }
    }
}

async fn replay(session: &Session, recording: &Recording, by_step: bool) -> Result<u8> {
    let replay = recording.replay()?;
    let divergence = replay.divergence();
    if by_step && !session.json {
        step_through(&replay.frames).await;
    }
    let mut about = json!({"diverged": divergence.is_some(), "divergence": divergence});
    if by_step {
        about["events"] = json!(replay.frames);
    }
    let status = show(session, &replay.envelope, about);
    let Some(divergence) = divergence else {
        if !session.json {
            terminal::note(&dim(format!("The replay agrees with all {} recorded events.", replay.frames.len())));
        }
        return Ok(status);
    };
    terminal::warn(format!("the replay diverges from the record at {divergence}"));
    Ok(1)
}

/// The envelope, which as JSON gains `replay`.
fn show(session: &Session, envelope: &Envelope, about: Value) -> u8 {
    if !session.json {
        // With no id there is no hint at a next command, which may not be possible here.
        return envelope::show(session, &Envelope { trace_id: String::new(), ..envelope.clone() });
    }
    let mut whole = json!(envelope);
    whole["replay"] = about;
    terminal::print_json(&whole);
    envelope.exit_status()
}

async fn step_through(frames: &[Frame]) {
    let mut pauses = terminal::is_interactive();
    for (number, frame) in (1..).zip(frames) {
        let event = &frame.entry.event;
        let mut fields = json!(event).as_object().cloned().unwrap_or_default();
        let is_empty = |value: &Value| value.is_null() || *value == json!([]);
        fields
            .retain(|name, value| !["type", "step", "skills", "access", "kept"].contains(&&**name) && !is_empty(value));
        let mut lines = vec![format!("{number:>3} {} {}", bold(event.name()), clip(event.step().unwrap_or(""), 80))];
        lines.extend(
            fields.iter().map(|(name, value)| format!("      {} {}", dim(name), clip(&value.to_string(), 160))),
        );
        for call in &frame.calls {
            let next = format!("{}, attempt {}: {}", call.step, call.attempt, json!(call.input));
            lines.push(format!("    {} {}", green("next"), clip(&next, 160)));
        }
        lines.extend(frame.divergence.iter().map(|why| format!("    {} {}", yellow("diverges"), clip(why, 400))));
        terminal::print(&lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n"));
        if pauses && number < frames.len() {
            pauses = terminal::prompt("Enter for the next, c to continue:").await.is_some_and(|key| key.is_empty());
        }
    }
}

async fn live(session: &Session, id: &str) -> Result<u8> {
    let live = session.runtime()?.replay_live(&session.caller(), id).await?;
    if !session.json {
        terminal::print(&live.steps.iter().flat_map(live_lines).collect::<Vec<_>>().join("\n"));
    }
    let changed = live.steps.iter().any(|step| step.verdict != Verdict::Same);
    Ok(show(session, &live.envelope, json!({"changed": changed, "steps": live.steps})))
}

fn live_lines(step: &LiveStep) -> Vec<String> {
    let verdict = match step.verdict {
        Verdict::Same => green("same"),
        Verdict::Changed => yellow("changed"),
        Verdict::Added => yellow("added"),
        Verdict::Removed => yellow("removed"),
    };
    let source = if step.from_record { dim(" (not run; from the record)") } else { String::new() };
    let short = |value: &Value| clip(&value.to_string(), 70);
    let differences = step.differences.iter().map(|difference| {
        format!("  {}: {} -> {}", clip(&difference.path, 70), short(&difference.recorded), short(&difference.live))
    });
    [format!("{} {verdict}{source}", bold(&step.step))].into_iter().chain(differences).collect()
}

fn export(session: &Session, recording: &Recording, path: &Path) -> Result<u8> {
    if path == Path::new("-") {
        terminal::print_json(recording);
        return Ok(0);
    }
    let write = || {
        // It is readable by its owner only, as the journal is.
        let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        file.write_all(format!("{:#}\n", json!(recording)).as_bytes())?;
        file.persist_noclobber(path).map_err(|failed| failed.error)
    };
    write().map_err(|error| Problem::io("write", path, error))?;
    let text = |_: &_| safe(format!("Wrote {}. It holds the run's request, inputs and results.", path.display()));
    session.print(&json!({"trace_id": recording.trace_id, "path": path.to_string_lossy()}), text);
    Ok(0)
}

fn show_case(session: &Session, saved: &SavedCase) -> u8 {
    session.print(saved, |saved| match &saved.path {
        Some(path) => safe(format!("Added a case to {}.", path.display())),
        None => safe(saved.yaml.trim_end()),
    });
    saved.warnings.iter().for_each(terminal::warn);
    0
}
