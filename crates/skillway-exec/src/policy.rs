//! What an admitted call's processes may touch, and the environment that they start with.

use std::path::Path;

use skillway_engine::{Access, Admitted};
use skillway_sandbox::{HostRule, Job, Policy};
use skillway_skill::{Code, Problem, Result};

use crate::secrets::Secrets;
use crate::snapshot::Files;
use crate::{Attempt, Runners, Workspace};

pub(crate) fn of(runners: &Runners, call: &Admitted, files: &Files, workspace: &Workspace) -> Result<Policy> {
    let (skill, access) = (&call.call().skill.skill, call.access());
    let granted = |paths: &[String]| paths.iter().map(|path| workspace.granted_path(path)).collect::<Result<Vec<_>>>();
    let mut read = granted(&access.read)?;
    read.extend_from_slice(call.paths());
    // Instructions name files by the skill's real folder, so that stays readable when a snapshot is what runs.
    let own = [&files.folder, &files.common, &skill.folder, &skill.common].into_iter().flatten();
    Ok(Policy {
        read,
        write: granted(&access.write)?,
        never: vec![runners.state.clone()],
        exempt: own.map(|folder| workspace.own_folder(folder)).collect::<Result<_>>()?,
        network: host_rules(access)?,
        report_hosts: false,
        limits: runners.limits,
    })
}

/// Fails on access that could never be given.
pub fn check_access(access: &Access) -> Result<()> {
    host_rules(access).map(drop)
}

pub(crate) fn host_rules(access: &Access) -> Result<Vec<HostRule>> {
    let parse = |host: &String| host.parse().map_err(|error| Problem::new(Code::InvalidSkill, format!("{error}")));
    access.network.iter().map(parse).collect()
}

pub(crate) fn environment(
    call: &Admitted,
    files: &Files,
    secrets: &Secrets,
    attempt: &Attempt,
) -> Vec<(String, String)> {
    let mut variables = secrets.0.clone();
    if let Some(common) = &files.common {
        for name in ["SKILLWAY_COMMON", "PYTHONPATH"] {
            variables.insert(name.to_owned(), common.to_string_lossy().into_owned());
        }
    }
    if call.call().skill.contract().idempotent {
        variables.insert("SKILLWAY_IDEMPOTENCY_KEY".to_owned(), attempt.idempotency_key.clone());
    }
    variables.extend(attempt.traceparent.map(|parent| ("TRACEPARENT".to_owned(), parent.to_string())));
    variables.into_iter().collect()
}

/// Puts `folder` first among the places that Python imports from.
pub(crate) fn add_python_path(job: &mut Job, folder: &Path) {
    let folder = folder.to_string_lossy();
    match job.env.iter_mut().find(|(name, _)| name == "PYTHONPATH") {
        Some((_, path)) => *path = format!("{folder}:{path}"),
        None => job.env.push(("PYTHONPATH".to_owned(), folder.into_owned())),
    }
}

/// The shell line that grants the call's skill what it declares or, if it is a plain one, `access`.
pub(crate) fn trust_command(call: &Admitted, access: &Access) -> String {
    let skill = &call.call().skill.skill;
    let mut words = vec!["skillway", "trust", &skill.name];
    let Access { network, secrets, read, write, .. } = access;
    for (flag, values) in [("--network", network), ("--secret", secrets), ("--read", read), ("--write", write)] {
        words.extend(values.iter().filter(|_| !skill.is_executable()).flat_map(|value| [flag, value]));
    }
    shlex::try_join(words).unwrap_or_default()
}
