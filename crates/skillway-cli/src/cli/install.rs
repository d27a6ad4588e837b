//! `install`.

use std::path::{Path, PathBuf};

use clap::Args;
use skillway::share::{Change, ChangeKind, Installation, Origin};
use skillway::{Code, Options, Problem, Result, Runtime};

use super::session::Session;
use super::terminal::{self, bold, dim, safe, yellow};

#[derive(Args)]
pub struct Install {
    /// A git URL, owner/repo, a folder, an archive or a site; with --server, --update or --remove, skills' names
    #[arg(value_name = "SOURCE")]
    sources: Vec<String>,
    /// Only this skill of the source; repeat it for several
    #[arg(long, value_name = "NAME")]
    skill: Vec<String>,
    /// Install releases from this Skillway server, with the key in $SKILLWAY_KEY
    #[arg(long, value_name = "URL", conflicts_with = "remove")]
    server: Option<String>,
    /// The folder to install into [default: the first --skills folder, else .agents/skills]
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// Install into ~/.agents/skills
    #[arg(long, conflicts_with = "to")]
    user: bool,
    /// Bring the named skills, or all, up to date
    #[arg(long)]
    update: bool,
    /// Remove the named skills
    #[arg(long, requires = "sources", conflicts_with = "update")]
    remove: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// On a terminal, do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Install {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let target = self.target(session)?;
        // The target need not exist yet, and the library is only there to be compared with.
        let mut skills = session.skills.clone();
        skills.retain(|source| Path::new(source) != target || target.exists());
        let runtime = Runtime::open(Options { skills, ..session.options() })?;
        let mut installation = self.plan(session, &runtime, &target).await?;

        let has_changes = installation.changes.iter().any(|change| change.change != ChangeKind::Unchanged);
        let asks = has_changes && !self.dry_run && !self.yes && !session.json && terminal::is_interactive();
        if asks {
            terminal::note(&describe(&installation));
            if terminal::confirm("Go ahead?").await != Some(true) {
                return Err(Problem::new(Code::Rejected, "nothing was changed"));
            }
        }
        if !installation.changes.is_empty() && !self.dry_run {
            installation.apply()?;
        }
        session.print(&installation, |installation| if asks { "Done.".to_owned() } else { describe(installation) });
        Ok(0)
    }

    fn target(&self, session: &Session) -> Result<PathBuf> {
        let home =
            || std::env::home_dir().ok_or_else(|| Problem::new(Code::NotFound, "there is no home folder; use --to"));
        let library = session.skills.first().filter(|source| !source.starts_with('@') && !Path::new(source).is_file());
        Ok(match (&self.to, library) {
            (Some(folder), _) => folder.clone(),
            _ if self.user => home()?.join(".agents/skills"),
            (None, Some(library)) => library.into(),
            (None, None) => ".agents/skills".into(),
        })
    }

    async fn plan(&self, session: &Session, runtime: &Runtime, target: &Path) -> Result<Installation> {
        let (caller, names) = (session.caller(), [&self.sources[..], &self.skill].concat());
        match (&self.server, &self.sources[..]) {
            _ if self.remove => runtime.plan_removal(&names, target),
            _ if self.update => runtime.plan_update(&caller, &names, target, false, self.server.as_deref()).await,
            (server, _) if self.sources.is_empty() && (server.is_none() || names.is_empty()) => {
                runtime.plan_update(&caller, &names, target, true, server.as_deref()).await
            }
            (Some(url), _) => {
                runtime.plan_install(&caller, &Origin::Server { url: url.clone(), keyed: true }, &names, target).await
            }
            (None, [source]) => runtime.plan_install(&caller, &Origin::parse(source).await?, &self.skill, target).await,
            (None, _) => {
                Err(Problem::new(Code::InvalidRequest, "give one source, and pick skills from it with --skill"))
            }
        }
    }
}

fn describe(installation: &Installation) -> String {
    if installation.changes.is_empty() {
        return "Everything in the lock file is installed.".to_owned();
    }
    installation.changes.iter().map(change).collect::<Vec<_>>().join("\n")
}

fn change(change: &Change) -> String {
    let kind = serde_json::json!(change.change).as_str().unwrap_or_default().to_owned();
    let mut text = format!("{kind} {} {}", bold(&change.name), dim(change.path.display()));
    if !change.access.is_empty() {
        text += &format!("\n  asks for {}, which only `skillway trust` grants", safe(&change.access));
    }
    for (label, others) in
        [("has the same name as", &change.namesakes), ("competes for requests with", &change.overlaps)]
    {
        if !others.is_empty() {
            text += &format!("\n  {} {}", yellow(label), safe(others.join(", ")));
        }
    }
    text
}
