//! The releases, and the review of one.

use axum::response::Redirect;
use maud::{Markup, html};
use serde::Deserialize;
use skillway::Role;
use skillway::release::{Diff, Release, ReleaseAction, ReleaseState, Releases};

use crate::cli::terminal::safe;
use crate::console::door::{Posted, Visit};
use crate::console::layout::{Page, RELEASES};
use crate::console::parts::{address, badge, count, empty, heading, notice, pager, time};
use crate::http::extract::{Query, Segment, invalid};
use crate::http::reply::Answer;

const PAGE: usize = 50;
const MOST_MOVES: usize = 100;

/// Each button, the role that it needs, and the states in which it is offered.
const ACTIONS: [(&str, ReleaseAction, Role, &[ReleaseState]); 4] = [
    ("Approve", ReleaseAction::Approve, Role::Review, &[ReleaseState::Pending]),
    ("Reject", ReleaseAction::Reject, Role::Review, &[ReleaseState::Pending]),
    ("Promote", ReleaseAction::Promote, Role::Publish, &[ReleaseState::Canary, ReleaseState::RolledBack]),
    ("Roll back", ReleaseAction::Rollback, Role::Publish, &[ReleaseState::Canary, ReleaseState::Live]),
];

#[derive(Deserialize)]
pub struct Place {
    #[serde(default)]
    page: usize,
}

pub async fn list(visit: Visit, Query(place): Query<Place>) -> Answer<Page> {
    let mut releases = visit.server.runtime.releases(&visit.caller(), None).await?.releases;
    releases.sort_by_key(|release| (release.state != ReleaseState::Pending, std::cmp::Reverse(release.published_at)));
    let (shown, pager) = pager(&releases, PAGE, place.page, RELEASES.path, "");
    let content = html! {
        (heading("Releases", "Those that wait for review come first."))
        @if shown.is_empty() { (empty("Nothing is published", "Publish a skill with: skillway publish NAME")) }
        @else { div.card.flush { (table(shown)) } }
        (pager)
    };
    Ok(visit.page(&RELEASES, "Releases", content))
}

fn table(releases: &[Release]) -> Markup {
    html! {
        table {
            thead { tr { th { "Release" } th { "State" } th { "Author" } th { "Reviewer" } th { "Published" } } }
            tbody {
                @for release in releases {
                    tr {
                        td {
                            // There is no diff of a rejected release.
                            @if release.state == ReleaseState::Rejected { (release.label()) } @else {
                                a href=(address("releases", &reference(release))) { (release.label()) }
                            }
                        }
                        td { (state(release)) }
                        td { (release.author) }
                        td { (release.reviewer.as_deref().unwrap_or_default()) }
                        td { (time(release.published_at)) }
                    }
                }
            }
        }
    }
}

fn reference(release: &Release) -> String {
    format!("{}@{}", release.name, release.version)
}

fn state(release: &Release) -> Markup {
    let share =
        release.canary_percent.filter(|_| matches!(release.state, ReleaseState::Canary | ReleaseState::Pending));
    html! {
        (badge(release.state))
        @if let Some(percent) = share { " " span.badge.plain { (percent) "% of tasks" } }
        @if release.deprecated { " " (badge("deprecated")) }
    }
}

pub async fn show(visit: Visit, Segment(wanted): Segment) -> Answer<Page> {
    let (runtime, caller) = (&visit.server.runtime, visit.caller());
    let diff = runtime.release_diff(&caller, &wanted).await?;
    let all = runtime.releases(&caller, Some(&diff.name)).await?;
    let is_shown = |release: &&Release| release.digest == diff.digest && release.state != ReleaseState::Rejected;
    let release = all.releases.iter().find(is_shown).ok_or_else(|| invalid("the release has just been rejected"))?;
    let offered = ACTIONS.iter().filter(|(_, _, role, states)| visit.has(*role) && states.contains(&release.state));
    let content = html! {
        header.top {
            a.back href=(RELEASES.path) { "Releases" }
            h1 { (release.label()) " " (state(release)) }
            p.meta {
                span { (release.author) }
                span { (time(release.published_at)) }
                span { @if let Some(base) = &diff.base { "compared with " (base) } @else { "the first release" } }
            }
        }
        (changes(&diff))
        form.actions.decision method="post" action=(address("releases", &reference(release))) {
            (visit.token())
            input type="hidden" name="digest" value=(diff.digest);
            @for &(label, action, ..) in offered {
                @let is_forward = matches!(action, ReleaseAction::Approve | ReleaseAction::Promote);
                button.(if is_forward { "primary" } else { "danger" }) name="action" value=(label) { (label) }
            }
            code.muted { (diff.digest) }
        }
        (history(&all))
    };
    Ok(visit.page(&RELEASES, &release.label(), content))
}

pub async fn change(visit: Visit, Segment(wanted): Segment, posted: Posted) -> Answer<Redirect> {
    let chosen = ACTIONS.iter().find(|(label, ..)| *label == posted.get("action"));
    let &(_, action, role, _) = chosen.ok_or_else(|| invalid("that cannot be done to a release"))?;
    visit.server.runtime.change_release(&visit.caller_with(role)?, &wanted, action, Some(posted.get("digest"))).await?;
    Ok(Redirect::to(RELEASES.path))
}

fn changes(diff: &Diff) -> Markup {
    let skill = |name: &Option<String>| name.clone().unwrap_or_else(|| "no skill".to_owned());
    html! {
        section.card {
            h2 { "What changes" }
            @if !diff.access_added.is_empty() { (notice("warn", &safe(format!("It asks for more access: {}", diff.access_added)))) }
            @for breaking in &diff.breaking { (notice("bad", &format!("It breaks callers: {breaking}"))) }
            dl.facts {
                @if !diff.access_removed.is_empty() { dt { "Access given up" } dd { (safe(&diff.access_removed)) } }
                dt { "Contract" } dd { @if diff.contract.is_empty() { "No change" } code { (diff.contract.join(", ")) } }
                dt { "Routing" } dd { (diff.moved.len()) " of " (count(diff.requests, "known request")) " would move" }
            }
            @if !diff.moved.is_empty() {
                table {
                    thead { tr { th { "Request" } th { "Source" } th { "From" } th { "To" } } }
                    tbody {
                        @for moved in diff.moved.iter().take(MOST_MOVES) {
                            tr {
                                td { @if let Some(words) = &moved.request { (words) } @else { span.muted { "Another caller's" } } }
                                td { (moved.source) } td { (skill(&moved.from)) } td { (skill(&moved.to)) }
                            }
                        }
                    }
                }
            }
        }
        @for file in &diff.files {
            details.card.flush open {
                summary { code { (safe(&file.path)) } " " (badge(&file.change)) }
                @if let Some(text) = &file.patch { (patch(text)) }
                @else if file.change != "mode" { (notice("warn", "It is too large to show, or is not text.")) }
            }
        }
    }
}

fn patch(text: &str) -> Markup {
    let tone = |line: &str| match line.chars().next() {
        Some('+') => "good",
        Some('-') => "bad",
        Some('@') => "busy",
        _ => "same",
    };
    html! {
        pre.patch tabindex="0" {
            @for line in text.lines().skip_while(|line| !line.starts_with("@@")) { span.(tone(line)) { (safe(line)) "\n" } }
        }
    }
}

fn history(all: &Releases) -> Markup {
    html! {
        section.card.flush { h2 { "Versions" } (table(&all.releases)) }
        section.card {
            h2 { "History" }
            dl.facts {
                @if let Some(trial) = all.trial {
                    dt { "The canary" }
                    dd {
                        "Failed " (trial.canary.failures) " of " (trial.canary.calls) " calls, against "
                        (trial.stable.failures) " of " (trial.stable.calls)
                    }
                }
                @for event in &all.history { dt { (time(event.at)) } dd { (event.what) " by " (event.by) } }
            }
        }
    }
}
