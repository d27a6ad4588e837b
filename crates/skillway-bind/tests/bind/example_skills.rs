//! The requests in the example skills' own test cases.

use std::path::Path;

use serde_json::Value;
use skillway_bind::bind;
use skillway_skill::{Source, load, read_yaml, scan};

use crate::now;

#[test]
fn the_example_skills_bind_their_own_cases() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/skills/domains");
    let mut checked = 0;
    for file in scan(&[Source::parse(root.to_str().unwrap()).unwrap()]).files {
        let Ok(tests) = read_yaml::<Value>(&file.path.with_file_name("tests/cases.yaml")) else { continue };
        let skill = &load(&file).skills[0];
        for case in tests["cases"].as_array().unwrap() {
            let (Some(request), Some(params)) = (case["request"].as_str(), case["params"].as_object()) else {
                continue;
            };
            let binding = bind(request, &skill.contract, &now());
            let is_bound = |(name, value): (&String, &Value)| binding.input.get(name) == Some(value);
            assert!(params.iter().all(is_bound), "{request}: {binding:?}");
            checked += 1;
        }
    }
    assert!(checked >= 7, "only {checked} cases were found");
}
