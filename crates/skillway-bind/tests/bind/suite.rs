//! The labelled requests of a suite in `../shared/routing`, each with the contract of its expected skill.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};
use skillway_skill::{Contract, Object};

pub struct Case {
    pub request: String,
    pub contract: Contract,
    pub params: Object,
}

pub fn load(folder: &Path) -> std::io::Result<Vec<Case>> {
    let lines = |file: &str| -> std::io::Result<Vec<Value>> {
        std::fs::read_to_string(folder.join(file))?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
    };
    let skills = lines("skills.jsonl")?;
    let schemas: HashMap<_, _> = skills.iter().map(|skill| (skill["name"].as_str(), &skill["input_schema"])).collect();
    let mut cases = Vec::new();
    for case in lines("cases.jsonl")? {
        let (Some(params), Some(name)) = (case["params"].as_object(), case["expect"][0].as_str()) else { continue };
        cases.push(Case {
            request: case["request"].as_str().unwrap_or_default().to_owned(),
            contract: serde_json::from_value(json!({"input_schema": schemas[&Some(name)]}))?,
            params: params.clone(),
        });
    }
    Ok(cases)
}
