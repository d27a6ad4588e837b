//! A scratch user, with a library, a workspace and a state folder of their own.

// Two test binaries include this file, and only with a path do both look for the module in the same place.
#[path = "site.rs"]
pub mod site;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::backend::Backend;

pub struct User {
    pub backend: Backend,
    _folder: TempDir,
    root: PathBuf,
    /// What every command gets as `--skills`.
    pub sources: Vec<PathBuf>,
    pub env: Vec<(String, String)>,
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON:\n{}\n{}", self.stdout, self.stderr))
    }
}

#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let ran = Ran::from(command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")));
    assert_eq!(ran.status, 0, "{command:?}: {}", ran.stderr);
    ran.stdout
}

#[track_caller]
pub fn sql(url: &str, statement: &str) -> String {
    output_of(Command::new("psql").args([url, "--no-psqlrc", "--tuples-only", "--no-align", "--command", statement]))
}

/// Even while it is in use. A failure is ignored, because this runs while a failed test unwinds.
pub fn drop_database(server: &str, name: &str) {
    let _ = Command::new("psql").args([server, "-qc", &format!("DROP DATABASE {name} WITH (FORCE)")]).output();
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// Says why a test is skipped. CI has everything, so there it fails instead.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "cannot be skipped in CI: {reason}");
    // Written past the test runner's capture, so that it is seen.
    let _ = writeln!(std::io::stderr(), "skipped {}: {reason}", std::thread::current().name().unwrap_or_default());
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl User {
    /// With an empty library, and routing on keywords so that no model is needed.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["skills", "work", "state"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let sources = vec![root.join("skills")];
        let user = Self { backend: Backend::new(), _folder: folder, sources, root, env: Vec::new() };
        user.config("");
        user
    }

    /// With the example library and the default config, so the routing model is downloaded if need be.
    pub fn with_examples() -> Self {
        let user = Self { sources: vec![repository().join("examples/skills")], ..Self::new() };
        user.write("state/config.toml", user.backend.config());
        user
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn write(&self, relative: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    pub fn config(&self, toml: &str) {
        self.write("state/config.toml", format!("routing.encoder = false\n{toml}{}", self.backend.config()));
    }

    /// A skill whose sidecar is `contract`, or a plain one when that is empty.
    pub fn skill(&self, name: &str, description: &str, contract: &str) {
        let text = format!("---\nname: {name}\ndescription: {description}\n---\nDo {name} with: $ARGUMENTS\n");
        self.write(&format!("skills/{name}/SKILL.md"), text);
        if !contract.is_empty() {
            self.write(&format!("skills/{name}/skillway.yaml"), contract);
        }
    }

    /// A skill that runs a shell script, with further keys of the contract.
    pub fn shell_skill(&self, name: &str, script: &str, contract: &str) {
        self.skill(name, &format!("The {name} skill."), &format!("run: {{command: [sh, main.sh]}}\n{contract}"));
        self.write(&format!("skills/{name}/main.sh"), script);
    }

    /// A trusted skill that adds its input to the file `out/NAME` as a line, and then runs `script`.
    pub fn writing_skill(&self, name: &str, script: &str, contract: &str) {
        let out = self.path("out");
        fs::create_dir_all(&out).unwrap();
        let script = format!("echo \"$(cat)\" >> {}/{name}\n{script}", out.display());
        self.shell_skill(name, &script, &format!("permissions: {{write: [{out:?}]}}\n{contract}"));
        assert_eq!(self.run(&["trust", name, "--yes"]).status, 0);
    }

    /// How many times a [`Self::writing_skill`] has run.
    pub fn writes(&self, name: &str) -> usize {
        self.read(&format!("out/{name}")).lines().count()
    }

    /// A run's events of one type.
    pub fn events(&self, envelope: &Value, kind: &str) -> Vec<Value> {
        let trace = self.json(&["trace", trace_id(envelope)]);
        trace["events"].as_array().unwrap().iter().filter(|event| event["type"] == kind).cloned().collect()
    }

    /// Whether any byte of the stored state spells `text`.
    pub fn state_holds(&self, text: &str) -> bool {
        let found = Command::new("grep").args(["-rqaF", "--", text]).arg(self.path("state")).status();
        found.unwrap().success() || self.backend.holds(text)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.backend.prepare(self, arguments);
        let mut command = Command::new(env!("CARGO_BIN_EXE_skillway"));
        for source in &self.sources {
            command.arg("--skills").arg(source);
        }
        command.args(arguments).current_dir(self.path("work")).stdin(Stdio::null());
        command.env("SKILLWAY_HOME", self.path("state")).env_remove("SKILLWAY_CONFIG").envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &str) -> Ran {
        let input = fs::File::open(self.write("stdin", input)).unwrap();
        self.command(arguments).stdin(input).output().unwrap().into()
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[&["--json"], arguments].concat()).json()
    }

    /// The envelope of `run NAME --input INPUT`.
    #[track_caller]
    pub fn call(&self, name: &str, input: Value) -> Value {
        self.json(&["run", name, "--input", &input.to_string()])
    }
}

/// An envelope's error code, or else its status.
#[track_caller]
pub fn outcome(envelope: &Value) -> &str {
    envelope["error"]["code"].as_str().or(envelope["status"].as_str()).unwrap()
}

#[track_caller]
pub fn trace_id(envelope: &Value) -> &str {
    envelope["trace_id"].as_str().unwrap_or_else(|| panic!("no trace_id in {envelope}"))
}
