//! `trust`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use skillway::{Access, Code, Grant, Problem, Result, Runtime};

use super::session::Session;
use super::terminal::{self, bold, dim, safe, table, yellow};

#[derive(Args)]
pub struct Trust {
    /// Skills' names, ids or paths; with none, the grants are listed
    names: Vec<String>,
    /// Grant without asking
    #[arg(long, short)]
    yes: bool,
    /// Let a plain skill's scripts read this file or folder
    #[arg(long, value_name = "PATH", requires = "names")]
    read: Vec<PathBuf>,
    /// Let a plain skill's scripts change this file or folder
    #[arg(long, value_name = "PATH", requires = "names")]
    write: Vec<PathBuf>,
    /// Let a plain skill's scripts reach this host: example.com, *.example.com or 127.0.0.1:8080
    #[arg(long, value_name = "HOST", requires = "names")]
    network: Vec<String>,
    /// Give a plain skill's scripts this secret, as an environment variable
    #[arg(long, value_name = "VAR", requires = "names")]
    secret: Vec<String>,
    /// List the grants
    #[arg(long, conflicts_with = "names")]
    list: bool,
    /// Take the skills' grants away
    #[arg(long, requires = "names", conflicts_with_all = ["read", "write", "network", "secret"])]
    revoke: bool,
}

impl Trust {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let runtime = session.runtime()?;
        if self.names.is_empty() {
            return list(session, &runtime).await;
        }
        let (mut skills, mut grants) = (Vec::new(), Vec::new());
        for name in &self.names {
            skills.push(session.runtime_for(name, session.options()).await?);
        }
        if self.revoke {
            for (runtime, name) in &skills {
                grants.extend(runtime.revoke(&session.caller(), name).await?);
            }
            session.print(&json!({ "revoked": grants }), |_| format!("Revoked:\n{}", describe(&grants)));
            return Ok(0);
        }
        for (runtime, name) in &skills {
            grants.push(runtime.propose_grant(&session.caller(), name, self.access()?).await?);
        }
        let (mut packages, mut described) = (skillway::Object::new(), Vec::new());
        for ((runtime, name), grant) in skills.iter().zip(&grants) {
            described.push(describe(std::slice::from_ref(grant)));
            let wanted = runtime.packages(&session.caller(), name).await?;
            if !wanted.is_empty() {
                described.push(format!("    installs Python packages: {}", safe(wanted.join(", "))));
                packages.insert(grant.id.clone(), wanted.into());
            }
        }
        let described = described.join("\n");
        if !self.yes {
            terminal::note(&format!("This would grant, until the skill's files change:\n{described}"));
            if !terminal::is_interactive() {
                let message = "nothing was granted; confirm on a terminal, or add --yes";
                return Err(Problem::new(Code::PermissionDenied, message));
            } else if terminal::confirm("Grant it?").await != Some(true) {
                return Err(Problem::new(Code::Rejected, "nothing was granted"));
            }
        }
        for grant in &grants {
            runtime.grant(grant).await?;
        }
        session.print(&json!({ "grants": grants, "packages": packages }), |_| format!("Granted:\n{described}"));
        Ok(0)
    }

    fn access(&self) -> Result<Access> {
        let real = |path: &PathBuf| match path.canonicalize() {
            Ok(real) => Ok(real.to_string_lossy().into_owned()),
            Err(error) => Err(Problem::io("grant access to", path, error)),
        };
        Ok(Access {
            read: self.read.iter().map(real).collect::<Result<_>>()?,
            write: self.write.iter().map(real).collect::<Result<_>>()?,
            network: self.network.clone(),
            secrets: self.secret.clone(),
            ..Access::default()
        })
    }
}

fn describe(grants: &[Grant]) -> String {
    let each = |grant: &Grant| format!("  {} {}\n    {}", bold(&grant.name), dim(&grant.id), safe(&grant.access));
    grants.iter().map(each).collect::<Vec<_>>().join("\n")
}

async fn list(session: &Session, runtime: &Runtime) -> Result<u8> {
    let grants = runtime.grants().await?;
    let rows = grants.iter().map(|status| {
        let grant = &status.grant;
        let state = if status.valid { dim(format!("by {}", grant.by)) } else { yellow("lapsed: its files changed") };
        vec![bold(&grant.name), safe(&grant.access), state, dim(&grant.id)]
    });
    session
        .print(&json!({ "grants": grants }), |_| if grants.is_empty() { "No grants.".to_owned() } else { table(rows) });
    Ok(0)
}
