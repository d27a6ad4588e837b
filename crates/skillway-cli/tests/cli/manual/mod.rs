//! The README and `docs/` are true: see "The manual" in `docs/contributing.md` for how to write a page.

mod files;
mod links;
mod page;
mod references;
mod shell;

/// Fails with every fault at once, so that one run shows all that there is to mend.
#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<String> = faults.into_iter().collect();
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}
