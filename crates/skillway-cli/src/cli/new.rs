//! `new` and `schema`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde_json::json;
use skillway::Result;
use skillway::authoring::{Kind, Scaffold, write_examples};

use super::session::Session;
use super::terminal::{self, quoted};

#[derive(Args)]
pub struct New {
    /// The skill's name, which may follow a folder to put it in [default folder: the first --skills, else this one]
    #[arg(required_unless_present = "examples")]
    name: Option<PathBuf>,
    /// What to start from
    #[arg(long, value_enum, default_value = "plain")]
    kind: KindArgument,
    /// What it does, and when to use it
    #[arg(long)]
    description: Option<String>,
    /// Write the example library to this folder instead
    #[arg(long, value_name = "DIR", conflicts_with_all = ["name", "kind", "description"])]
    examples: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum KindArgument {
    /// Instructions for an agent
    Plain,
    /// A script with a contract
    Command,
    /// Several steps
    Composite,
}

impl New {
    pub fn run(self, session: &Session) -> Result<u8> {
        let (path, files) = match self.examples {
            Some(folder) => (folder.clone(), write_examples(&folder)?),
            None => {
                let given = self.name.unwrap_or_default();
                let name = given.file_name().unwrap_or_default().to_string_lossy().into_owned();
                let own = given.parent().filter(|folder| !folder.as_os_str().is_empty());
                let library = own
                    .or(session.skills.iter().map(Path::new).find(|source| !source.is_file()))
                    .unwrap_or(Path::new("."));
                let kind = match self.kind {
                    KindArgument::Plain => Kind::Plain,
                    KindArgument::Command => Kind::Command,
                    KindArgument::Composite => Kind::Composite,
                };
                (library.join(&name), Scaffold { name, kind, description: self.description }.write(library)?)
            }
        };
        let shown = quoted(&path.to_string_lossy());
        session.print(&json!({ "path": path.to_string_lossy(), "files": files.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>() }), |_| {
            format!("Wrote {} files to {shown}. Check them with:\n  skillway lint {shown}\n  skillway test {shown}\nTo use a folder that agents do not look in, name it:\n  skillway list --skills {shown}", files.len())
        });
        Ok(0)
    }
}

pub fn schema() -> Result<u8> {
    terminal::print(&format!("{:#}", skillway::skill::sidecar_schema()));
    Ok(0)
}
