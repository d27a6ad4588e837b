//! A small disk that fills up or turns read-only, in a mount namespace of the test's own.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{assert_says, library, releasable};
use crate::harness::{Ran, User, outcome, skip, trace_id, wait_until};

const PAGE: u64 = 4096;

/// A user whose `disk/` is small, and holds the state folder.
struct Disk {
    user: User,
    keeper: Child,
}

impl Disk {
    fn new(mut user: User) -> Option<Self> {
        fs::create_dir(user.path("disk")).unwrap();
        user.env.push(("SKILLWAY_HOME".into(), user.path("disk/state").display().to_string()));
        let script = "mount -t tmpfs -o size=6m none disk && cp -a state disk/ && echo ready && read _";
        let mut command = Command::new("unshare");
        command.args(["-rm", "sh", "-c", script]).current_dir(user.path(""));
        let (mut keeper, mut line) =
            (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(keeper.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let disk = Self { user, keeper };
        if line.is_empty() {
            skip("this machine gives no mount namespaces");
            return None;
        }
        Some(disk)
    }

    /// A path on the disk, as this process reaches it.
    fn path(&self, relative: &str) -> PathBuf {
        format!("/proc/{}/root{}", self.keeper.id(), self.user.path("disk").join(relative).display()).into()
    }

    fn inside(&self) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["-U", "-m", "--preserve-credentials", "-t", &self.keeper.id().to_string(), "env", "-C"]);
        command.arg(self.user.path("work")).stdin(Stdio::null());
        command
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let (plain, mut command) = (self.user.command(&[&["--json"], arguments].concat()), self.inside());
        command.arg(plain.get_program()).args(plain.get_args()).env_remove("SKILLWAY_CONFIG");
        command.envs(self.user.env.iter().cloned());
        command
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    #[track_caller]
    fn json(&self, arguments: &[&str]) -> Value {
        self.run(arguments).json()
    }

    fn fill(&self, pages_left: u64) {
        let mut file = fs::File::create(self.path("ballast")).unwrap();
        while file.write_all(&[0; 1 << 16]).is_ok() {}
        file.set_len(file.metadata().unwrap().len() - pages_left * PAGE).unwrap();
    }

    fn make_room(&self) {
        fs::remove_file(self.path("ballast")).unwrap();
    }

    /// Runs a command with ever more room until it works. Each failure must name the cause, and pass `check`.
    #[track_caller]
    fn squeeze(&self, arguments: &[&str], stride: usize, mut check: impl FnMut(&Ran)) {
        for pages in (0..300).step_by(stride) {
            self.fill(pages);
            let ran = self.run(arguments);
            self.make_room();
            if ran.status == 0 {
                return assert!(pages > 0, "{arguments:?} needs no room");
            }
            assert!(
                ["No space left", "room"].iter().any(|cause| ran.stdout.contains(cause)),
                "{}{}",
                ran.stdout,
                ran.stderr
            );
            check(&ran);
        }
        panic!("{arguments:?} never worked");
    }

    fn freeze(&self) {
        let status = self.inside().args(["mount", "-o", "remount,bind,ro"]).arg(self.user.path("disk")).status();
        assert!(status.unwrap().success());
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = self.keeper.kill().and_then(|()| self.keeper.wait());
    }
}

#[test]
fn a_write_on_a_filling_disk_either_did_not_run_or_is_on_record() {
    let Some(disk) = Disk::new(library()) else { return };
    fs::remove_dir_all(disk.path("state/skill-snapshots")).ok();
    let mut started = 0;
    disk.squeeze(&["run", "send", "--yes"], 4, |ran| {
        started += usize::from(ran.stdout.contains("a write was started"));
        assert_eq!(disk.user.writes("send"), started, "{}", ran.stdout);
    });
    assert_eq!(disk.json(&["runs", "--writes"])["runs"].as_array().unwrap().len(), started + 1);
}

#[test]
fn a_write_whose_end_finds_no_room_is_not_repeated_unasked() {
    let user = library();
    let wait = format!("until [ -e {} ]; do sleep 0.02; done; echo '{{}}'", user.path("out/go").display());
    user.writing_skill("slow", &wait, "timeout: 60s");
    let Some(disk) = Disk::new(user) else { return };
    let running = disk.command(&["run", "slow", "--yes"]).stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the write has happened", || disk.user.writes("slow") == 1);
    disk.fill(0);
    disk.user.write("out/go", "");
    let failed = Ran::from(running.wait_with_output().unwrap()).json();
    assert_says(&failed, &["a write was started", "make room", "skillway resume"]);
    assert_eq!(failed["error"]["retryable"], false);
    assert!(disk.run(&["doctor"]).stdout.contains("No space left"));

    disk.make_room();
    assert_eq!((outcome(&disk.json(&["resume", trace_id(&failed)])), disk.user.writes("slow")), ("needs_approval", 1));
}

#[test]
fn a_first_run_on_a_full_disk_leaves_a_state_that_works() {
    let user = User::new();
    user.shell_skill("weather", "echo '{}'", "");
    let Some(disk) = Disk::new(user) else { return };
    disk.fill(0);
    let routed = disk.run(&["route", "weather"]);
    assert!(routed.json()["candidates"][0]["name"] == "weather" && routed.stderr.contains("cannot save the index"));
    disk.make_room();
    disk.squeeze(&["run", "weather"], 9, |_| {});
}

#[test]
fn a_release_is_published_whole_or_not_at_all() {
    let Some(disk) = Disk::new(library()) else { return };
    assert_eq!(disk.run(&["publish", "greet"]).status, 0);
    let mut minor = 1;
    releasable(&disk.user, "greet", "1.1.0");
    disk.squeeze(&["publish", "greet"], 3, |_| {
        let stored = disk.json(&["release", "list"])["releases"].as_array().unwrap().len();
        assert_eq!(disk.json(&["run", "greet@1"])["data"]["version"], format!("1.{}.0", stored - 1));
        minor = stored;
        releasable(&disk.user, "greet", &format!("1.{minor}.0"));
    });
    assert_eq!(disk.json(&["run", "greet@1"])["data"]["version"], format!("1.{minor}.0"));
}

#[test]
fn an_update_that_finds_no_room_keeps_the_old_skill_and_can_be_made_again() {
    let Some(mut disk) = Disk::new(library()) else { return };
    let source = disk.user.path("skills/greet").display().to_string();
    disk.user.sources.clear();
    disk.user.env.push(("HOME".into(), disk.user.path("work").display().to_string()));
    let script = || fs::read_to_string(disk.path("to/greet/main.sh")).unwrap_or_default();
    disk.squeeze(&["install", &source, "--to", "../disk/to"], 1, |_| assert_eq!(script(), ""));
    releasable(&disk.user, "greet", "1.1.0");
    disk.squeeze(&["install", "--update", "--to", "../disk/to"], 1, |_| assert!(script().contains("1.0.0")));
    assert!(script().contains("1.1.0"));
}

#[test]
fn an_export_that_finds_no_room_leaves_no_half_skill_or_index() {
    let Some(disk) = Disk::new(library()) else { return };
    disk.squeeze(&["export", "../disk/out", "weather"], 1, |_| {
        let left = |name: &str| fs::read(disk.path(&format!("out/{name}"))).ok();
        assert_eq!(left("weather/SKILL.md").is_some(), left("weather/main.sh").is_some_and(|bytes| !bytes.is_empty()));
        for entry in fs::read_dir(disk.path("out")).unwrap() {
            assert_ne!(entry.unwrap().metadata().unwrap().len(), 0);
        }
        fs::remove_dir_all(disk.path("out")).unwrap();
    });
}

#[test]
fn setup_leaves_a_hosts_settings_whole() {
    for has_second_name in [false, true] {
        let mut user = library();
        user.env.push(("HOME".into(), user.path("disk").display().to_string()));
        user.env.push(("CLAUDE_CONFIG_DIR".into(), String::new()));
        let Some(disk) = Disk::new(user) else { return };
        // Just under a page, so that any addition needs another.
        let (file, text) = (disk.path(".claude/settings.json"), json!({"model": "x".repeat(4070)}).to_string());
        fs::create_dir(disk.path(".claude")).and_then(|()| fs::write(&file, &text)).unwrap();
        if has_second_name {
            fs::hard_link(&file, disk.path("dotfile")).unwrap();
        }
        disk.squeeze(&["setup", "claude", "--yes"], 1, |_| assert!(fs::read_to_string(&file).unwrap() == text));
        assert!(serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap()["hooks"].is_object());
    }
}

#[test]
fn a_read_only_state_is_listed_routed_and_read_but_runs_nothing() {
    for has_log in [true, false] {
        let user = library();
        super::succeeds(&user, &["feedback", "--request", "umbrella", "--skill", "weather"]);
        let ran = user.call("weather", json!({}));
        if !has_log {
            user.backend.execute(&user, "PRAGMA wal_checkpoint(TRUNCATE)");
        }
        let Some(mut disk) = Disk::new(user) else { return };
        disk.freeze();
        assert_eq!(disk.json(&["route", "umbrella"])["decision"], "match");
        assert_eq!(disk.json(&["trace", trace_id(&ran)])["result"]["data"], ran["data"]);
        for home in ["disk/state", "disk/never-made"] {
            disk.user.env.push(("SKILLWAY_HOME".into(), disk.user.path(home).display().to_string()));
            assert_eq!(disk.json(&["list"])["skills"].as_array().unwrap().len(), 3);
            assert_says(&disk.json(&["run", "send", "--yes"]), &["writable", "SKILLWAY_HOME"]);
            assert_says(&disk.json(&["keys", "create", "shop"]), &["writable", "SKILLWAY_HOME"]);
        }
        assert_eq!(disk.user.writes("send"), 0);
    }
}
