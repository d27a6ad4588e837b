//! The files that are made from the code's own definitions.

use std::fmt::Write;
use std::fs;

use clap::{Arg, Command};
use serde_json::Value;

use super::page::anchor;
use crate::harness::{User, repository};

const REWRITE: &str = "REWRITE=1 cargo test --workspace --all-features --test cli manual::references";

#[test]
fn are_current() {
    let config = skillway::Config::schema();
    let generated = [
        ("docs/reference/commands.md", commands_page()),
        ("docs/reference/config.md", config_page(&config)),
        ("schemas/config.schema.json", format!("{config:#}\n")),
        ("schemas/skillway.schema.json", User::new().run(&["schema"]).stdout),
    ];
    let mut stale = Vec::new();
    for (name, text) in generated {
        let path = repository().join(name);
        if std::env::var_os("REWRITE").is_some() {
            fs::write(path, text).unwrap();
        } else if fs::read_to_string(path).unwrap_or_default() != text {
            stale.push(name);
        }
    }
    assert!(stale.is_empty(), "{stale:?} are stale. Rewrite them with:\n{REWRITE}");
}

fn opening(title: &str, source: &str) -> String {
    format!("<!-- Made from {source}. Rewrite it with `{REWRITE}` -->\n\n# {title}\n\n")
}

fn row(cells: &[&str]) -> String {
    let cells: Vec<_> = cells.iter().map(|cell| cell.replace('|', "\\|").replace('\n', " ")).collect();
    format!("| {} |\n", cells.join(" | "))
}

/// Help is plain text but for its code, so nothing else in it may be read as Markdown.
fn prose(help: &str) -> String {
    let escape = |text: &str| text.replace('*', "\\*").replace('<', "\\<").replace('$', "\\$");
    let parts = help.split('`').enumerate().map(|(at, part)| if at % 2 == 0 { escape(part) } else { part.to_owned() });
    parts.collect::<Vec<_>>().join("`")
}

fn commands_page() -> String {
    let mut root = skillway_cli::command();
    root.build();
    let mut page = opening("Command reference", "the command line's definitions");
    page += "Every command and option, as `--help` gives them. [The command line](../commands.md) explains what they print.\n\n";
    page += "| Command | Does |\n|---|---|\n";
    for command in subcommands(&root) {
        let name = command.get_name();
        page += &row(&[&format!("[`{name}`](#{})", anchor(name)), &prose(&command.get_about().unwrap().to_string())]);
    }
    page += "\n## Options of every command\n";
    page += &arguments_table(root.get_arguments().filter(|argument| argument.is_global_set()));
    for command in subcommands(&root) {
        describe_command(&mut page, &root, command, &[]);
    }
    page
}

fn subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help")
}

fn describe_command(page: &mut String, parent: &Command, command: &Command, above: &[&str]) {
    let names = [above, &[command.get_name()]].concat();
    let about = prose(&command.get_long_about().or(command.get_about()).unwrap().to_string());
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n");
    let (level, title) = ("#".repeat(names.len() + 1), names.join(" "));
    write!(page, "\n{level} `{title}`\n\n{}.\n\n```text\n{usage}\n", about.trim_end_matches('.')).unwrap();
    if let Some(examples) = command.get_after_long_help().or(command.get_after_help()) {
        writeln!(page, "\n{}", examples.to_string().trim_end()).unwrap();
    }
    *page += "```\n";
    let is_inherited = |argument: &Arg| argument.is_global_set() && parent.get_arguments().any(|its| its == argument);
    *page += &arguments_table(command.get_arguments().filter(|argument| !is_inherited(argument)));
    for inner in subcommands(command) {
        describe_command(page, command, inner, &names);
    }
}

fn arguments_table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let shown = arguments.filter(|argument| !argument.is_hide_set() && argument.get_id() != "help");
    let rows: String = shown.map(argument_row).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning | Default |\n|---|---|---|\n{rows}") }
}

fn argument_row(argument: &Arg) -> String {
    let short = argument.get_short().map(|short| format!("-{short}"));
    let aliases = argument.get_visible_aliases().unwrap_or_default().into_iter().map(|alias| format!("--{alias}"));
    let names: Vec<_> = short.into_iter().chain([argument.to_string()]).chain(aliases).collect();
    let help = prose(&argument.get_long_help().or(argument.get_help()).map(ToString::to_string).unwrap_or_default());
    let (mut meaning, mut default) = (help.clone(), String::new());
    if let Some((before, words)) = help.strip_suffix(']').and_then(|help| help.split_once(" [default: ")) {
        (meaning, default) = (before.to_owned(), words.to_owned());
    }
    if argument.get_action().takes_values() {
        default.extend(argument.get_default_values().iter().map(|value| format!("`{}`", value.display())));
        for value in argument.get_possible_values().iter().filter(|_| !argument.is_hide_possible_values_set()) {
            let help = value.get_help().map(|help| format!(": {}", prose(&help.to_string()))).unwrap_or_default();
            write!(meaning, "{}`{}`{help}", if meaning.is_empty() { "" } else { "<br>" }, value.get_name()).unwrap();
        }
    }
    assert!(!meaning.is_empty(), "{argument} has no help");
    row(&[&format!("`{}`", names.join("`, `")), &meaning, &default])
}

fn config_page(schema: &Value) -> String {
    let mut page = opening("Config reference", "the config's types and their doc comments");
    page += "The config is the file that `--config` names, else `$SKILLWAY_CONFIG`, else `config.toml` in the\n\
        [state folder](../commands.md#where-things-are). None is read from the working folder, so a cloned repository can\n\
        grant itself nothing. Every table is optional, an unknown key is an error, and a server reads changes when it restarts.\n\n\
        A relative path starts at the config's folder. A duration is `\"500ms\"`, `\"5s\"`, `\"1h 30m\"`, `\"7d\"` or a number of\n\
        seconds. Editors can check the file against [its schema](../../schemas/config.schema.json).\n";
    let (mut keys, mut tables) = (Vec::new(), String::new());
    for (name, key) in schema["properties"].as_object().unwrap() {
        let forms = [("[_]", key), ("[_.NAME]", &key["additionalProperties"]), ("[[_]]", &key["items"])];
        match forms.into_iter().find(|(_, table)| !keys_of(table).is_empty()) {
            Some((heading, table)) => {
                let (heading, meaning) = (heading.replace('_', name), key["description"].as_str().unwrap());
                write!(tables, "\n## `{heading}`\n\n{meaning}\n{}", keys_table(table, keys_of(table))).unwrap();
            }
            None => keys.push((name, key)),
        }
    }
    format!("{page}\n## Top level\n{}{tables}", keys_table(schema, keys))
}

/// Also those of a table that takes one of several forms.
fn keys_of(table: &Value) -> Vec<(&String, &Value)> {
    let own = table["properties"].as_object().into_iter().flatten();
    let in_forms = choices(table).flat_map(|form| match &keys_of(form)[..] {
        [(name, _)] => vec![(*name, form)],
        keys => keys.to_vec(),
    });
    own.chain(in_forms).collect()
}

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    ["anyOf", "oneOf"].into_iter().flat_map(|word| schema[word].as_array()).flatten()
}

fn keys_table(table: &Value, keys: Vec<(&String, &Value)>) -> String {
    let mut text = String::from("\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n");
    for (name, key) in keys {
        let description = key["description"].as_str().unwrap_or_else(|| panic!("`{name}` needs a doc comment"));
        let description = description.replace('\n', " ");
        if description.contains(&format!("also written `{name}`")) {
            continue;
        }
        let is_required = table["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
        let (meaning, default) = match (description.split_once(" Default: "), &key["default"]) {
            (Some((meaning, words)), _) => (meaning, words.trim_end_matches('.').to_owned()),
            _ if is_required => (&*description, "required".to_owned()),
            (None, Value::String(text)) => (&*description, text.clone()),
            (None, Value::Number(number)) if number.is_f64() => {
                (&*description, (number.as_f64().unwrap() as f32).to_string())
            }
            (None, value @ (Value::Number(_) | Value::Bool(_))) => (&*description, value.to_string()),
            (None, _) => (&*description, String::new()),
        };
        let value = key["properties"].get(name).unwrap_or(key);
        text += &row(&[&format!("`{name}`"), &type_name(value), &default, meaning]);
    }
    text
}

fn type_name(schema: &Value) -> String {
    let kinds = schema["type"].as_array().cloned().unwrap_or_else(|| vec![schema["type"].clone()]);
    let kinds: Vec<&str> = kinds.iter().filter_map(Value::as_str).filter(|kind| *kind != "null").collect();
    let words = schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]).filter_map(Value::as_str);
    let mut names: Vec<String> = words.map(|word| format!("`{word}`")).chain(choices(schema).map(type_name)).collect();
    names.retain(|name| !name.is_empty());
    match kinds[..] {
        _ if !names.is_empty() => names.join(" or "),
        ["string", "number"] => "duration".to_owned(),
        ["array"] => format!("list of {}", type_name(&schema["items"])),
        ["object"] => "table".to_owned(),
        ["string"] => "text".to_owned(),
        _ => kinds.join(" or "),
    }
}
