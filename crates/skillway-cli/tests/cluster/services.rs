//! PostgreSQL and Temporal, started by the project's own script.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::harness::{output_of, repository};

/// Servers of one test's own, which it may stop.
pub struct Services {
    folder: TempDir,
}

impl Services {
    pub fn start() -> Self {
        let services = Self { folder: tempfile::tempdir().unwrap() };
        // PostgreSQL runs as another user when the tests run as root.
        std::fs::set_permissions(services.folder.path(), PermissionsExt::from_mode(0o711)).unwrap();
        services.script("start", &["0"]);
        services
    }

    pub fn script(&self, verb: &str, rest: &[&str]) -> String {
        let mut script = Command::new(repository().join("deploy/local-cluster"));
        output_of(script.env("SKILLWAY", env!("CARGO_BIN_EXE_skillway")).arg(verb).arg(self.folder.path()).args(rest))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn address(&self, part: &str) -> String {
        let addresses = std::fs::read_to_string(self.path("addresses")).unwrap();
        addresses.lines().find_map(|line| line.strip_prefix(part)).unwrap().trim().to_owned()
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        let _ = Command::new(repository().join("deploy/local-cluster")).arg("stop").arg(self.folder.path()).status();
    }
}
