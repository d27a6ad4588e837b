//! The cutting of a request into clauses.

#![no_main]

/// The module is private, and the rest of the router is slow to build.
#[allow(dead_code, reason = "only a part of it is fuzzed")]
#[path = "../../crates/skillway-router/src"]
mod router {
    pub mod text;
}

/// Stands in for the router's own, which its `text` module calls.
fn hash(text: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let clauses = router::text::clauses::split(&text);
    assert!(clauses.iter().all(|clause| !text[clause.range.clone()].trim().is_empty()));
    assert!(clauses.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start));
    router::text::negation::split(&text);
});
