//! Prints the skills in the sources given as arguments as JSON Lines, and their problems to standard error.

use std::process::ExitCode;

use skillway_skill::{Problem, Severity, Source, load, scan};

fn main() -> Result<ExitCode, Problem> {
    let sources: Vec<Source> = std::env::args_os().skip(1).map(Source::parse).collect::<Result<_, _>>()?;
    let found = scan(&sources);
    let mut problems = found.problems;
    for loaded in found.files.iter().map(load) {
        for skill in loaded.skills {
            let (name, description, body, contract) = (skill.name, skill.description, skill.body, skill.contract);
            println!(
                "{}",
                serde_json::json!({"name": name, "description": description, "body": body.trim(), "contract": contract})
            );
        }
        problems.extend(loaded.problems);
    }
    problems.iter().for_each(|problem| eprintln!("{:?}: {problem}", problem.severity));
    let failed = problems.iter().any(|problem| problem.severity == Severity::Error);
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
