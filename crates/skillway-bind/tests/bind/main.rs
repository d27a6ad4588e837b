mod answers;
mod example_skills;
mod figures;
mod invariants;
mod properties;
mod requests;
mod suite;
mod values;

use serde_json::{Value, json};
use skillway_skill::Contract;

use invariants::{contract, now};

/// Reports every request that does not give exactly its input.
#[track_caller]
fn check(contract: &Contract, cases: &[(&str, Value)]) {
    let wrong = |(request, expected): &(&str, Value)| {
        let binding = skillway_bind::bind(request, contract, &now());
        (binding.input != *expected.as_object().unwrap()).then(|| format!("{request}: {}", json!(binding)))
    };
    let wrong: Vec<_> = cases.iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}
