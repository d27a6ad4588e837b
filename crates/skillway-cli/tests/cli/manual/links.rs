use std::path::Path;

use super::assert_none;
use super::page::{Page, pages};
use crate::harness::repository;

fn broken_links(page: &Page, all: &[Page]) -> Vec<String> {
    let root = repository();
    let leads_somewhere = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let own = root.join(&page.path);
        let Ok(target) = (if file.is_empty() { own } else { own.with_file_name(file) }).canonicalize() else {
            return false;
        };
        let has_anchor = |other: &Page| root.join(&other.path) == target && other.anchors.iter().any(|a| a == anchor);
        anchor.is_empty() || all.iter().any(has_anchor)
    };
    let broken = page.links.iter().filter(|(_, link)| !link.contains("://") && !leads_somewhere(link));
    broken.map(|(line, link)| page.fault(*line, format!("{link} leads nowhere"))).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let pages = pages();
    assert_none(pages.iter().flat_map(|page| broken_links(page, &pages)));

    let wrong = Page::parse(Path::new("docs/flows.md"), "[a](flows.md#flows) [b](flows.md#none)\n[c](none.md)");
    assert_eq!(
        broken_links(&wrong, &pages),
        ["docs/flows.md:1: flows.md#none leads nowhere", "docs/flows.md:2: none.md leads nowhere"]
    );
}

#[test]
fn the_readme_links_to_every_page() {
    let (readme, others): (Vec<_>, Vec<_>) = pages().into_iter().partition(|page| page.path == Path::new("README.md"));
    let unlisted = others.iter().filter(|page| !readme[0].links.iter().any(|(_, link)| page.path == Path::new(link)));
    assert_none(unlisted.map(|page| page.fault(1, "README.md has no link to this page")));
}
