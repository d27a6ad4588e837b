//! Real shells load the script from `completions`, and are asked what Tab would offer.

use std::process::Command;

use crate::harness::{User, skip};

const BASH: &str = r#"
eval "$(cat "$SCRIPT")"
read -ra COMP_WORDS <<<"$LINE"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
[[ $(complete -p skillway) =~ -F\ ([^ ]+) ]]
"${BASH_REMATCH[1]}" skillway "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
echo "${COMPREPLY[@]}"
"#;

// Only zsh's line editor completes, so the line is typed at a terminal, and a function shows what it became.
const ZSH: &str = r#"
zmodload zsh/zpty
zpty typed zsh -f -i
zpty -w typed 'autoload compinit; compinit -u -D; eval "$(cat $SCRIPT)"; skillway() { echo "<$#:${@[-1]}:>" }'
zpty -w typed "$LINE"$'\t'
zpty -r typed shown '*<[0-9]:*:>*'
zpty -d typed
shown=${shown##*<[0-9]:}
echo ${shown%%:>*}
"#;

const FISH: &str = "source $SCRIPT; complete --do-complete $LINE | cut -f 1";

#[test]
fn tab_completes_commands_options_and_their_values() {
    let user = User::new();
    for (shell, program) in [("bash", BASH), ("zsh", ZSH), ("fish", FISH)] {
        if Command::new(shell).arg("--version").output().is_err() {
            skip(&format!("{shell} is not installed"));
            continue;
        }
        let script = user.write("script", user.run(&["completions", shell]).stdout);
        for (line, offered) in [
            ("skillway doc", "doctor"),
            ("skillway release roll", "rollback"),
            ("skillway new --exa", "--examples"),
            ("skillway new --kind compo", "composite"),
        ] {
            let mut command = Command::new(shell);
            command.args(["-c", program]).env("SCRIPT", &script).env("LINE", line).env("HOME", user.path(""));
            let output = command.output().unwrap();
            let shown = String::from_utf8_lossy(&output.stdout);
            assert_eq!(shown.trim().trim_end_matches('='), offered, "{shell}: {line}: {output:?}");
        }
    }
}
