//! The report as HTML: a fragment for the console, and a file that stands alone. Maud escapes every value.

mod charts;
pub mod words;

use maud::{Markup, PreEscaped, html};
use skillway::report::{Chain, Profile, Report, SkillUsage, Unserved};

/// For [`fragment`]. The page around it defines the colours.
pub const STYLE: &str = include_str!("report.css");
const PAGE_STYLE: &str = include_str!("page.css");
const MOST_ROWS: usize = 200;

pub fn document(report: &Report) -> String {
    let title =
        report.profile.as_ref().map_or("Skillway report".to_owned(), |it| format!("Skillway report: {}", it.skill));
    let head = html! {
        meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
        title { (title) }
        style { (PreEscaped(PAGE_STYLE)) (PreEscaped(STYLE)) }
    };
    crate::page::document(head, html! { main { h1 { (title) } (fragment(report)) } })
}

pub fn fragment(report: &Report) -> Markup {
    let totals = &report.totals;
    let figures = [
        ("Calls", Some(totals.calls.to_string())),
        ("Success", Some(words::percent(totals.success_rate))),
        ("Unserved requests", report.profile.is_none().then(|| report.unserved.requests.to_string())),
        ("Cost", Some(words::amount(totals.cost))),
        ("Model tokens", Some(totals.tokens.to_string())),
    ];
    let advice = words::advice(report);
    html! {
        div.report {
            p.remark { (words::period(report)) }
            dl.figures {
                @for (name, value) in figures { @if let Some(value) = value { div.box { dt { (name) } dd { (value) } } } }
            }
            @if report.skills.is_empty() {
                p.remark { "No skill was called in this period." }
            } @else {
                div.box { (charts::days(&report.days)) }
                (skills(&report.skills))
            }
            @if let Some(it) = &report.profile { (profile(it)) }
            @if !advice.is_empty() {
                h2 { "What to do" }
                div.boxes {
                    @for kind in advice {
                        section.box {
                            h3 { (kind.title) }
                            p.remark { (kind.remedy) }
                            ul { @for (name, why) in kind.items { li { b { bdi { (name) } } " " bdi { (why) } } } }
                        }
                    }
                }
            }
            @if !report.chains.is_empty() {
                h2 { "Recurring chains" }
                p.remark { "Open one for the composite skill that does it in one call." }
                @for it in &report.chains { (chain(it)) }
            }
            @if report.unserved.requests > 0 { (unserved(&report.unserved)) }
        }
    }
}

fn skills(skills: &[SkillUsage]) -> Markup {
    html! {
        h2 { "Skills" }
        div.box.sheet tabindex="0" role="region" aria-label="Skills" {
            table {
                thead {
                    tr {
                        th scope="col" { "Skill" }
                        th scope="col" { "By day" }
                        @for name in words::COLUMNS { th.number scope="col" { (name) } }
                    }
                }
                tbody {
                    @for usage in skills.iter().take(MOST_ROWS) {
                        tr {
                            th scope="row" {
                                b { bdi { (usage.skill) } } " " bdi.remark { (usage.version.as_deref().unwrap_or_default()) }
                                div.remark { (words::notes(usage)) }
                            }
                            td { (charts::spark(&usage.daily)) }
                            @for cell in words::cells(usage) { td.number { (cell) } }
                        }
                    }
                }
            }
        }
        @if skills.len() > MOST_ROWS { p.remark { "These are the busiest " (MOST_ROWS) " of " (skills.len()) "." } }
    }
}

fn profile(profile: &Profile) -> Markup {
    let next: Vec<String> = profile.next.iter().map(words::next).collect();
    let lists =
        [("Typical requests", &profile.typical_requests), ("Similar skills", &profile.similar), ("Called next", &next)];
    html! {
        h2 { "Profile" }
        div.boxes {
            @for (title, items) in lists {
                section.box {
                    h3 { (title) }
                    @if items.is_empty() { p.remark { "None." } } @else { ul { @for item in items { li { (item) } } } }
                }
            }
        }
    }
}

fn chain(chain: &Chain) -> Markup {
    html! {
        details.box {
            summary { b { (chain.skills.join(" → ")) } " " span.remark { (words::count(chain.times, "time")) } }
            @for (name, text) in &chain.composite.files {
                h3 { (chain.composite.name) "/" (name) }
                pre tabindex="0" { (text) }
            }
        }
    }
}

fn unserved(unserved: &Unserved) -> Markup {
    let most = unserved.clusters.first().map_or(0, |cluster| cluster.requests);
    html! {
        h2 { "Requests that no skill served" }
        p.remark { (words::unserved(unserved)) }
        ol.box.clusters {
            @for cluster in &unserved.clusters {
                li {
                    div {
                        b { (words::count(cluster.requests, "request")) }
                        (charts::bar(cluster.requests, most))
                        div.remark { (words::cluster(cluster)) }
                    }
                    ul { @for sample in &cluster.samples { li { (sample) } } }
                }
            }
        }
    }
}
