//! What `--help` adds to the options: the commands in groups, and examples of each.

use std::fmt::Write;

use clap::Command;

/// Commands that no group names come last, under "Other".
const GROUPS: &[(&str, &[&str])] = &[
    ("Use skills with an agent", &["setup", "list", "show", "route", "install", "trust", "exec", "report"]),
    ("Run skills", &["ask", "run", "plan", "approve", "reject", "resume", "cancel"]),
    (
        "Write and ship skills",
        &["new", "lint", "test", "eval", "feedback", "diff", "publish", "release", "export", "schema"],
    ),
    ("Serve them", &["serve", "keys", "mcp", "hook", "prompt"]),
    ("Operate", &["runs", "trace", "replay", "doctor", "index", "erase", "prune", "store", "completions"]),
];

const OVERVIEW: &str = r#"Examples:
  # Let Claude Code (or codex, or gemini) pick from the skills that you already have
  skillway setup claude
  skillway route "turn this PDF into a spreadsheet"
  # Try the example library, from request to checked result
  skillway new --examples demo
  skillway ask --skills demo "How many days are there from 2027-01-02 to 2027-03-15?"
  # Write a skill of your own
  skillway new demo/word-count --kind command
  skillway test demo/word-count

`skillway COMMAND --help` has each command's options and examples.

Exit status: 0 done, 1 error, 2 wrong usage, 3 no skill fits, 4 input needed, 5 approval needed."#;

/// Each line is what follows `skillway COMMAND`.
fn examples(command: &str) -> &'static [&'static str] {
    match command {
        "list" => &["", "--skills ./skills --json"],
        "show" => &["pdf", "date-diff --skills demo"],
        "route" => &[
            r#""turn this PDF into a spreadsheet""#,
            r#""把这份录音整理成会议纪要" --top 3"#,
            "--batch requests.jsonl",
        ],
        "feedback" => &[
            r#"--request "how long until the launch" --skill date-diff"#,
            "TRACE_ID --none",
            "TRACE_ID --corrected",
            "--undo",
        ],
        "eval" => &["cases.jsonl", "cases.jsonl --min 80%", "cases.jsonl --tune"],
        "index" => &["", "--multilingual"],
        "plan" => {
            &[r#""what is 2+2, and then the weather in Rome""#, r#"--skill date-diff "from 2027-01-02 to 2027-03-15""#]
        }
        "ask" => &[
            r#"--skills demo "How many days are there from 2027-01-02 to 2027-03-15?""#,
            r#"--skills demo "从2027年1月2日到3月15日有多少天" --json"#,
            r#"--skill team-message "tell ops that the deploy is done" --yes"#,
        ],
        "run" => &[r#"calculator --input '{"expression": "12 * (3 + 4)"}'"#, "date-diff@1.0.0 --input - < input.json"],
        "exec" => &["pdf scripts/extract.py report.pdf", "pdf scripts/extract.py -- --pages 1-3 report.pdf"],
        "approve" | "reject" | "cancel" => &["TRACE_ID"],
        "resume" => &[r#"TRACE_ID "the 15th of March""#, r#"TRACE_ID --input '{"end": "2027-03-15"}'"#, "TRACE_ID"],
        "trust" => &["weather", "pdf --write . --network example.com", "--list", "weather --revoke"],
        "doctor" | "prune" => &["", "--json"],
        "diff" => &["weather", "weather --release 1.0.0", "weather --git main"],
        "publish" => &["weather", "weather --canary 10", "weather --server https://skills.example.com"],
        "release" => &["list", "promote weather", "rollback weather"],
        "release list" => &["", "weather"],
        "release search" => &[r#""weather forecast" --server https://skills.example.com"#],
        "release diff" | "release approve" | "release reject" => &["weather@1.1.0"],
        "release promote" => &["weather", "weather@1.0.0"],
        "release rollback" => &["weather"],
        "release deprecate" => &["weather@1.0.0"],
        "release pin" => &["weather@1.0.0 --for billing-bot", "weather --for billing-bot"],
        "install" => &[
            "https://example.com/team/skills.git#v2 --skill pdf",
            "./downloads/report.zip --user",
            "--server https://skills.example.com weather@1",
            "--update",
            "  # puts back what the lock file lists",
        ],
        "runs" => &["", "--status needs_approval", "--skill weather --status error --since 2h"],
        "trace" => &["TRACE_ID", "TRACE_ID --json"],
        "replay" => &["TRACE_ID --step", "TRACE_ID --live", "TRACE_ID --save-case"],
        "erase" => &["TRACE_ID", "--caller key:billing-bot"],
        "store" => &["move --to postgres://skillway@db.example.com/skillway"],
        "store move" => &["", "--to postgres://skillway@db.example.com/skillway"],
        "new" => &[
            r#".agents/skills/release-notes --description "Writes the notes for a release.""#,
            "skills/word-count --kind command",
            "--examples demo",
        ],
        "lint" => &["", "./skills --strict", "weather --format sarif"],
        "test" => &["", "skills/word-count", "--junit results.xml"],
        "export" => &["dist", "dist weather date-diff"],
        "completions" => &[
            "bash > ~/.local/share/bash-completion/completions/skillway",
            "zsh > ~/.zfunc/_skillway",
            "fish > ~/.config/fish/completions/skillway.fish",
        ],
        "schema" => &["> skillway.schema.json"],
        "report" => &["", "--skill weather --days 7", "--html report.html"],
        "serve" => &["--skills demo", "--listen 0.0.0.0:8750"],
        "keys" => &["create billing-bot", "list", "revoke billing-bot"],
        "keys create" => &[
            "billing-bot",
            "billing-bot --skill order-lookup --rate 60 --quota 1000/month",
            "lead --role call,approve",
        ],
        "keys list" => &[""],
        "keys revoke" => &["billing-bot"],
        "setup" => &["claude", "codex --dry-run", "claude --undo"],
        "hook" => &["--host claude < prompt.json"],
        "prompt" => &["--budget 500", r#""track my parcel" --format openai"#],
        "mcp" => &["", "--host claude --agent claude"],
        _ => &[],
    }
}

/// Adds the groups and the examples to the parser of the whole command line.
pub fn complete(program: Command) -> Command {
    let template =
        format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}Options:\n{{options}}{{after-help}}", groups(&program));
    program.help_template(template).after_help(OVERVIEW).mut_subcommands(|command| with_examples("", command))
}

fn with_examples(parents: &str, mut command: Command) -> Command {
    let path = format!("{parents}{}", command.get_name());
    let lines: String =
        examples(&path).iter().map(|rest| format!("\n  skillway {path} {rest}").trim_end().to_owned()).collect();
    if !lines.is_empty() {
        command = command.after_help(format!("Examples:{lines}"));
    }
    command.mut_subcommands(|inner| with_examples(&format!("{path} "), inner))
}

fn groups(program: &Command) -> String {
    let shown = || program.get_subcommands().filter(|command| !command.is_hide_set());
    let is_grouped = |name: &&str| GROUPS.iter().any(|(_, names)| names.contains(name));
    let others: Vec<&str> = shown().map(Command::get_name).filter(|name| !is_grouped(name)).collect();
    let width = shown().map(|command| command.get_name().len()).max().unwrap_or(0);
    let (heading, literal) = (program.get_styles().get_header(), program.get_styles().get_literal());
    let mut text = String::new();
    for (title, names) in GROUPS.iter().chain(&[("Other", &others[..])]).filter(|(_, names)| !names.is_empty()) {
        let _ = writeln!(text, "{heading}{title}:{heading:#}");
        for command in names.iter().filter_map(|name| program.find_subcommand(name)) {
            let (name, about) = (command.get_name(), command.get_about().unwrap_or_default());
            let _ = writeln!(text, "  {literal}{name:width$}{literal:#}  {about}");
        }
        text.push('\n');
    }
    text
}
