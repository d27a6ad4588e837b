//! `completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, terminal};

const EXAMPLES: &str = "\
Examples:
  echo 'eval \"$(skillway completions bash)\"' >> ~/.bashrc
  echo 'eval \"$(skillway completions zsh)\"' >> ~/.zshrc
  skillway completions fish > ~/.config/fish/completions/skillway.fish";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> u8 {
        // The generator panics when a write fails, as it does on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "skillway", &mut script);
        terminal::print_bytes(&script);
        0
    }
}
