//! `erase` and `prune`.

use clap::Args;
use skillway::{Erased, Mentions, Pruned, Result};

use super::session::Session;

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Erase {
    /// The trace_id of each run
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Everything by this caller, as `runs` names it; a key is key:NAME
    #[arg(long, value_name = "NAME")]
    caller: Option<String>,
}

impl Erase {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let what = self.caller.map_or(skillway::Erase::Runs(self.ids), skillway::Erase::Caller);
        let erased = session.runtime()?.erase(&session.caller(), what).await?;
        session.print(&erased, |&Erased { runs, feedback, searches, kept }| {
            let (run_count, lessons) = (count(runs, "run", "runs"), count(feedback, "lesson", "lessons"));
            let gone = match (runs + feedback, searches as usize) {
                (0, 0) => "Nothing was recorded under that name; `skillway runs` shows the callers' names.".to_owned(),
                (_, 0) => format!("Erased {run_count} and {lessons}."),
                (_, searches) => {
                    format!("Erased {run_count}, {lessons} and {}.", count(searches, "search", "searches"))
                }
            };
            gone + &kept.and_then(still_named).unwrap_or_default()
        });
        Ok(0)
    }
}

fn still_named(kept: Mentions) -> Option<String> {
    let kinds = [
        (kept.keys, "key", "keys"),
        (kept.grants, "grant", "grants"),
        (kept.released_skills, "released skill", "released skills"),
        (kept.runs, "run of another caller", "runs of other callers"),
    ];
    let list: Vec<String> = kinds
        .iter()
        .filter(|kind| kind.0 > 0)
        .map(|&(number, one, several)| count(number as usize, one, several))
        .collect();
    (!list.is_empty()).then(|| format!("\nThe name stays, as the record of who allowed what, on {}.", list.join(", ")))
}

pub async fn prune(session: &Session) -> Result<u8> {
    session.print(&session.runtime()?.prune().await?, |&Pruned { runs, snapshots, indexes }| {
        let (runs, copies) = (count(runs, "run", "runs"), count(snapshots, "copy of a skill", "copies of skills"));
        format!("Pruned {runs}, {copies} and {}.", count(indexes, "index", "indexes"))
    });
    Ok(0)
}

fn count(number: usize, one: &str, several: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { several })
}
