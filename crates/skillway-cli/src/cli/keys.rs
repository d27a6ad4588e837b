//! `keys`.

use clap::{Args, Subcommand};
use serde_json::json;
use skillway::{Allowance, Code, Key, KeyTerms, Result, Role};

use super::session::Session;
use super::terminal::{self, bold, dim, red, safe, table};
use crate::http::NewKey;

#[derive(Subcommand)]
pub enum Keys {
    /// Make a key and print it, this once
    Create(Create),
    /// List the keys, without their secrets
    List,
    /// Revoke a key; a running server refuses it from then on
    Revoke {
        /// The key's name, as `keys list` shows it
        name: String,
    },
}

#[derive(Args)]
pub struct Create {
    /// Who or what will use it
    name: String,
    /// Limit it to this skill; repeat it for several [default: all skills]
    #[arg(long, value_name = "NAME")]
    skill: Vec<String>,
    /// call, act_for_users, approve, publish, review or administer; repeat it for several [default: call]
    #[arg(long, value_delimiter = ',', value_parser = super::session::one_of::<Role>)]
    role: Vec<Role>,
    /// Requests in a period, such as 5/10s; a bare number is for a minute [default: no limit]
    #[arg(long, value_name = "N/PERIOD", value_parser = |text: &str| allowance(text, "minute"))]
    rate: Option<Allowance>,
    /// The total cost of its calls in a period, such as 1000/month; a bare number is for a day [default: no limit]
    #[arg(long, value_name = "N/PERIOD", value_parser = |text: &str| allowance(text, "day"))]
    quota: Option<Allowance>,
}

fn allowance(text: &str, usual_period: &str) -> Result<Allowance, String> {
    if text.contains('/') { text.parse() } else { format!("{text}/{usual_period}").parse() }
}

impl Keys {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let (runtime, caller) = (session.runtime()?, session.caller());
        match self {
            Self::Create(Create { name, skill, role, rate, quota }) => {
                for name in &skill {
                    if runtime.skill(&caller, name).await.is_err_and(|problem| problem.is(Code::NotFound)) {
                        terminal::warn(format!(
                            "no skill here is named `{name}`; the key can use one that the server has"
                        ));
                    }
                }
                let skills = Some(skill).filter(|skills| !skills.is_empty());
                let (details, key) =
                    runtime.create_key(&caller, KeyTerms { name, roles: role, skills, rate, quota }).await?;
                session.print(&NewKey { key, details }, |new| new.key.clone());
                if !session.json {
                    terminal::note("Keep it now: only a hash is stored. Send it as `Authorization: Bearer KEY`.");
                }
            }
            Self::List => {
                let keys = runtime.keys().await?;
                let text = |_: &_| if keys.is_empty() { "No keys.".to_owned() } else { table(keys.iter().map(row)) };
                session.print(&json!({ "keys": keys }), text);
            }
            Self::Revoke { name } => {
                let key = runtime.revoke_key(&caller, &name).await?;
                session.print(&key, |key| format!("Revoked {}.", bold(&key.terms.name)));
            }
        }
        Ok(0)
    }
}

fn row(key: &Key) -> Vec<String> {
    let terms = &key.terms;
    vec![
        bold(&terms.name),
        terms.roles.iter().map(|role| role.as_str()).collect::<Vec<_>>().join(", "),
        terms.skills.as_ref().map_or_else(|| dim("all skills"), |skills| safe(skills.join(", "))),
        terms.rate.map(|rate| format!("rate {rate}")).unwrap_or_default(),
        terms.quota.map(|quota| format!("used {} of {quota}", key.quota_used)).unwrap_or_default(),
        key.revoked_at.map(|_| red("revoked")).unwrap_or_default(),
    ]
}
