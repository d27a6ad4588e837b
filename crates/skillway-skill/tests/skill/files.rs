use std::os::unix::fs::PermissionsExt;

use skillway_skill::Code;

use crate::{Folder, PLAIN};

#[test]
fn placeholders_are_filled_once() {
    let body = "$ARGUMENTS in ${CLAUDE_SKILL_DIR}; $1 $ARGUMENTS[0] !`date` {{ x }}";
    let folder = Folder::with(&[("SKILL.md", body), ("prompt.md", "${CLAUDE_PROJECT_DIR}")]);
    let text = folder.skill("").instructions("${CLAUDE_SKILL_DIR}", Some("/w".as_ref())).unwrap();
    let expected =
        format!("${{CLAUDE_SKILL_DIR}} in {}; $1 $ARGUMENTS[0] !`date` {{{{ x }}}}\n\n/w", folder.path.display());
    assert_eq!(text, expected);
}

#[test]
fn files_stay_inside_the_folder() {
    let folder = Folder::with(&[("s/SKILL.md", PLAIN), ("s/a/b.txt", "b"), ("s/.git/HEAD", ""), ("key", "k")]);
    folder.link("s/in", "a/b.txt");
    folder.link("s/out", "../key");
    let skill = folder.skill("s");
    assert_eq!(skill.files().unwrap(), ["SKILL.md", "a/b.txt", "in"]);
    assert_eq!(skill.read_file("in").unwrap(), b"b");
    for path in ["out", "../key", "a/../../none", folder.path.join("key").to_str().unwrap()] {
        assert!(skill.read_file(path).unwrap_err().is(Code::PermissionDenied), "{path}");
    }
}

#[test]
fn the_digest_follows_bytes_modes_and_links_but_not_the_place() {
    let files = [("s/SKILL.md", PLAIN), ("s/run.py", "1"), ("common/lib.py", "1")];
    let folder = Folder::with(&files);
    let digest = || folder.skill("").digest().unwrap();
    assert_eq!(digest(), Folder::with(&files).skill("").digest().unwrap());
    let changes: [&dyn Fn(); 5] = [
        &|| folder.write("s/run.py", "2"),
        &|| folder.write("common/lib.py", "2"),
        &|| folder.write("s/__pycache__/run.pyc", ""),
        &|| folder.link("s/link", "run.py"),
        &|| std::fs::set_permissions(folder.path.join("s/run.py"), PermissionsExt::from_mode(0o755)).unwrap(),
    ];
    for change in changes {
        let before = digest();
        change();
        assert_ne!(digest(), before);
    }
}
