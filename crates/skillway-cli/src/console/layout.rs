//! The frame around every page.

use axum::response::Html;
use maud::{Markup, html};
use skillway::{Problem, Role};

use super::HOME;
use super::door::Visit;
use super::parts::{notice, sentence};
use super::session::Session;
use crate::http::public;

pub type Page = Html<String>;

pub struct Section {
    label: &'static str,
    pub path: &'static str,
    /// It is in the menu of a key with any of these, or of every key when there are none.
    roles: &'static [Role],
    /// An SVG path in a square of 24.
    icon: &'static str,
}

pub const LIBRARY: Section =
    Section { label: "Library", path: HOME, roles: &[], icon: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z" };
pub const ASK: Section =
    Section { label: "Ask", path: "/console/ask", roles: &[Role::Call], icon: "M4 5h16v11H11l-5 4v-4H4z" };
pub const RUNS: Section = Section {
    label: "Runs",
    path: "/console/runs",
    roles: &[Role::Call, Role::Administer],
    icon: "M4 6h8M8 12h9M13 18h7",
};
pub const APPROVALS: Section =
    Section { label: "Approvals", path: "/console/approvals", roles: &[Role::Approve], icon: "M4 13l5 5L20 6" };
pub const RELEASES: Section =
    Section { label: "Releases", path: "/console/releases", roles: &[], icon: "M4 4h8l9 9-8 8-9-9zM8.5 8.5h.1" };
pub const REPORT: Section =
    Section { label: "Report", path: "/console/report", roles: &[Role::Administer], icon: "M5 20v-7M12 20V4M19 20V9" };
const SECTIONS: [Section; 6] = [LIBRARY, ASK, RUNS, APPROVALS, RELEASES, REPORT];

impl Visit {
    pub fn page(&self, section: &Section, title: &str, content: Markup) -> Page {
        framed(&self.session, section.path, title, content)
    }

    /// What was wrong with a form, to show beside it.
    pub fn mistake(&self, mut problem: Problem) -> Markup {
        public::problem(&self.server, &mut problem);
        notice("bad", &sentence(&problem.message))
    }

    /// Every form that is posted must hold this.
    pub fn token(&self) -> Markup {
        token(&self.session)
    }
}

fn token(session: &Session) -> Markup {
    html! { input type="hidden" name="token" value=(session.token); }
}

fn document(title: &str, body: Markup) -> Page {
    let head = html! {
        title { (title) " · Skillway" }
        link rel="icon" href="/console/icon.svg";
        link rel="stylesheet" href="/console/console.css";
        script src="/console/console.js" defer {}
    };
    Html(crate::page::document(head, body))
}

fn brand() -> Markup {
    html! { a.brand href=(HOME) { img src="/console/icon.svg" alt="" width="26" height="26"; "Skillway" } }
}

fn framed(session: &Session, current: &str, title: &str, content: Markup) -> Page {
    let key = &session.key;
    let is_open = |section: &&Section| section.roles.is_empty() || section.roles.iter().any(|&role| key.has(role));
    let roles: Vec<&str> = key.terms.roles.iter().map(|role| role.as_str()).collect();
    let body = html! {
        a.skip href="#main" { "Skip to the page" }
        div.frame {
            header.side {
                (brand())
                nav aria-label="Sections" {
                    @for section in SECTIONS.iter().filter(is_open) {
                        a href=(section.path) aria-current=[(section.path == current).then_some("page")] {
                            svg viewBox="0 0 24 24" aria-hidden="true" { path d=(section.icon) {} }
                            (section.label)
                        }
                    }
                }
                form.who method="post" action="/console/sign-out" {
                    (token(session))
                    div { strong { (key.terms.name) } small { (roles.join(", ")) } }
                    button.quiet { "Sign out" }
                }
            }
            main #main tabindex="-1" { (content) }
            div #spoken aria-live="polite" {}
        }
    };
    document(title, body)
}

pub fn sign_in(next: &str, reason: &str) -> Page {
    let body = html! {
        main.alone {
            (brand())
            form.card.fields method="post" action="/console/sign-in" {
                h1 { "Sign in" }
                @if !reason.is_empty() { (notice("bad", &sentence(reason))) }
                input type="hidden" name="next" value=(next);
                div.field {
                    label for="key" { "Key" }
                    input #key type="password" name="key" placeholder="sw_…" autocomplete="current-password" required autofocus;
                    small { "Make one with " code { "skillway keys create NAME" } }
                }
                button.primary { "Sign in" }
            }
        }
    };
    document("Sign in", body)
}

pub fn refusal(session: Option<&Session>, problem: &Problem) -> Page {
    let title = sentence(&problem.code.replace('_', " "));
    let title = title.trim_end_matches('.');
    let content = html! {
        div.card.empty {
            h1 { (title) }
            p role="alert" { (sentence(&problem.message)) }
            a href=(HOME) { "Back to the library" }
        }
    };
    match session {
        Some(session) => framed(session, "", title, content),
        None => document(title, html! { main.alone { (brand()) (content) } }),
    }
}
