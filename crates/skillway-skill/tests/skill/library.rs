use skillway_skill::{Code, Host, Source, default_sources, scan};

use crate::{Folder, PLAIN, errors, names};

#[test]
fn links_are_followed_once_and_loops_end() {
    let files =
        ["lib/a/SKILL.md", "lib/a/b/skill.MD", "lib/node_modules/c/SKILL.md", "far/d/SKILL.md", "stray/SKILL.md"];
    let folder = Folder::with(&files.map(|name| (name, "Text")));
    folder.write("lib/e/other.txt", "");
    for (name, target) in
        [("lib/0", "a"), ("lib/up", ".."), ("lib/x", "../far"), ("lib/y", "../far/d"), ("far/back", "../lib")]
    {
        folder.link(name, target);
    }
    folder.link("lib/self", "self");
    folder.link("lib/e/SKILL.md", "../a/SKILL.md");
    assert_eq!(names(&folder.load("lib")), ["a", "b", "d"]);
    assert!(Source::parse(folder.path.join("none")).unwrap_err().is(Code::NotFound));
}

#[test]
fn a_stamp_follows_every_file_that_loading_reads() {
    let folder = Folder::with(&[("SKILL.md", "real.md"), ("real.md", PLAIN)]);
    let stamp = || scan(&[Source::Folder(folder.path.clone())]).files[0].stamp;
    assert_eq!(stamp(), stamp());
    for name in ["real.md", "SKILL.md", "skillway.yaml", "agents/openai.yaml"] {
        let before = stamp();
        folder.write(name, "changed");
        assert_ne!(stamp(), before, "{name}");
    }
}

#[test]
fn hostile_files_are_refused_and_hide_no_other() {
    let levels = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    let bomb = format!("---\na0: &a0 x\n{}---\n", levels.collect::<String>());
    let big = "x".repeat((1 << 20) + 1);
    let folder =
        Folder::with(&[("l/a/SKILL.md", &bomb), ("l/b/SKILL.md", &big), ("l/c/x", ""), ("l/d/x", ""), ("key", "k")]);
    folder.write("l/e/SKILL.md", PLAIN);
    assert!(std::process::Command::new("mkfifo").arg(folder.path.join("l/c/SKILL.md")).status().unwrap().success());
    folder.link("l/d/SKILL.md", "../../key");
    let loaded = folder.load("l");
    assert_eq!((names(&loaded), errors(&loaded).len()), (vec!["plain"], 4));
    for (error, cause) in errors(&loaded).iter().zip(["aliases", "1 MiB", "named pipe", "not Markdown"]) {
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn common_is_never_found_above_the_library_or_through_a_link() {
    let folder = Folder::with(&[("common/x", ""), ("lib/group/a/SKILL.md", PLAIN)]);
    assert_eq!(folder.skill("lib").common, None);
    folder.link("lib/group/common", "../../common");
    assert_eq!(folder.skill("lib").common, None);
    folder.write("lib/common/x", "");
    assert_eq!(folder.skill("lib").common, Some(folder.path.join("lib/common")));
}

#[test]
fn manifests_report_a_bad_entry_and_keep_namesakes_apart() {
    let entries =
        [r#"{"name": "a", "version": 1.10}"#, r#"{"description": "x"}"#, r#"{"name": "a"}"#, r#"{"path": "s"}"#];
    let folder = Folder::with(&[
        ("s/SKILL.md", PLAIN),
        ("m.jsonl", &entries.join("\r\n")),
        ("marked.jsonl", &format!("\u{feff}{}", entries.join("\n"))),
        ("m.json", &format!("{{\"skills\": [{}]}}", entries.join(",\n"))),
        ("m.yaml", &format!("- {}", entries.join("\n- "))),
    ]);
    for name in ["m.jsonl", "marked.jsonl", "m.json", "m.yaml"] {
        let loaded = folder.load(name);
        let ids: Vec<&str> = loaded.skills.iter().map(|skill| skill.id.split_once('#').unwrap().1).collect();
        assert_eq!(ids, ["a", "a#2", "plain"]);
        assert_eq!(errors(&loaded), ["2: the entry needs a `name`, as text"]);
        assert_eq!(loaded.skills[0].contract.version.as_deref(), Some("1.10"));
        assert_eq!(loaded.skills[2].folder, Some(folder.path.join("s")));
        assert_eq!(loaded.skills[1].line_of(&["name"]).unwrap().1, 3);
    }
}

#[test]
fn default_sources_follow_the_host() {
    let all = ["repo/sub/.agents/skills", "repo/.claude/skills", "home/.claude/skills", "home/.claude/plugins/cache"];
    let folder = Folder::with(&[("repo/.git/HEAD", ""), (".agents/skills/x", "")]);
    all.iter().for_each(|name| folder.write(&format!("{name}/x"), ""));
    let found = |host| default_sources(&folder.path.join("repo/sub"), folder.path.join("home").as_path(), host);
    let expected = |order: [usize; 4]| order.map(|at| Source::Folder(folder.path.join(all[at])));
    assert_eq!(found(None), expected([0, 1, 2, 3]));
    assert_eq!(found(Some(Host::Claude)), expected([2, 1, 3, 0]));
}
