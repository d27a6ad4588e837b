//! The command line. Each command keeps its arguments and its output in a module of its own.

mod advice;
mod batch;
mod completions;
mod conversation;
mod decide;
mod diff;
mod doctor;
mod envelope;
mod erase;
mod eval;
mod exec;
mod export;
mod feedback;
mod help;
mod hook;
mod index;
mod install;
mod interrupt;
mod keys;
mod lint;
mod list;
mod mcp;
mod new;
mod plan;
mod progress;
mod prompt;
mod release;
mod replay;
mod report;
mod route;
mod run;
mod runs;
mod serve;
pub(crate) mod session;
mod setup;
mod store;
pub(crate) mod terminal;
mod test;
mod trace;
mod trials;
mod trust;

use std::ffi::OsString;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use skillway::{Code, Decision, Envelope, Problem, Result};

use self::session::Session;

const WRONG_USAGE: u8 = 2;
/// How long a command spends on pruning, when that is due.
const PRUNING: Duration = Duration::from_millis(50);
/// How long an exit waits for logs and spans.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Picks the right skill for a request, runs it in a sandbox, checks the result and records it.
#[derive(Parser)]
#[command(name = "skillway", version)]
struct Cli {
    #[command(flatten)]
    session: Session,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the skills, and any problems in their files
    List,
    /// Show one skill: its description, parameters, access and instructions
    Show(list::Show),
    /// Say which skills fit a request, and why
    Route(route::Route),
    /// Teach the router which skill a request is for, or note that a result had to be corrected
    Feedback(feedback::Feedback),
    /// Measure routing on requests whose right skill is known
    Eval(eval::Eval),
    /// Fetch the routing model and index the skills now, so that no request has to wait
    Index(index::Index),
    /// Show what `ask` would run, without running it
    Plan(plan::Plan),
    /// Answer a request: pick the skill, fill its parameters and run it
    Ask(run::Ask),
    /// Run a skill by name
    Run(run::Run),
    /// Run one of a plain skill's scripts in the sandbox
    Exec(exec::Exec),
    /// Let a waiting write run
    Approve(decide::Id),
    /// Refuse a waiting write
    Reject(decide::Id),
    /// Answer a run's question, or go on with a run that was interrupted
    Resume(decide::Resume),
    /// Stop a run and everything under it
    Cancel(decide::Id),
    /// Grant a skill the access that it needs; list or revoke grants
    Trust(trust::Trust),
    /// Say what this machine enforces, and what is missing
    Doctor,
    /// Show what a change to a skill does, including the requests that it would move
    Diff(diff::Diff),
    /// Check a skill and make an immutable release of it
    Publish(release::Publish),
    /// List, review, promote, roll back and pin releases
    Release(release::ReleaseCommand),
    /// Install, update or remove skills
    Install(install::Install),
    /// List recent runs
    Runs(runs::Runs),
    /// Show what happened in a run
    Trace(decide::Id),
    /// Go through a recorded run again, export it, or turn it into a test
    Replay(replay::Replay),
    /// Erase runs, or a caller's whole history
    Erase(erase::Erase),
    /// Remove what is past its retention now
    Prune,
    /// Move the state from SQLite into PostgreSQL
    #[command(subcommand)]
    Store(store::Store),
    /// Start a skill, or write the example library
    New(new::New),
    /// Check skills for mistakes, vague descriptions and look-alikes
    Lint(lint::Lint),
    /// Run the cases in each skill's tests/cases.yaml
    Test(test::Test),
    /// Write skills in the strict form that every host accepts
    Export(export::Export),
    /// Print the JSON Schema of skillway.yaml, for editors
    Schema,
    /// Show how the skills are doing, and which to fix, write or retire
    Report(report::Report),
    /// Serve the skills over HTTP
    Serve(serve::Serve),
    /// Make, list and revoke keys for `serve`
    #[command(subcommand)]
    Keys(keys::Keys),
    /// Plug Skillway into Claude Code, Codex or Gemini CLI
    Setup(setup::Setup),
    /// Answer an agent's prompt hook with the skills that fit; always exits 0
    Hook(hook::Hook),
    /// Print a compact index of skills for a system prompt, or tool definitions
    Prompt(prompt::Prompt),
    /// Serve the skills to an agent over MCP, on standard input and output
    Mcp(mcp::Mcp),
    /// Print the script that lets a shell complete commands and options
    Completions(completions::Completions),
}

impl Command {
    async fn run(self, session: &Session) -> Result<u8> {
        match self {
            Self::List => list::list(session).await,
            Self::Show(show) => show.run(session).await,
            Self::Route(route) => route.run(session).await,
            Self::Feedback(feedback) => feedback.run(session).await,
            Self::Eval(eval) => eval.run(session).await,
            Self::Index(index) => index.run(session).await,
            Self::Plan(plan) => plan.run(session).await,
            Self::Ask(ask) => ask.run(session).await,
            Self::Run(run) => run.run(session).await,
            Self::Exec(exec) => exec.run(session).await,
            Self::Approve(run) => run.decide(session, Decision::Approve { fingerprints: None }).await,
            Self::Reject(run) => run.decide(session, Decision::Reject).await,
            Self::Resume(resume) => resume.run(session).await,
            Self::Cancel(run) => run.decide(session, Decision::Cancel).await,
            Self::Trust(trust) => trust.run(session).await,
            Self::Doctor => Ok(doctor::run(session).await),
            Self::Diff(diff) => diff.run(session).await,
            Self::Publish(publish) => publish.run(session).await,
            Self::Release(release) => release.run(session).await,
            Self::Install(install) => install.run(session).await,
            Self::Runs(runs) => runs.run(session).await,
            Self::New(new) => new.run(session),
            Self::Lint(lint) => lint.run(session).await,
            Self::Test(test) => test.run(session).await,
            Self::Export(export) => export.run(session).await,
            Self::Completions(completions) => Ok(completions.run()),
            Self::Schema => new::schema(),
            Self::Report(report) => report.run(session).await,
            Self::Serve(serve) => serve.run(session).await,
            Self::Keys(keys) => keys.run(session).await,
            Self::Mcp(mcp) => mcp.run(session).await,
            Self::Trace(run) => trace::show(session, &run.id).await,
            Self::Replay(replay) => replay.run(session).await,
            Self::Erase(erase) => erase.run(session).await,
            Self::Store(store) => store.run(session).await,
            Self::Prune => erase::prune(session).await,
            Self::Setup(setup) => setup.run(session).await,
            Self::Hook(hook) => Ok(hook.run(session)),
            Self::Prompt(prompt) => prompt.run(session).await,
        }
    }

    /// Commands that add to the journal also prune it, once their result is out.
    async fn run_and_tidy(self, session: &Session) -> Result<u8> {
        let prunes = matches!(self, Self::Ask(_) | Self::Run(_) | Self::Exec(_));
        let has_scratch =
            matches!(self, Self::Test(_) | Self::Publish(_) | Self::Diff(_) | Self::Install(_) | Self::Replay(_));
        let work = self.run(session);
        let status = if has_scratch { interrupt::tidily(Box::pin(work)).await } else { work.await };
        let prune = async {
            if prunes && let Ok(runtime) = session.runtime() {
                runtime.prune_if_due(PRUNING).await.unwrap_or_else(terminal::warn);
            }
        };
        // Another process may hold the database for long. An unfinished transaction is undone.
        let (_, is_sent) = tokio::join!(tokio::time::timeout(LAST_WORDS, prune), skillway::flush_telemetry(LAST_WORDS));
        if !is_sent {
            // Standard error may be the very pipe that is full, so not even this may hold up the exit.
            let warn = || terminal::warn("the collector or the log was too slow, so some spans or lines may be lost");
            let _ = tokio::time::timeout(PRUNING, tokio::task::spawn_blocking(warn)).await;
        }
        status
    }

    /// One thread starts fastest, and is all that a single request needs.
    fn threads(&self) -> tokio::runtime::Builder {
        match self {
            Self::Serve(_) => {
                // Each thread keeps buffers of its own, and work that computes gains nothing from more than a few a core.
                let cores = std::thread::available_parallelism().map_or(1, usize::from);
                let mut threads = tokio::runtime::Builder::new_multi_thread();
                threads.max_blocking_threads(6 + 2 * cores);
                threads
            }
            _ => tokio::runtime::Builder::new_current_thread(),
        }
    }
}

/// The whole command line, with its help.
pub fn command() -> clap::Command {
    help::complete(Cli::command())
}

/// Runs the command in `arguments`, whose first is the program's name, and gives the exit status.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let parsed = command().try_get_matches_from(&arguments).and_then(|matches| Cli::from_arg_matches(&matches));
    let (session, command) = match parsed {
        // Before anything that could fail with another status than 0.
        Ok(Cli { session, command: Command::Hook(hook) }) => return hook.run(&session),
        Ok(Cli { session, command }) => (session, command),
        Err(error) if error.use_stderr() && hook::is_meant(&arguments, Command::has_subcommand) => {
            return hook::give_up(error);
        }
        Err(error) => {
            let (is_mistake, text) = (error.use_stderr(), advice::on_usage(error).render().ansi().to_string());
            if is_mistake {
                terminal::note(text.trim_end())
            } else {
                terminal::print(text.trim_end())
            }
            return terminal::exit_status(if is_mistake { WRONG_USAGE } else { 0 });
        }
    };
    let threads = command.threads().enable_all().build();
    let result = threads.map_err(|error| Problem::new(Code::Internal, error.to_string())).and_then(|threads| {
        let result = threads.block_on(command.run_and_tidy(&session));
        // A thread may still be blocked on the terminal, and must not hold up the exit.
        threads.shutdown_background();
        result
    });
    terminal::exit_status(result.unwrap_or_else(|problem| envelope::show(&session, &Envelope::from(problem))))
}
