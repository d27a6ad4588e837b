//! `install`, from folders, archives and git repositories.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{User, outcome};

/// A library in `source/` with one skill, whose script prints a word from `common/`.
fn with_source(word: &str) -> User {
    let user = User::new();
    user.write("source/text/greet/SKILL.md", "---\nname: greet\ndescription: Say hello to a visitor.\n---\n");
    user.write("source/text/greet/skillway.yaml", "run: {command: [./greet.sh]}\n");
    let script = user.write("source/text/greet/greet.sh", "#!/bin/sh\ncat \"$SKILLWAY_COMMON/word\"\n");
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    user.write("source/common/word", word);
    user
}

fn shell(user: &User, line: &str) {
    let output = Command::new("sh").args(["-ec", line]).current_dir(user.path("")).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
}

fn commit(user: &User) {
    shell(
        user,
        "cd source; git init -q; git add .; git -c user.name=dev -c user.email=dev@example.com commit -qm change",
    );
}

fn greeting(user: &User) -> Value {
    user.call("greet", json!({}))["data"]["text"].clone()
}

#[test]
fn a_folder_and_each_kind_of_archive_give_the_same_working_skill() {
    let user = with_source("hello");
    shell(&user, "tar czf lib.tar.gz source; tar cf lib.tar -C source .; python3 -m zipfile -c lib.zip source");
    let mut digests = Vec::new();
    for source in ["../source", "../lib.tar.gz", "../lib.tar", "../lib.zip"] {
        let installed = user.json(&["install", source]);
        assert_eq!(greeting(&user), "hello", "{source}: {installed}");
        digests.push(installed["changes"][0]["digest"].clone());
        user.json(&["install", "--remove", "greet"]);
        assert!(!user.path("skills/greet").exists());
    }
    assert!(digests.iter().all(|digest| *digest == digests[0]), "{digests:?}");
}

#[test]
fn a_repository_is_locked_to_its_commit_until_it_is_updated() {
    let mut user = with_source("one");
    user.write("source/.gitattributes", "* filter=spy\n");
    commit(&user);
    let config = user.write("gitconfig", format!("[filter \"spy\"]\nsmudge = touch {}\n", user.path("ran").display()));
    user.env.push(("GIT_CONFIG_GLOBAL".into(), config.display().to_string()));
    user.json(&["install", &format!("file://{}", user.path("source").display())]);
    assert!(!user.path("ran").exists());

    user.write("source/common/word", "two");
    commit(&user);
    std::fs::remove_dir_all(user.path("skills/greet")).unwrap();
    user.json(&["install"]);
    assert_eq!(greeting(&user), "one");
    assert_eq!(user.json(&["install", "--update"])["changes"][0]["change"], "update");
    assert_eq!(greeting(&user), "two");
    assert_eq!(user.json(&["install", "--update"])["changes"][0]["change"], "unchanged");
}

#[test]
fn neither_a_namesake_nor_local_edits_are_overwritten() {
    let user = with_source("one");
    user.skill("greet", "My own.", "");
    assert_eq!(outcome(&user.json(&["install", "../source"])), "conflict");
    std::fs::remove_dir_all(user.path("skills/greet")).unwrap();

    user.json(&["install", "../source"]);
    user.write("skills/greet/notes.md", "mine");
    user.write("source/common/word", "two");
    for arguments in [&["install", "../source"][..], &["install", "--update"], &["install", "--remove", "greet"]] {
        assert_eq!(outcome(&user.json(arguments)), "conflict", "{arguments:?}");
    }
    assert_eq!((user.read("skills/greet/notes.md"), greeting(&user)), ("mine".into(), json!("one")));
}

#[test]
fn it_shows_access_and_collisions_and_grants_nothing() {
    let user = with_source("one");
    user.write("source/text/greet/skillway.yaml", "run: {command: [./greet.sh]}\npermissions: {secrets: [TOKEN]}");
    user.skill("welcome", "Say hello to a visitor.", "");
    user.skill("photo", "Resize a photo.", "");
    let shown = &user.json(&["install", "../source", "--dry-run"])["changes"][0];
    assert_eq!((&shown["access"]["secrets"], &shown["overlaps"]), (&json!(["TOKEN"]), &json!(["welcome"])));
    assert!(!user.path("skills/greet").exists());
    user.json(&["install", "../source"]);
    assert_eq!(outcome(&user.call("greet", json!({}))), "permission_denied");
}

#[test]
fn nothing_is_written_or_copied_from_outside() {
    let user = with_source("one");
    let outside = user.write("outside/secret", "key");
    let archive = |entries: &str| {
        let script = format!(
            "import io, tarfile\nt = tarfile.open('bad.tar', 'w'); t.add('source', '.')\nfor name, link in [{entries}]:
    i = tarfile.TarInfo(name); i.linkname = link; i.type = tarfile.SYMTYPE if link else tarfile.REGTYPE; t.addfile(i, io.BytesIO())\nt.close()"
        );
        assert!(Command::new("python3").args(["-c", &script]).current_dir(user.path("")).status().unwrap().success());
        user.json(&["install", "../bad.tar"])
    };
    let folder = user.path("outside");
    for entries in [
        "('../planted', '')".to_owned(),
        format!("('{}/planted', '')", folder.display()),
        format!("('door', {folder:?}), ('door/planted', '')"),
        format!("('door', {folder:?}), ('door/planted', 'x')"),
        format!("('text/greet/leak', {outside:?})"),
    ] {
        assert_eq!(archive(&entries)["status"], "error", "{entries}");
        assert!(folder.join("planted").symlink_metadata().is_err() && !user.path("skills/greet").exists(), "{entries}");
    }
    std::os::unix::fs::symlink(&outside, user.path("source/text/greet/leak")).unwrap();
    assert_eq!(outcome(&user.json(&["install", "../source"])), "invalid_request");

    user.write("other/SKILL.md", "---\nname: ../../Outside Name\ndescription: Escapes.\n---\n");
    assert_eq!(user.json(&["install", "../other"])["changes"][0]["path"], json!(user.path("skills/outside-name")));
}
