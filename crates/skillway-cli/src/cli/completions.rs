//! `completions`.

use clap::Args;
use clap_complete::Shell;

use super::{command, terminal};

#[derive(Args)]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> u8 {
        // The generator panics when a write fails, as it does on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command(), "skillway", &mut script);
        terminal::print_bytes(&script);
        0
    }
}
