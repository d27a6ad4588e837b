//! Files that other people wrote, from `../shared`, and the example library.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Folder, errors, load_all, names};

fn shared(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(name);
    if !path.exists() {
        assert!(std::env::var_os("CI").is_none(), "../shared/{name} is missing");
        eprintln!("skipped: ../shared/{name} is missing");
    }
    path.canonicalize().ok()
}

#[test]
fn each_oddity_gives_what_its_author_expects() {
    let Some(cases) = shared("wild/cases") else { return };
    let expected: Value = serde_json::from_slice(&std::fs::read(cases.join("expected.json")).unwrap()).unwrap();
    let loaded = load_all(&cases);
    let find = |case: &str| loaded.skills.iter().find(|skill| skill.folder == Some(cases.join(case)));
    for (case, expected) in expected.as_object().unwrap() {
        let found = find(case);
        let actual = json!([found.is_some(), found.map(|skill| &skill.name), found.map(|skill| &skill.description)]);
        assert_eq!(actual, json!([expected["loads"], expected["name"], expected["description"]]), "{case}");
    }
    let key = |case: &str, key: &str| find(case).unwrap().front_matter[key].clone();
    assert_eq!(key("bare-glob", "allowed-tools"), "Read, Grep");
    assert_eq!(key("list-on-key-line", "allowed-tools"), json!(["Read", "Grep"]));
    assert_eq!(key("hint-brackets", "argument-hint"), "[day] [room] [--dry-run]");
    assert_eq!(key("json-surrogates", "metadata")["openclaw"]["emoji"], "🚢");
    assert_eq!(key("duplicate-key", "version"), "1.1.0");
    assert_eq!(key("numeric-name", "version"), "1.10");
    assert_eq!(find("foreign-keys").unwrap().contract, Default::default());
    assert!(find("nested-skill/rain-gauge").is_some());
    assert_eq!(errors(&loaded), ["1: the file is empty", "3: the front matter has an unresolved merge conflict"]);
}

#[test]
fn real_files_load_as_instructions() {
    let Some(path) = shared("wild/skills.jsonl.gz") else { return };
    let folder = Folder::with(&[]);
    let lines = BufReader::new(flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap())).lines();
    for (number, line) in lines.enumerate() {
        let file: Value = serde_json::from_str(&line.unwrap()).unwrap();
        folder.write(&format!("{number}/SKILL.md"), file["text"].as_str().unwrap());
    }
    let loaded = folder.load("");
    assert!(loaded.skills.len() >= 2985, "{:#?}", errors(&loaded));
    assert!(!loaded.skills.iter().any(|skill| skill.is_executable()));
}

#[test]
fn routing_suites_keep_every_skill_and_schema() {
    let Some(suites) = shared("routing") else { return };
    for suite in ["acebench-zh", "bfcl-live", "clinc150", "skillsbench", "toole"] {
        let path = suites.join(suite).join("skills.jsonl");
        let (loaded, text) = (load_all(&path), std::fs::read_to_string(&path).unwrap());
        assert_eq!(loaded.skills.len(), text.lines().count());
        for (skill, line) in loaded.skills.iter().zip(text.lines()) {
            let entry: Value = serde_json::from_str(line).unwrap();
            assert_eq!(json!(skill.contract.input_schema), entry["input_schema"], "{}", skill.id);
        }
    }
}

#[test]
fn the_example_library_loads_without_a_warning() {
    let library = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/skills").canonicalize().unwrap();
    let loaded = load_all(&library);
    assert_eq!(loaded.problems, []);
    assert!(names(&loaded).contains(&"date-diff"));
    let alone = load_all(&library.join("domains/time/date-diff/SKILL.md"));
    assert_eq!(alone.skills[0].common, Some(library.join("common")));
}
