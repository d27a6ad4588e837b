//! Runs one of a plain skill's scripts in the sandbox.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use skillway_engine::{Access, Admitted, Cause, Failure, Redactor, Script};
use skillway_sandbox::{Echo, Ending, Job, Outcome, Stream, find_program};
use skillway_skill::{Code, Problem, Result};
use tokio::sync::mpsc;

use crate::command::{how_it_ended, not_started};
use crate::secrets::Secrets;
use crate::{Attempt, Runners, line_ends, packages, policy};

/// A script's inline metadata and its first line lie within this.
const HEAD_BYTES: u64 = 1 << 20;

/// Neither the result nor a failure holds a secret.
pub(crate) async fn run(
    runners: &Runners,
    call: &Admitted,
    script: &Script,
    secrets: &Secrets,
    attempt: &Attempt,
) -> Result<Value, Failure> {
    let skill = &call.call().skill;
    let files = runners.snapshots.files(skill)?;
    let (Some(copy), Some(original)) = (&files.folder, &skill.skill.folder) else {
        return Err(Failure::refused(Code::NotFound, format!("`{}` has no folder, and so no scripts", skill.name())));
    };
    // Instructions name scripts by the skill's real folder.
    let path = Path::new(&script.path);
    let path = inside(copy, path.strip_prefix(original).unwrap_or(path))?;
    let source = head(&path)?;
    let (program, mut args) = interpreter(&path, &source).ok_or_else(|| {
        Problem::new(Code::InvalidInput, format!("`{}` is not a Python, shell or Node script", script.path))
    })?;
    line_ends::check_script(&program, &path)?;
    args.push(path.to_string_lossy().into_owned());
    args.extend(script.args.iter().cloned());

    let workspace = attempt.workspace.root();
    let mut job = Job {
        args,
        env: policy::environment(call, &files, secrets, attempt),
        stdin: script.stdin.clone().into_bytes(),
        timeout: attempt.timeout,
        cancel: attempt.cancel.clone(),
        ..Job::new(program, workspace.clone().unwrap_or_else(|_| "/".into()))
    };
    let mut policy = policy::of(runners, call, &files, &attempt.workspace)?;
    policy.read.extend(workspace.clone());
    policy.report_hosts = true;
    if job.program == "python3" {
        // Scripts written to start in their skill's folder import `scripts.helper`.
        policy::add_python_path(&mut job, copy);
        packages::provide(runners, call, &source, &mut job, &mut policy).await?;
    }
    if workspace.is_err() {
        start_in_scratch(&mut job)?;
    }
    let (redactor, (sender, printed)) = (secrets.redactor(), mpsc::unbounded_channel());
    job.echo = runners.echo.is_some().then_some(sender);
    // Python holds back what it prints to a pipe.
    job.env.extend(job.echo.is_some().then(|| ("PYTHONUNBUFFERED".to_owned(), "1".to_owned())));
    let running = async {
        match runners.forward_stdin {
            true => skillway_sandbox::run_with_input(job, &policy, tokio::io::stdin()).await,
            false => skillway_sandbox::run(job, &policy).await,
        }
    };
    let (outcome, ()) = tokio::join!(running, relay(printed, &redactor, runners.echo.as_ref()));
    let mut outcome = outcome.map_err(not_started)?;
    (outcome.stdout, outcome.stderr) = (redactor.bytes(&outcome.stdout), redactor.bytes(&outcome.stderr));
    // A host's name is in lower case by now, so it is dropped if it could spell a secret.
    let spells_secret = |host: &String| secrets.0.values().any(|s| s.len() >= 8 && host.contains(&s.to_lowercase()));
    outcome.refused_hosts.retain(|host| !spells_secret(host));
    match outcome.ending {
        Ending::Exited(0) => Ok(data(&outcome)),
        _ => Err(failure(call, &outcome, &workspace, attempt)),
    }
}

/// Passes output on as it comes, except for what may yet turn out to be the start of a secret.
async fn relay(mut printed: mpsc::UnboundedReceiver<(Stream, Vec<u8>)>, redactor: &Redactor, echo: Option<&Echo>) {
    let Some(echo) = echo else { return };
    let mut held: [Vec<u8>; 2] = Default::default();
    let pass_on = |stream, bytes: &[u8]| {
        if !bytes.is_empty() {
            let _ = echo.send((stream, redactor.bytes(bytes)));
        }
    };
    while let Some((stream, bytes)) = printed.recv().await {
        let held = &mut held[stream as usize];
        held.extend(bytes);
        let settled = redactor.settled(held);
        pass_on(stream, held.drain(..settled).as_slice());
    }
    for stream in [Stream::Stdout, Stream::Stderr] {
        pass_on(stream, &held[stream as usize]);
    }
}

/// The real path of a file that lies in `folder`.
pub(crate) fn inside(folder: &Path, relative: &Path) -> Result<PathBuf> {
    let name = relative.display();
    let outside = || Problem::new(Code::PermissionDenied, format!("`{name}` is outside the skill's folder"));
    if !relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    match (folder.join(relative).canonicalize(), folder.canonicalize()) {
        (Ok(real), Ok(folder)) if !real.starts_with(&folder) => Err(outside()),
        (Ok(real), Ok(_)) if real.is_file() => Ok(real),
        _ if folder.join(relative).is_symlink() => Err(outside()),
        _ => Err(Problem::new(
            Code::NotFound,
            format!("the skill has no file `{name}`; `skillway show` lists its files"),
        )),
    }
}

pub(crate) fn head(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    (File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut bytes)))
        .map_err(|error| Problem::io("read", path, error))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// The program and its options. A shebang's own path is not used, since it describes the author's machine.
fn interpreter(path: &Path, source: &str) -> Option<(String, Vec<String>)> {
    let line = source.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
    let base = |word: &str| word.rsplit('/').next().unwrap_or_default().to_owned();
    let mut words = line.split_whitespace().skip_while(|word| base(word) == "env" || word.starts_with('-'));
    let named = words.next().map(base).unwrap_or_default();
    let options = words.map(str::to_owned).collect();
    let (program, options) = match (named.as_str(), path.extension().and_then(|extension| extension.to_str())) {
        (name, _) if name.starts_with("python") => ("python3", options),
        (name @ ("sh" | "bash" | "dash" | "zsh" | "node"), _) => (name, options),
        ("uv", _) | (_, Some("py")) => ("python3", Vec::new()),
        (_, Some("sh" | "bash")) => (if find_program("bash").is_some() { "bash" } else { "sh" }, Vec::new()),
        (_, Some("js" | "mjs" | "cjs")) => ("node", Vec::new()),
        _ => return None,
    };
    Some((program.to_owned(), options))
}

/// The scratch folder does not exist until the sandbox does, so a fixed shell line steps into it.
fn start_in_scratch(job: &mut Job) -> Result<(), Failure> {
    let program = std::mem::replace(&mut job.program, "sh".to_owned());
    let found = if program.contains('/') { Some(program.clone().into()) } else { find_program(&program) };
    let found = found.ok_or_else(|| not_started(skillway_sandbox::Error::ProgramNotFound(program)))?;
    let line = ["-c", r#"cd && exec "$@""#, "sh", &found.to_string_lossy()].map(str::to_owned);
    job.args.splice(..0, line);
    Ok(())
}

fn data(outcome: &Outcome) -> Value {
    let exit_code = match outcome.ending {
        Ending::Exited(status) => Some(status),
        Ending::Signalled(signal) => Some(128 + signal),
        _ => None,
    };
    let mut data = json!({ "exit_code": exit_code });
    for (name, bytes) in [("stdout", &outcome.stdout), ("stderr", &outcome.stderr)] {
        data[name] = String::from_utf8_lossy(bytes).into();
        if str::from_utf8(bytes).is_err() {
            data[format!("{name}_base64")] = STANDARD.encode(bytes).into();
        }
    }
    data
}

/// The bytes that a script wrote to `stream`, `stdout` or `stderr`, from the `data` of its result.
pub fn script_output(data: &Value, stream: &str) -> Vec<u8> {
    let exact = data[format!("{stream}_base64")].as_str().and_then(|text| STANDARD.decode(text).ok());
    exact.unwrap_or_else(|| data[stream].as_str().unwrap_or_default().into())
}

fn failure(call: &Admitted, outcome: &Outcome, workspace: &Result<PathBuf>, attempt: &Attempt) -> Failure {
    let (cause, code, ended) = how_it_ended(outcome.ending, attempt);
    let mut sentences = vec![format!("the script {ended}")];
    sentences.push(match workspace {
        Ok(root) => format!("It could read its own folder and {}", root.display()),
        Err(problem) => format!("It started in a scratch folder and could read only its own, because {problem}"),
    });
    sentences.push(format!("It was granted {}", call.access()));
    let mut wanted = Access { network: outcome.refused_hosts.clone(), ..Access::default() };
    if !wanted.network.is_empty() {
        sentences.push(format!("It was refused access to {}", wanted.network.join(", ")));
    }
    if let Some(lapsed) = call.lapsed_access() {
        sentences.push(format!("An earlier grant ({lapsed}) lapsed when the skill's files changed"));
        wanted = lapsed.and(&wanted);
    }
    let trust = policy::trust_command(call, &wanted);
    let complaints = String::from_utf8_lossy(&outcome.stderr).to_lowercase();
    let was_denied = ["permission denied", "not permitted", "read-only"].iter().any(|words| complaints.contains(words));
    let choices = "--read PATH, --write PATH, --network HOST or --secret VAR";
    sentences.push(match workspace {
        _ if !wanted.is_empty() => format!("A person can allow that with: {trust}"),
        Ok(root) if was_denied && !call.access().write.iter().any(|path| root.starts_with(path)) => {
            let write = Access { write: vec![root.to_string_lossy().into_owned()], ..Access::default() };
            let command = policy::trust_command(call, &write);
            format!("If it needs more, a person can grant {choices}. To let it write in the workspace: {command}")
        }
        _ => format!("If it needs more, a person can run `{trust}` with {choices}"),
    });
    let mut data = data(outcome);
    data["access"] = json!(call.access());
    data["refused_hosts"] = json!(outcome.refused_hosts);
    let cause = if matches!(outcome.ending, Ending::Exited(_)) { Cause::Reported } else { cause };
    Failure { data: Some(Box::new(data)), ..Failure::new(cause, Problem::new(code, sentences.join(". "))) }
}
