//! Each page's commands run in order in one shell, as a reader would paste them.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use clap::error::ErrorKind;

use super::assert_none;
use super::page::{Block, Mark, Page, pages};
use crate::harness::{User, repository, skip};

/// The port in the manual, which the test replaces with a free one.
const PORT: &str = ":8750";
/// What a page's shell inherits: where programs and models are, and how to fetch those.
const INHERITED: [&str; 8] = ["PYENV_", "HF_", "SSL_", "LANG", "LC_", "TMPDIR", "HTTPS_PROXY", "https_proxy"];

struct Step {
    line: usize,
    command: String,
    status: i32,
    /// Lines that it must print, in this order.
    output: Vec<String>,
}

fn steps(block: &Block) -> Vec<Step> {
    let (mut steps, mut is_open) = (Vec::<Step>::new(), false);
    for (line, text) in (block.line + 1..).zip(block.text.lines()) {
        match (steps.last_mut(), text.strip_prefix("#>")) {
            (Some(step), _) if is_open => write!(step.command, "\n{text}").unwrap(),
            (Some(step), Some(output)) => step.output.push(output.to_owned()),
            _ if text.trim().is_empty() || text.starts_with('#') => continue,
            _ => steps.push(Step { line, command: text.to_owned(), status: 0, output: Vec::new() }),
        }
        let step = steps.last_mut().unwrap();
        if let Some((_, status)) = text.split_once(" # ").and_then(|(_, comment)| comment.split_once("exits with ")) {
            step.status = status.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap();
        }
        is_open = step.output.is_empty() && !is_whole(&step.command);
    }
    steps
}

fn is_whole(command: &str) -> bool {
    let parsed = || Command::new("bash").args(["-n", "-c", command]).output().unwrap();
    !command.ends_with('\\') && parsed().stderr.is_empty()
}

/// Runs of spaces count as one, and `…` is any text.
fn is_shown(shown: &str, printed: &str) -> bool {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (shown, printed) = (squeeze(shown), squeeze(printed));
    let mut parts = shown.split('…');
    let Some(mut rest) = printed.strip_prefix(parts.next().unwrap()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts.all(|part| rest.split_once(part).map(|(_, after)| rest = after).is_some()) && rest.ends_with(last)
}

/// A user with a new home, in a folder that has the checkout's examples.
fn shell(user: &User) -> Command {
    let copied = Command::new("cp").arg("-R").arg(repository().join("examples")).arg(user.path("work")).status();
    assert!(copied.unwrap().success());
    fs::create_dir(user.path("home")).unwrap();
    let binary = Path::new(env!("CARGO_BIN_EXE_skillway")).parent().unwrap();
    let caches = std::env::var_os("XDG_CACHE_HOME").map_or(std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let mut shell = Command::new("bash");
    shell.env_clear().env("HF_HOME", caches.join("huggingface"));
    shell.envs(std::env::vars().filter(|(name, _)| INHERITED.iter().any(|start| name.starts_with(start))));
    shell.env("PATH", format!("{}:{}", binary.display(), std::env::var("PATH").unwrap()));
    shell.env("HOME", user.path("home")).env("OUT", user.path("state")).current_dir(user.path("work"));
    shell.stdin(Stdio::null());
    shell
}

fn run(page: &Page) -> Result<(), String> {
    let mut script = String::from("set -o pipefail\ntrap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n");
    let mut all = Vec::new();
    for block in &page.blocks {
        if let Some(Mark::File(path)) = &block.mark {
            writeln!(script, "mkdir -p \"$(dirname {path})\"; cat >{path} <<'END'\n{}END", block.text).unwrap();
        } else if block.language == "sh" && block.mark.is_none() {
            for step in steps(block) {
                let Step { line, command, status, .. } = &step;
                let is_tame = command.contains("--listen") && command.contains(" &");
                if command.contains("skillway") && command.contains(" serve") && !is_tame {
                    return Err(page.fault(*line, format!("write `serve --listen 127.0.0.1{PORT} &`")));
                }
                writeln!(script, "{{ {command}\n}} >\"$OUT/{line}\" 2>&1; was=$?").unwrap();
                writeln!(script, "echo $was >\"$OUT/{line}.status\"; [ $was = {status} ] || exit").unwrap();
                all.push(step);
            }
        }
    }
    if all.is_empty() {
        return Ok(());
    }
    let (user, free) = (User::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let port = format!(":{}", free.port());
    shell(&user).arg(user.write("page.sh", script.replace(PORT, &port))).status().unwrap();
    all.iter().try_for_each(|step| {
        let printed = user.read(&format!("state/{}", step.line)).replace(&port, PORT);
        let status = user.read(&format!("state/{}.status", step.line));
        let fault = |what| Err(page.fault(step.line, format!("{}\n{what}. It printed:\n{printed}", step.command)));
        if status.trim().parse() != Ok(step.status) {
            return fault(format!("exited with {}, not {}", status.trim(), step.status));
        }
        let mut lines = printed.lines();
        let absent = step.output.iter().find(|shown| !lines.any(|line| is_shown(shown, line)));
        absent.map_or(Ok(()), |shown| fault(format!("did not print `{}`", shown.trim())))
    })
}

#[test]
fn every_page_runs() {
    if ["curl", "jq"].iter().any(|program| Command::new(program).arg("--version").output().is_err()) {
        return skip("the manual's commands need curl and jq");
    }
    let only = std::env::var("PAGE").unwrap_or_default();
    let waiting = Mutex::new(pages().into_iter().filter(|page| page.path.to_string_lossy().contains(&only)));
    let next = || waiting.lock().unwrap().next();
    let work = || std::iter::from_fn(next).filter_map(|page| run(&page).err()).collect::<Vec<_>>();
    let faults = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(work)).map(|worker| worker.join().unwrap()));
    assert_none(faults.concat());
}

#[test]
fn a_page_fails_on_a_wrong_status_or_output() {
    let passes = |commands: &str| run(&Page::parse(Path::new("page.md"), &format!("```sh\n{commands}\n```"))).is_ok();
    assert!(passes("A='1\n2  3 4'\necho \"$A\"\n#> 1\n#> 2 … 4\nfalse # exits with 1"));
    for wrong in ["false", "true # exits with 3", "false | cat", "echo 172\n#> 72", "printf 'a\\nb'\n#> b\n#> a"] {
        assert!(!passes(wrong), "{wrong}");
    }
}

/// What clap finds wrong with a line that calls `skillway`.
fn usage_error(line: &str) -> Option<clap::Error> {
    let words = shlex::split(&line.replace("\\\n", " "))?;
    let is_setting = |word: &String| word.contains('=');
    let call = words.into_iter().skip_while(is_setting).take_while(|word| !word.starts_with(['|', '&', '<', '>']));
    let call: Vec<String> = call.collect();
    let parsed = (call.first()? == "skillway").then(|| skillway_cli::command().try_get_matches_from(call))?;
    parsed.err().filter(clap::Error::use_stderr)
}

#[test]
fn commands_that_are_not_run_parse() {
    assert!(usage_error("A=1 skillway list --none | head").is_some());
    let mut faults = Vec::new();
    for page in pages() {
        let exempt = page.blocks.iter().filter(|block| block.language == "sh" && block.mark == Some(Mark::NotRun));
        for step in exempt.flat_map(steps) {
            faults.extend(usage_error(&step.command).map(|error| page.fault(step.line, error)));
        }
        // A sentence may leave out arguments or give placeholders, but names only commands and options that exist.
        for (line, code) in page.inline_code.iter().filter(|(_, code)| !code.contains("COMMAND")) {
            let is_unknown =
                |error: &clap::Error| matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand);
            faults.extend(usage_error(code).filter(is_unknown).map(|error| page.fault(*line, error)));
        }
    }
    assert_none(faults);
}
