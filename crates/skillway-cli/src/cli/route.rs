//! `route`.

use std::path::PathBuf;

use clap::Args;
use skillway::Result;
use skillway::router::{Decision, Semantic};

use super::batch;
use super::session::Session;
use super::terminal::{bold, clip, dim, green, note, table, yellow};

#[derive(Args)]
pub struct Route {
    /// What you want, in English or Chinese
    #[arg(required_unless_present = "batch")]
    request: Option<String>,
    /// How many candidates to show
    #[arg(long, value_name = "K", default_value_t = 5)]
    top: usize,
    /// Answer each line of a JSON Lines file with `request`; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "request")]
    batch: Option<PathBuf>,
}

impl Route {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let (runtime, caller) = (session.runtime()?, session.caller());
        if let Some(file) = &self.batch {
            return batch::answer(file, async |line| runtime.route(&caller, &line.request, self.top).await).await;
        }
        let route = runtime.route(&caller, &self.request.unwrap_or_default(), self.top).await?;
        session.print(&route, text);
        match route.decision {
            _ if session.json || self.top == 0 => {}
            Decision::None if route.candidates.is_empty() => note(&dim(super::advice::NO_SKILLS)),
            Decision::None => note(&dim("No skill fits; these are only the nearest.")),
            Decision::Suggest => note(&dim("None is a sure fit, so a person or an agent would be asked to choose.")),
            Decision::Match => {}
        }
        Ok(0)
    }
}

fn text(route: &skillway::router::Route) -> String {
    let decision = match route.decision {
        Decision::Match => green("match"),
        Decision::Suggest => yellow("suggest"),
        Decision::None => yellow("none"),
    };
    let rows = route.candidates.iter().map(|candidate| {
        vec![format!("  {}", bold(&candidate.name)), format!("{:.2}", candidate.score), dim(clip(&candidate.why, 100))]
    });
    let tied = if route.tied && route.decision == Decision::Suggest { "; the first two fit equally well" } else { "" };
    let keywords = matches!(route.encoder, Semantic::Unavailable | Semantic::Pending).then_some("; keywords only");
    format!(
        "{decision} {}\n{}",
        dim(format!("(confidence {:.2}{tied}{})", route.confidence, keywords.unwrap_or_default())),
        table(rows)
    )
    .trim_end()
    .to_owned()
}
