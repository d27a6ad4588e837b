//! `--help`.

use clap::Command;

use crate::harness::User;

fn paths(command: &Command, path: &[String]) -> Vec<Vec<String>> {
    for argument in command.get_arguments() {
        assert!(argument.get_help().is_some(), "{path:?} does not explain `{}`", argument.get_id());
    }
    let inner = command.get_subcommands().flat_map(|inner| paths(inner, &[path, &[inner.get_name().into()]].concat()));
    std::iter::once(path.to_vec()).chain(inner).collect()
}

#[test]
fn every_command_has_examples_that_parse() {
    let user = User::new();
    for path in paths(&skillway_cli::command(), &[]) {
        let help = user.command(&[]).args(&path).arg("--help").output().unwrap().stdout;
        let help = String::from_utf8(help).unwrap();
        let (_, examples) = help.split_once("Examples:\n").unwrap_or_else(|| panic!("{path:?} has no examples"));
        let lines = examples.lines().take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("  #"));
        let lines: Vec<&str> = lines.collect();
        assert!(!lines.is_empty(), "{path:?} has no examples");
        for line in lines {
            let words = shlex::split(line).unwrap_or_else(|| panic!("not a shell line: {line}"));
            let words: Vec<_> = words.into_iter().take_while(|word| !["<", ">", "|"].contains(&&**word)).collect();
            assert!(words[0] == "skillway" && words[1..].starts_with(&path), "{path:?} shows: {line}");
            if let Err(error) = skillway_cli::command().try_get_matches_from(words) {
                panic!("{line}\n{error}");
            }
        }
    }
}

#[test]
fn the_overview_names_every_command_once() {
    let help = User::new().run(&["--help"]).stdout;
    for command in skillway_cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let start = format!("  {} ", command.get_name());
        assert_eq!(help.lines().filter(|line| line.starts_with(&start)).count(), 1, "{start} in\n{help}");
    }
}

#[test]
fn a_dead_end_says_what_to_do_next() {
    let user = User::new();
    let says = |arguments: &[&str], advice: &str| {
        let stderr = user.run(arguments).stderr;
        assert!(stderr.contains(advice), "{arguments:?}: {stderr}");
    };
    for command in [&["list"][..], &["route", "hello"], &["ask", "hello"]] {
        says(command, "skillway new --examples");
    }
    user.shell_skill("greet", "cat", "input_schema: {whom: {type: string, required: true}, loudly: boolean}");
    says(&["ask", "greet", "the", "world"], "the whole request in quotes");
    says(&["run", "zebra"], "--skills FOLDER");
    says(&["approve", "abc"], "skillway runs");
    says(&["run", "greet", "--input", r#"{"whom": "you", "who": "me"}"#], "It takes: whom, loudly (optional)");
    says(&["run", "greet", "--input", "whom=you"], r#"like '{"name": "value"}'"#);
    user.skill("kit", "Has scripts.", "");
    user.write("skills/kit/save.sh", "echo 1 > note");
    says(&["exec", "kit", "save.sh"], "Give `trust` the same --skills");
    user.shell_skill("alarm", "cat", "input_schema: {at: time}");
    says(&["run", "alarm", "--input", r#"{"at": "15:00"}"#], "such as 15:00:00+08:00");
    says(&["keys", "create", "bot", "--skill", "gret"], "no skill here is named `gret`");
    user.run(&["export", "out"]);
    says(&["export", "out"], "name another folder");
    says(&["runs", "--status", "failed"], ">': expected one of `success`");
}
