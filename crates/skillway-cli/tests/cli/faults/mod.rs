//! Full disks, damaged state, broken downloads, crowds of processes and input past its limit.

mod crowd;
mod damage;
#[cfg(target_os = "linux")]
mod disk;
mod download;
mod erasing;
mod format;
#[cfg(target_os = "linux")]
mod limits;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::User;

/// `weather` reads, `greet` can be released, and `send` writes.
fn library() -> User {
    let user = User::new();
    user.shell_skill("weather", r#"echo '{"sky": "sun"}'"#, "");
    releasable(&user, "greet", "1.0.0");
    user.writing_skill("send", "echo '{}'", "");
    user
}

fn releasable(user: &User, name: &str, version: &str) {
    let description = format!("Translates a greeting into French. Use when asked to {name} someone in French.");
    user.skill(name, &description, &format!("version: {version}\nrun: {{command: [sh, main.sh]}}"));
    user.write(&format!("skills/{name}/main.sh"), format!(r#"echo '{{"version": "{version}"}}'"#));
}

#[track_caller]
fn succeeds(user: &User, arguments: &[&str]) {
    let ran = user.run(arguments);
    assert_eq!(ran.status, 0, "{arguments:?}: {}{}", ran.stdout, ran.stderr);
}

#[track_caller]
fn assert_says(envelope: &Value, words: &[&str]) {
    let message = envelope["error"]["message"].as_str().unwrap_or_default();
    assert!(words.iter().all(|word| message.contains(word)), "not all of {words:?} in {envelope}");
}

#[track_caller]
fn count(user: &User, arguments: &[&str], list: &str) -> usize {
    let found = user.json(arguments);
    found[list].as_array().unwrap_or_else(|| panic!("no {list} in {found}")).len()
}

/// The files under a folder whose names end so. There must be some.
#[track_caller]
fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let (mut pending, mut found) = (vec![folder.to_owned()], Vec::new());
    while let Some(path) = pending.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => found.extend(path.to_str().unwrap().ends_with(ending).then_some(path)),
        }
    }
    assert!(!found.is_empty(), "no *{ending} in {}", folder.display());
    found
}

fn flip_a_byte(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0x55;
    fs::write(path, bytes).unwrap();
}

fn halve(path: &Path) {
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
}
