//! The program in `docs/rust.md` is the example that the `skillway` crate's own tests run.

use crate::harness::repository;

#[test]
fn the_page_shows_the_tested_example() {
    let read = |path: &str| std::fs::read_to_string(repository().join(path)).unwrap();
    let (page, example) = (read("docs/rust.md"), read("crates/skillway/examples/ask.rs"));
    let shown = page.split("```rust\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    assert!(shown.contains("fn main") && example.contains(shown), "the page and the example differ");
}
