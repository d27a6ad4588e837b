//! The report, which covers every caller's runs.

use maud::html;
use serde::Deserialize;
use skillway::Role;
use skillway::report::ReportOptions;

use crate::console::door::Visit;
use crate::console::layout::{Page, REPORT};
use crate::console::parts::heading;
use crate::http::extract::Query;
use crate::http::reply::Answer;
use crate::report_page;

const PERIODS: [u32; 3] = [7, 30, 90];

#[derive(Deserialize)]
pub struct Scope {
    days: Option<u32>,
    #[serde(default)]
    skill: String,
}

pub async fn show(visit: Visit, Query(scope): Query<Scope>) -> Answer<Page> {
    visit.session.key.require(Role::Administer)?;
    let (usual, skill) =
        (ReportOptions::default(), Some(scope.skill.trim().to_owned()).filter(|name| !name.is_empty()));
    let days = scope.days.unwrap_or(usual.days);
    let report = visit.server.runtime.report(&visit.reader()?, ReportOptions { days, skill, ..usual }).await?;
    let content = html! {
        (heading("Report", "How the skills are doing, and which to fix, write or retire."))
        form.bar action=(REPORT.path) {
            input type="search" name="skill" value=(scope.skill) placeholder="Every skill, or one by name" aria-label="Skill" data-focus;
            select name="days" aria-label="Period" {
                @for period in PERIODS { option value=(period) selected[period == days] { "The last " (period) " days" } }
            }
            button { "Show" }
        }
        (report_page::fragment(&report))
    };
    Ok(visit.page(&REPORT, "Report", content))
}
