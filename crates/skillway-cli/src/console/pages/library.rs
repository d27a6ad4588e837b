//! Searching the library.

use maud::{Markup, html};
use serde::Deserialize;
use skillway::{SkillSummary, public_id};

use crate::console::door::Visit;
use crate::console::layout::{LIBRARY, Page};
use crate::console::parts::{address, clip, count, empty, heading, pager};
use crate::http::extract::Query;
use crate::http::reply::Answer;

const PAGE: usize = 30;
const MOST_WORDS: usize = 16;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    q: String,
    page: usize,
}

/// Those that hold every word, with the ones that hold more of them in their name first.
fn search(skills: Vec<SkillSummary>, words: &str) -> Vec<SkillSummary> {
    let whole = words.trim().to_lowercase();
    let words: Vec<&str> = whole.split_whitespace().take(MOST_WORDS).collect();
    let rank = |skill: SkillSummary| {
        let (name, description) = (skill.name.to_lowercase(), skill.description.to_lowercase());
        let elsewhere: Vec<_> = words.iter().filter(|word| !name.contains(**word)).collect();
        let holds_all = elsewhere.iter().all(|word| description.contains(**word));
        holds_all.then_some(((name != whole, elsewhere.len(), name), skill))
    };
    let mut found: Vec<_> = skills.into_iter().filter_map(rank).collect();
    found.sort_by(|(one, _), (other, _)| one.cmp(other));
    found.into_iter().map(|(_, skill)| skill).collect()
}

pub async fn show(visit: Visit, Query(query): Query<Search>) -> Answer<Page> {
    let found = search(visit.server.runtime.skills(&visit.caller()).await?, &query.q);
    let (shown, pager) = pager(&found, PAGE, query.page, LIBRARY.path, &query.q);
    let content = html! {
        (heading("Library", "The skills that this key can see."))
        form.bar role="search" action=(LIBRARY.path) data-live=(LIBRARY.path) {
            input type="search" name="q" value=(query.q) placeholder="Search names and descriptions"
                aria-label="Search the library" aria-keyshortcuts="/" autocomplete="off" data-focus;
            button { "Search" }
        }
        div #live {
            p.muted data-summary { (count(found.len(), "skill")) }
            @if found.is_empty() { (empty("No skills found", "Try fewer words. Each must be in the name or the description.")) }
            ul.tiles { @for skill in shown { (tile(skill)) } }
            (pager)
        }
    };
    Ok(visit.page(&LIBRARY, "Library", content))
}

fn tile(skill: &SkillSummary) -> Markup {
    html! {
        li {
            a.card href=(address("skills", &public_id(&skill.id))) {
                div { strong { (skill.name) } @if let Some(version) = &skill.version { span.badge.plain { (version) } } }
                p { (clip(&skill.description, 240)) }
            }
        }
    }
}
