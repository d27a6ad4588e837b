//! What holds for a skill's files, whatever is in them. The fuzz targets include this file too.

use std::path::Path;

use skillway_skill::export::export;
use skillway_skill::{Loaded, Severity, Skill, Source, load, load_at, scan};

/// The folder holds one skill, which either loads or has an error, and comes back the same from an export.
pub fn check_library(folder: &Path) {
    let Loaded { skills, problems } = load_only(folder);
    assert_eq!(skills.is_empty(), problems.iter().any(|problem| problem.severity == Severity::Error), "{problems:?}");
    for skill in &skills {
        assert_eq!(&load_at(&skill.location).unwrap(), skill);
        assert_eq!(skill.contract, serde_json::from_value(serde_json::to_value(&skill.contract).unwrap()).unwrap());
        for example in &skill.contract.examples {
            assert!(example.spans.iter().all(|span| example.text.get(span.range.clone()).is_some()), "{example:?}");
            assert!(example.spans.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start), "{example:?}");
        }
        check_export(skill);
    }
}

fn check_export(skill: &Skill) {
    let target = tempfile::tempdir().unwrap();
    let exported = export(&[(0, skill)], target.path()).unwrap();
    // A plain skill may have keys that only warn in front matter. A sidecar has no such excuse.
    let has_sidecar = skill.folder.as_ref().is_some_and(|folder| folder.join("skillway.yaml").exists());
    assert!(exported.skipped.is_empty() || !has_sidecar, "{:?}", exported.skipped);
    if exported.skipped.is_empty() {
        let Loaded { skills, problems } = load_only(&exported.index);
        let [read] = &skills[..] else { panic!("the export of {skill:?} does not load: {problems:?}") };
        assert_eq!((&read.name, &read.contract, read.manual_only), (&skill.name, &skill.contract, skill.manual_only));
        assert!(skill.description.trim().is_empty() || read.description == skill.description.trim(), "{read:?}");
    }
}

fn load_only(source: &Path) -> Loaded {
    load(&scan(&[Source::parse(source).unwrap()]).files[0])
}
