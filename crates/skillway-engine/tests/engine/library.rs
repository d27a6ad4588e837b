//! Random libraries of leaf and composite skills.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use skillway_engine::{Bundle, Overrides, Pinned};
use skillway_skill::{Location, Skill};

const LEAVES: usize = 6;

pub fn add(bundle: &mut Bundle, name: &str, contract: Value) {
    let skill = Skill {
        id: name.to_owned(),
        name: name.to_owned(),
        description: String::new(),
        body: String::new(),
        location: Location { path: name.into(), entry: None },
        folder: None,
        common: None,
        front_matter: Default::default(),
        contract: serde_json::from_value(contract).unwrap(),
        manual_only: false,
    };
    bundle.0.insert(name.to_owned(), Arc::new(Pinned::new(skill, None, Overrides::default())));
}

/// Skills `s0`, `s1`…, each of which uses only those before it. The last is a composite.
pub fn random(rng: &mut Rng) -> Bundle {
    let mut bundle = Bundle::default();
    for number in 0..LEAVES + rng.usize(1..=3) {
        let mut contract = match number {
            _ if number >= LEAVES => {
                json!({ "steps": (0..rng.usize(1..=5)).map(|at| step(rng, at, number)).collect::<Vec<_>>() })
            }
            _ if rng.u8(..8) == 0 => json!({}),
            _ => json!({
                "run": {"command": ["true"]},
                "effect": if rng.bool() { "write" } else { "read" },
                "idempotent": rng.u8(..4) == 0,
            }),
        };
        if rng.u8(..4) == 0 {
            contract["fallback_skill"] = format!("s{}", rng.usize(..LEAVES)).into();
        }
        if number > 0 && rng.u8(..8) == 0 {
            contract["needs"] = json!([format!("s{}", rng.usize(..number.min(LEAVES)))]);
        }
        add(&mut bundle, &format!("s{number}"), contract);
    }
    bundle
}

fn step(rng: &mut Rng, at: usize, skills: usize) -> Value {
    let mut step = json!({ "id": format!("t{at}"), "input": {} });
    if rng.u8(..6) == 0 {
        step["run"] = json!({"command": ["true"]});
    } else {
        step["skill"] = format!("s{}", rng.usize(..skills)).into();
    }
    for earlier in (0..at).filter(|_| rng.u8(..3) == 0) {
        step["input"][format!("from{earlier}")] = format!("{{{{ steps.t{earlier} is defined }}}}").into();
    }
    match rng.u8(..10) {
        0 => step["when"] = "false".into(),
        1 => step["for_each"] = format!("range({}) | list", rng.u8(..3)).into(),
        2 if at > 0 => step["after"] = json!([format!("t{}", rng.usize(..at))]),
        _ => {}
    }
    if rng.u8(..5) == 0 {
        step["on_error"] = "continue".into();
    }
    step
}
