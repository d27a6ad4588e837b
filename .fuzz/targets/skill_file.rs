//! A `SKILL.md`: decoding, front matter, its repairs and the YAML tree.

#![no_main]

#[path = "../../crates/skillway-skill/tests/skill/invariants.rs"]
mod invariants;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::Builder::new().prefix("skill").tempdir().unwrap();
    std::fs::write(folder.path().join("SKILL.md"), bytes).unwrap();
    invariants::check_library(folder.path());
});
