//! The files that the manual shows load, through the parsers that a user's would.

use std::path::Path;

use serde_json::Value;
use skillway::skill;

use super::assert_none;
use super::page::{Block, Mark, Page, pages};
use crate::harness::{User, repository};

fn load(block: &Block) -> Result<(), String> {
    let is_exempt = block.mark == Some(Mark::NotRun);
    match block.language.as_str() {
        "toml" if !is_exempt => load_config(&block.text),
        "yaml" if !is_exempt => load_yaml(&block.text),
        "json" if !is_exempt => {
            let values = serde_json::Deserializer::from_str(&block.text).into_iter::<Value>();
            values.collect::<Result<Vec<_>, _>>().map(drop).map_err(|error| error.to_string())
        }
        "sh" | "toml" | "yaml" | "json" | "text" | "markdown" | "python" | "rust" => Ok(()),
        other => Err(format!("a block in `{other}` is not checked; write `sh` for commands, or `text`")),
    }
}

fn load_config(text: &str) -> Result<(), String> {
    match skillway::Config::read(&User::new().write("config.toml", text)) {
        Err(problem) if cfg!(not(feature = "cluster")) && problem.message.contains("--features cluster") => Ok(()),
        read => read.map(drop).map_err(|problem| problem.to_string()),
    }
}

/// A manifest, a file of cases or else a contract.
fn load_yaml(text: &str) -> Result<(), String> {
    let user = User::new();
    let has_key = |key: &str| text.lines().any(|line| line.starts_with(key));
    let source = if has_key("skills:") {
        std::os::unix::fs::symlink(repository().join("examples"), user.path("examples")).unwrap();
        user.write("skills.yaml", text)
    } else {
        user.skill("shown", "A skill from the manual.", "");
        user.write(
            if has_key("cases:") { "skills/shown/tests/cases.yaml" } else { "skills/shown/skillway.yaml" },
            text,
        );
        user.path("skills")
    };
    let loaded = skill::load(&skill::scan(&[skill::Source::parse(source).unwrap()]).files[0]);
    if let Some(found) = loaded.problems.first() {
        return Err(found.problem.to_string());
    }
    skill::cases(&loaded.skills[0]).map(drop).map_err(|problem| problem.to_string())
}

fn faults(page: &Page) -> Vec<String> {
    page.blocks.iter().filter_map(|block| Some(page.fault(block.line, load(block).err()?))).collect()
}

#[test]
fn every_config_and_contract_loads() {
    assert_none(pages().iter().flat_map(faults));
}

#[test]
fn a_block_with_a_mistake_does_not_load() {
    for block in ["toml\nskils = []", "yaml\ntimeout: soon", "yaml\ncases: [{inptu: 1}]", "json\n{", "console\n$ ls"] {
        assert_eq!(faults(&Page::parse(Path::new("page.md"), &format!("```{block}\n```"))).len(), 1, "{block}");
    }
}
