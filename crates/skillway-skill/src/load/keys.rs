//! The keys of a contract, and how each is read into its normal form.

use super::{example, shorthand};
use crate::Contract;
use crate::contract::{Rule, Run, Step};
use crate::yaml::{Kind, Mistake, Node};

/// Keys that count in the front matter of any skill.
const ROUTING: &[&str] = &[
    "version",
    "deprecated",
    "triggers",
    "not_for",
    "examples",
    "rules",
    "priority",
    "specificity",
    "override",
    "excludes",
    "after",
    "needs",
    "resident",
    "public",
    "input_schema",
];
/// Keys that count in front matter only once the skill has `run` or `steps`.
const EXECUTION: &[&str] = &[
    "output_schema",
    "checks",
    "run",
    "steps",
    "result",
    "effect",
    "idempotent",
    "permissions",
    "dependencies",
    "model",
    "pool",
    "max_concurrency",
    "cost",
    "timeout",
    "expected_duration",
    "retry",
    "fallback_skill",
    "fallback_message",
    "failure_modes",
    "cache",
    "stale_if_error",
    "expose",
    "reply",
];
const ALIASES: &[(&str, &str)] = &[
    ("trigger", "triggers"),
    ("trigger_conditions", "triggers"),
    ("when_to_use", "triggers"),
    ("input", "input_schema"),
    ("output", "output_schema"),
];

/// Each regex is compiled as the skill loads.
const MOST_RULES: usize = 200;
/// What one regex may compile to, and what a skill's rules share equally.
const REGEX_BYTES: usize = 10 << 20;
const ALL_REGEX_BYTES: usize = 100 << 20;

pub fn all() -> impl Iterator<Item = &'static str> {
    ROUTING.iter().chain(EXECUTION).copied().chain(ALIASES.iter().map(|(alias, _)| *alias))
}

pub fn canonical(key: &str) -> Option<&'static str> {
    let alias = || ALIASES.iter().find(|(alias, _)| *alias == key).map(|(_, name)| *name);
    ROUTING.iter().chain(EXECUTION).copied().find(|name| *name == key).or_else(alias)
}

pub fn governs_execution(key: &str) -> bool {
    canonical(key).is_some_and(|key| EXECUTION.contains(&key))
}

/// Sets one canonical key. On an error the contract is as it was.
pub fn read(contract: &mut Contract, key: &str, node: &Node) -> Result<(), Mistake> {
    match key {
        "version" => contract.version = node.read()?,
        "deprecated" => {
            contract.deprecated = match node.flag() {
                Some(flag) => flag.then(String::new),
                None => node.read()?,
            }
        }
        "triggers" => contract.triggers.extend(phrases(node)?),
        "not_for" => contract.not_for = phrases(node)?,
        "examples" => {
            let is_field = |name: &str| contract.input_schema.as_ref().is_some_and(|input| input.field(name).is_some());
            contract.examples = phrases(node)?.iter().map(|text| example::parse(text, is_field)).collect();
        }
        "rules" if node.items().len() > MOST_RULES => {
            return Err(Mistake::new(node.line, format!("there are more than the limit of {MOST_RULES} rules")));
        }
        "rules" => {
            let room = REGEX_BYTES.min(ALL_REGEX_BYTES / node.items().len().max(1));
            contract.rules = node.items().iter().map(|item| rule(item, room)).collect::<Result<_, _>>()?;
        }
        "priority" => contract.priority = node.read()?,
        "specificity" => contract.specificity = Some(not_negative(node)?),
        "override" => contract.differs_from = node.read()?,
        "excludes" => contract.excludes = node.read()?,
        "after" => contract.after = node.read()?,
        "needs" => contract.needs = node.read()?,
        "public" => contract.public = node.read()?,
        "resident" => contract.resident = node.read()?,
        "input_schema" => contract.input_schema = Some(shorthand::schema(node, shorthand::Side::Input)?),
        "output_schema" => contract.output_schema = Some(shorthand::schema(node, shorthand::Side::Output)?),
        "checks" => contract.checks = node.read()?,
        "run" => contract.run = Some(run(node)?),
        "steps" if node.items().is_empty() => return Err(Mistake::new(node.line, "there must be at least one step")),
        "steps" => contract.steps = node.items().iter().map(step).collect::<Result<_, _>>()?,
        "result" => contract.result = node.read()?,
        "effect" => contract.effect = node.read()?,
        "idempotent" => contract.idempotent = node.read()?,
        "permissions" => contract.permissions = node.read()?,
        "dependencies" => contract.dependencies = node.read()?,
        "model" => contract.model = node.read()?,
        "pool" => contract.pool = node.read()?,
        "max_concurrency" => match node.read()? {
            0 => return Err(node.expected("a whole number from 1 up")),
            limit => contract.max_concurrency = Some(limit),
        },
        "cost" => contract.cost = Some(not_negative(node)?),
        "timeout" => match node.read::<crate::Duration>()? {
            timeout if timeout.millis() == 0 => return Err(node.expected("a duration of 1ms or more")),
            timeout => contract.timeout = Some(timeout),
        },
        "expected_duration" => contract.expected_duration = node.read()?,
        "retry" => contract.retry = node.read()?,
        "fallback_skill" => contract.fallback_skill = node.read()?,
        "fallback_message" => contract.fallback_message = node.read()?,
        "failure_modes" => contract.failure_modes = node.read()?,
        "cache" => contract.cache = node.read()?,
        "stale_if_error" => contract.stale_if_error = node.read()?,
        "expose" => contract.expose = node.read()?,
        "reply" => contract.reply = node.read()?,
        _ => return Err(Mistake::new(node.line, crate::yaml::unknown("key", key, all()))),
    }
    Ok(())
}

fn phrases(node: &Node) -> Result<Vec<String>, Mistake> {
    let phrases: Vec<String> = node.items().iter().map(Node::read).collect::<Result<_, _>>()?;
    Ok(phrases.iter().map(|phrase| phrase.trim()).filter(|phrase| !phrase.is_empty()).map(str::to_owned).collect())
}

fn not_negative(node: &Node) -> Result<f64, Mistake> {
    Some(node.read::<f64>()?).filter(|number| *number >= 0.0).ok_or_else(|| node.expected("a number from 0 up"))
}

fn rule(node: &Node, room: usize) -> Result<Rule, Mistake> {
    if node.members().is_none() {
        return Err(node.expected("`{regex: PATTERN}` or `{keywords: [WORDS]}`"));
    }
    let rule = node.read()?;
    match &rule {
        Rule::Regex(pattern) => match regex::RegexBuilder::new(pattern).size_limit(room).build() {
            Ok(_) if pattern.is_empty() => Err("an empty regex would match every request".to_owned()),
            Ok(_) => Ok(()),
            Err(error) => {
                let reason = error.to_string();
                let reason = reason.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Err(format!("`{pattern}` is not a valid regex: {reason}"))
            }
        },
        Rule::Keywords(words) if words.iter().any(|word| word.trim().is_empty()) => Err("a keyword is empty".into()),
        Rule::Keywords(_) => Ok(()),
    }
    .map_err(|message| Mistake::new(node.line, message))?;
    Ok(rule)
}

fn run(node: &Node) -> Result<Run, Mistake> {
    if node.members().is_none() {
        return Err(node.expected("a map such as `{command: [python3, scripts/main.py]}`"));
    }
    if let Some(command) = node.get("command") {
        let is_shell_line = command.text().is_some_and(|text| text.trim().contains(char::is_whitespace));
        if is_shell_line || command.items().is_empty() {
            return Err(
                command.expected("a list of arguments such as `[python3, scripts/main.py]`, never a shell line")
            );
        }
    }
    if node.get("function").is_some() {
        return Err(Mistake::new(node.line, "only a program can register a function; a file cannot"));
    }
    node.read()
}

fn step(node: &Node) -> Result<Step, Mistake> {
    if let Some(inline) = node.get("run").filter(|inline| !inline.is_null()) {
        run(inline)?;
    }
    node.read()
}

/// Whether front matter's key makes the skill executable. Real files also use `steps` for a list of prose.
pub fn makes_executable(key: &str, node: &Node) -> bool {
    let calls = |step: &Node| step.get("skill").or(step.get("run")).is_some();
    match (key, &node.kind) {
        ("run", _) => !node.is_null(),
        ("steps", Kind::List(steps)) => steps.iter().any(calls),
        _ => false,
    }
}
