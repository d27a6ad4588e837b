//! A Python script's inline dependencies (<https://peps.python.org/pep-0723/>).
//!
//! uv runs outside the sandbox, so it never sees the script. It gets names and versions only, takes wheels only, from the
//! index that the operator configured, and puts them in a folder that no interpreter outside the sandbox looks in.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use serde::Deserialize;
use skillway_engine::{Admitted, Cause, Failure};
use skillway_sandbox::{Job, Policy, find_program};
use skillway_skill::contract::Run;
use skillway_skill::{Code, Problem, Result, Skill};

use crate::{Runners, policy, report, script};

const INSTALL_TIMEOUT: Duration = Duration::from_secs(300);

/// Other keys, `[tool.uv]` among them, are ignored.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Metadata {
    dependencies: Vec<String>,
    requires_python: Option<String>,
}

fn metadata(source: &str) -> Result<Metadata> {
    let block = source.lines().map(str::trim_end).skip_while(|line| *line != "# /// script").skip(1);
    let block: Vec<&str> = block.map_while(|line| line.strip_prefix('#')).map(str::trim_start).collect();
    let Some(end) = block.iter().rposition(|line| *line == "///") else { return Ok(Metadata::default()) };
    toml::from_str(&block[..end].join("\n")).map_err(|error| {
        Problem::new(Code::InvalidSkill, format!("the script's `# /// script` block is not valid: {}", error.message()))
    })
}

/// A name with extras, versions and markers, in a form that cannot be read as a URL, a file or an option.
fn requirement(text: &str) -> Result<String> {
    let text = text.trim();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " ._-[],<>=!~*+;'\"()".contains(c);
    if !text.starts_with(|c: char| c.is_ascii_alphanumeric()) || !text.chars().all(is_plain) {
        let message = format!("the script's dependency `{text}` is refused: only names and versions can be installed");
        return Err(Problem::new(Code::InvalidSkill, message));
    }
    // In a name `.` equals `-`, and without one it cannot end like an archive.
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).unwrap_or(text.len());
    Ok(text[..end].replace('.', "-") + &text[end..])
}

/// The script in `[python3, x.py]`, `[uv, run, x.py]` or `[x.py]`, with its place in the list.
pub(crate) fn python_script(run: &Run) -> Option<(usize, &str)> {
    let Run::Command(line) = run else { return None };
    let words: Vec<&str> = line.iter().map(|word| word.0.as_str()).collect();
    let launcher = match words[..] {
        ["uv", "run", ..] => 2,
        [program, ..] => usize::from(program.starts_with("python")),
        [] => return None,
    };
    let (at, word) = words.into_iter().enumerate().skip(launcher).find(|(_, word)| !word.starts_with('-'))?;
    word.ends_with(".py").then_some((at, word))
}

/// What a grant to this skill lets Skillway install.
pub fn packages(skill: &Skill) -> Vec<String> {
    let Some(folder) = &skill.folder else { return Vec::new() };
    let scripts = if skill.is_executable() {
        let runs = skill.contract.run.iter().chain(skill.contract.steps.iter().filter_map(|step| step.run.as_ref()));
        runs.filter_map(python_script).map(|(_, name)| name.to_owned()).collect()
    } else {
        skill.files().unwrap_or_default()
    };
    let declared = |name: &String| {
        let source = script::head(&script::inside(folder, name.as_ref()).ok()?).ok()?;
        (name.ends_with(".py") || source.starts_with("#!")).then(|| metadata(&source).ok())?
    };
    let mut all: Vec<String> = scripts.iter().filter_map(declared).flat_map(|found| found.dependencies).collect();
    all.sort();
    all.dedup();
    all
}

/// Makes the dependencies in `source` importable in the job, whose program becomes the Python that they suit.
/// False when there are none.
pub(crate) async fn provide(
    runners: &Runners,
    call: &Admitted,
    source: &str,
    job: &mut Job,
    policy: &mut Policy,
) -> Result<bool, Failure> {
    let Metadata { dependencies, requires_python } = metadata(source)?;
    if dependencies.is_empty() {
        return Ok(false);
    }
    let wanted = dependencies.iter().map(|text| requirement(text)).collect::<Result<Vec<_>>>()?;
    if !call.is_granted() {
        let (list, lapsed) = (dependencies.join(", "), call.lapsed_access());
        let why = if lapsed.is_some() { "lost its grant when its files changed" } else { "has no grant" };
        let trust = policy::trust_command(call, &lapsed.cloned().unwrap_or_default());
        let message = format!("the script installs packages ({list}), and its skill {why}");
        return Err(Failure::refused(
            Code::PermissionDenied,
            format!("{message}. A person can allow it with: {trust}"),
        ));
    }
    let usual = find_program("python3").and_then(|python| python.canonicalize().ok());
    let key = skillway_engine::fingerprint(serde_json::json!([wanted, requires_python, usual]));
    let place = runners.state.join("python").join(key);
    if !place.join("python").exists() {
        let install = tokio::time::timeout(INSTALL_TIMEOUT, install(&place, &wanted, requires_python, usual));
        let installed = match job.cancel.run_until_cancelled(install).await {
            Some(Ok(result)) => result,
            Some(Err(_)) => Err(missing("uv took more than five minutes")),
            None => return Err(Failure::refused(Code::Cancelled, "stopped while packages were being installed")),
        };
        installed.map_err(|problem| Failure::new(Cause::NotReached, problem))?;
    }
    let python = place.join("python").canonicalize().map_err(|error| Problem::io("open", &place, error))?;
    policy.read.extend(python.ancestors().nth(2).into_iter().flat_map(|prefix| ["bin", "lib"].map(|p| prefix.join(p))));
    policy.exempt.push(place.join("packages"));
    policy::add_python_path(job, &place.join("packages"));
    job.program = python.to_string_lossy().into_owned();
    Ok(true)
}

fn missing(why: impl std::fmt::Display) -> Problem {
    Problem::new(Code::MissingDependency, format!("the script's packages could not be installed: {why}"))
}

async fn install(place: &Path, wanted: &[String], versions: Option<String>, usual: Option<PathBuf>) -> Result<()> {
    let python = match versions {
        // uv would run a program that is named here.
        Some(versions) if !versions.chars().all(|c| c.is_ascii_digit() || " .,<>=!~*".contains(c)) => {
            return Err(Problem::new(Code::InvalidSkill, format!("`requires-python` is not a version: {versions}")));
        }
        Some(versions) => uv(&["python", "find", "--system", "--no-project"], &[versions]).await?.into(),
        None => usual.ok_or_else(|| missing("python3 is not installed"))?,
    };
    let failed = |error: io::Error| Problem::io("install packages in", place, error);
    let parent = place.parent().unwrap_or(place);
    fs::create_dir_all(parent).map_err(failed)?;
    let partial = tempfile::Builder::new().prefix(".partial-").tempdir_in(parent).map_err(failed)?;
    let target = format!("--target={}", partial.path().join("packages").display());
    let interpreter = format!("--python={}", python.display());
    // The folder is read-only to scripts, so bytecode that is not compiled now would be compiled on every run.
    uv(&["pip", "install", "--quiet", "--only-binary=:all:", "--compile-bytecode", &target, &interpreter], wanted)
        .await?;
    std::os::unix::fs::symlink(python, partial.path().join("python")).map_err(failed)?;
    if place.join("python").is_symlink() && !place.join("python").exists() {
        fs::remove_dir_all(place).map_err(failed)?;
    }
    match fs::rename(partial.path(), place) {
        // Another process may have installed the same meanwhile.
        Err(error) if !place.exists() => Err(failed(error)),
        _ => Ok(()),
    }
}

async fn uv(options: &[&str], operands: &[String]) -> Result<String> {
    let program = find_program("uv").ok_or_else(|| missing("uv is not installed; see https://docs.astral.sh/uv/"))?;
    let mut command = tokio::process::Command::new(program);
    // In the workspace, uv would obey a cloned project's `uv.toml`.
    command.current_dir("/").args(options).arg("--no-python-downloads").arg("--").args(operands);
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await.map_err(missing)?;
    if !output.status.success() {
        return Err(missing(report::tail(String::from_utf8_lossy(&output.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
