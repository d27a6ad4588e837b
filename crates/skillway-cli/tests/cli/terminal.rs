//! What surrounds every command: closed pipes, full disks, colour and Ctrl-C.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::json;

use crate::harness::{Ran, User, wait_until};

/// Each prints a result, and has this exit status.
const PRINTING: &[(&str, i32)] = &[
    ("--help", 0),
    ("list --help", 0),
    ("--version", 0),
    ("list", 0),
    ("show hello", 0),
    ("route hello", 0),
    ("route --batch requests", 0),
    ("plan --batch requests", 0),
    ("plan hello", 0),
    ("ask zebra", 3),
    ("run hello", 0),
    ("run nothing --json", 1),
    ("run pay", 5),
    ("runs", 0),
    ("lint --strict", 1),
    ("diff hello --json --git nothing", 1),
    ("trust", 0),
    ("feedback", 0),
    ("index", 0),
    ("report", 0),
    ("report --html", 0),
    ("prompt", 0),
    ("schema", 0),
    ("completions bash", 0),
    ("prune", 0),
    ("keys list", 0),
    ("release list", 0),
];

fn library() -> User {
    let user = User::new();
    user.shell_skill("hello", "echo hi", "");
    user.shell_skill("pay", "echo paid", "effect: write");
    user.skill("kit", "Has scripts.", "");
    user.write("work/requests", "{\"request\": \"hello\"}\n");
    user
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

fn interrupt(child: &mut Child) -> ExitStatus {
    assert!(Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success());
    end(child)
}

fn end(child: &mut Child) -> ExitStatus {
    wait_until("it ends", || child.try_wait().unwrap().is_some());
    child.wait().unwrap()
}

fn first_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

/// A command on a terminal of its own, whose screen is the user's file `screen`.
struct Terminal<'a>(&'a User, Child);

impl<'a> Terminal<'a> {
    fn open(user: &'a User, arguments: &[&str], env: &[(&str, &str)]) -> Self {
        let inner = user.command(arguments);
        let words = std::iter::once(inner.get_program()).chain(inner.get_args()).map(|word| word.to_str().unwrap());
        let mut script = Command::new("script");
        script.args(["-qec", &format!("exec {}", shlex::try_join(words).unwrap()), "/dev/null"]);
        script.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?)))).current_dir(user.path("work"));
        script.env_remove("NO_COLOR").env_remove("CI").env("TERM", "xterm").envs(env.iter().copied());
        Self(user, script.stdin(Stdio::piped()).stdout(File::create(user.path("screen")).unwrap()).spawn().unwrap())
    }

    fn answer(&mut self, question: &str, keys: &str) {
        wait_until(question, || self.0.read("screen").contains(question));
        self.1.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    fn close(mut self) -> (Option<i32>, String) {
        (end(&mut self.1).code(), self.0.read("screen"))
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_changes_no_exit_status() {
    let user = library();
    for (line, status) in PRINTING {
        let ran = Ran::from(user.command(&words(line)).stdout(closed_pipe()).output().unwrap());
        assert_eq!(ran.status, *status, "{line}: {}", ran.stderr);
        assert!(!ran.stderr.contains("pipe") && !ran.stderr.contains("panicked"), "{line}: {}", ran.stderr);
    }
    let both = user.command(&["run", "pay"]).stdout(closed_pipe()).stderr(closed_pipe()).status().unwrap();
    assert_eq!(both.code(), Some(5));
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_written_is_an_error() {
    let user = library();
    user.write("skills/kit/say.sh", "echo hi");
    for line in PRINTING.iter().map(|(line, _)| *line).chain(["exec kit say.sh"]) {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let ran = Ran::from(user.command(&words(line)).stdout(full).output().unwrap());
        assert_eq!((ran.status, ran.stderr.matches("cannot write the result").count()), (1, 1), "{line}");
    }
}

#[test]
fn a_closed_pipe_stops_a_batch_and_a_script_that_would_go_on() {
    let user = library();
    let mut batch =
        user.command(&words("route --batch -")).stdin(Stdio::piped()).stdout(closed_pipe()).spawn().unwrap();
    writeln!(batch.stdin.as_mut().unwrap(), "{}", json!({"request": "hello"})).unwrap();
    assert_eq!(end(&mut batch).code(), Some(0));

    user.write("skills/kit/talk.sh", "while :; do echo hi; sleep 0.1; done");
    let ran = Ran::from(user.command(&words("exec kit talk.sh")).stdout(closed_pipe()).output().unwrap());
    assert_eq!((ran.status, ran.stderr.as_str()), (141, ""));
}

#[test]
fn a_script_is_heard_while_it_runs_and_ctrl_c_cancels_it() {
    let user = library();
    user.write("skills/kit/slow.py", "import time\nprint('begun')\ntime.sleep(100)");
    let mut exec =
        user.command(&words("exec kit slow.py")).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    assert_eq!(first_line(&mut exec), "begun");
    assert_eq!(interrupt(&mut exec).code(), Some(1));
    let id = user.json(&["runs"])["runs"][0]["trace_id"].clone();
    assert_eq!(user.json(&["trace", id.as_str().unwrap()])["result"]["error"]["code"], "cancelled");
}

#[test]
fn a_secret_that_a_script_prints_in_pieces_stays_hidden() {
    let mut user = library();
    user.env.push(("TOKEN".into(), "sesame-开门-4711".into()));
    let script = "import os, time\nfor byte in b'<' + os.environb[b'TOKEN'] + b'> sesame':\n  os.write(1, bytes([byte]))\n  time.sleep(0.005)";
    user.write("skills/kit/spell.py", script);
    user.json(&words("trust kit --secret TOKEN --yes"));
    assert_eq!(user.run(&words("exec kit spell.py")).stdout, "<[redacted]> sesame");
}

#[test]
fn ctrl_c_ends_a_batch_and_a_download() {
    let user = library();
    let mut batch =
        user.command(&words("route --batch -")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(batch.stdin.as_mut().unwrap(), "{}", json!({"request": "hello"})).unwrap();
    first_line(&mut batch);
    assert_eq!(interrupt(&mut batch).signal(), Some(2));

    let hub = TcpListener::bind("127.0.0.1:0").unwrap();
    hub.set_nonblocking(true).unwrap();
    user.write("state/config.toml", user.backend.config());
    let mut index = user.command(&["index"]);
    index.env("HF_ENDPOINT", format!("http://{}", hub.local_addr().unwrap())).env("NO_PROXY", "127.0.0.1");
    let mut index = index.env("HF_HUB_CACHE", user.path("hub")).env_remove("HF_HUB_OFFLINE").spawn().unwrap();
    let mut download = None;
    wait_until("the download begins", || {
        download = hub.accept().ok();
        download.is_some()
    });
    assert_eq!(interrupt(&mut index).signal(), Some(2));
}

#[test]
fn ctrl_c_during_tests_leaves_no_temporary_folder() {
    let user = User::new();
    user.shell_skill("nap", "sleep 100", "timeout: 100s");
    user.write("skills/nap/tests/cases.yaml", "cases: [{name: naps, input: {}}]");
    let temporary = user.path("tmp");
    std::fs::create_dir(&temporary).unwrap();
    let left = || std::fs::read_dir(&temporary).unwrap().count();
    let mut test = user.command(&["test"]).env("TMPDIR", &temporary).spawn().unwrap();
    wait_until("the case has its state and its sandbox", || left() >= 2);
    assert_eq!(interrupt(&mut test).signal(), Some(2));
    wait_until("they are gone", || left() == 0);
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_c_at_a_question_decides_nothing() {
    let user = library();
    let mut run = Terminal::open(&user, &["run", "pay"], &[]);
    run.answer("Run it?", "\x03");
    let (status, screen) = run.close();
    assert_eq!((status, screen.matches("needs approval").count()), (Some(5), 1), "{screen}");
    assert!(screen.contains("Next: skillway approve"), "{screen}");

    let mut trust = Terminal::open(&user, &words("trust kit --network example.com"), &[]);
    trust.answer("Grant it?", "\x03");
    assert_eq!(trust.close().0, Some(1));
    assert_eq!(user.json(&["trust"])["grants"], json!([]));

    let mut run = Terminal::open(&user, &["run", "pay"], &[]);
    run.answer("Run it?", "好\n");
    assert_eq!(run.close().0, Some(0));
}

#[test]
#[cfg(target_os = "linux")]
fn colour_is_only_for_a_terminal_that_wants_it() {
    let user = library();
    for line in ["list", "run nothing", "--help", "route", "lint"] {
        let is_coloured = |env: &[(&str, &str)]| Terminal::open(&user, &words(line), env).close().1.contains('\x1b');
        let seen = [is_coloured(&[]), is_coloured(&[("NO_COLOR", "1")]), is_coloured(&[("TERM", "dumb")])];
        assert_eq!(seen, [true, false, false], "{line}");
        let piped = user.run(&words(line));
        assert!(!(piped.stdout + &piped.stderr).contains('\x1b'), "{line}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_answer_that_gives_nothing_is_not_met_with_silence() {
    let user = User::new();
    user.shell_skill("count", "cat", "input_schema: {apples: {type: integer, required: true}}");
    let mut run = Terminal::open(&user, &["run", "count"], &[]);
    run.answer("apples", "no idea\n");
    run.answer("no value could be read", "\n");
    assert_eq!(run.close().0, Some(4));
}
