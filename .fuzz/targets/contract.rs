//! A `skillway.yaml`: the YAML tree, schema shorthand, example spans and templates.

#![no_main]

#[path = "../../crates/skillway-skill/tests/skill/invariants.rs"]
mod invariants;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("SKILL.md"), "---\nname: a\ndescription: b\n---\n").unwrap();
    std::fs::write(folder.path().join("skillway.yaml"), bytes).unwrap();
    invariants::check_library(folder.path());
});
