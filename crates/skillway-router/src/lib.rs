//! Picks the skill for a request, or says that none fits. Its index is also the library's catalog.
//!
//! ```no_run
//! use skillway_router::{RouteOptions, Router, RouterOptions};
//! use skillway_skill::Source;
//!
//! let router = Router::open(RouterOptions::new(vec![Source::Folder("/srv/skills".into())], "/var/cache/skillway"))?;
//! let route = router.route("merge these two PDF files", &RouteOptions::default())?;
//! if let Some(candidate) = route.matched() {
//!     let skill = router.resolve(&candidate.id)?.load()?;
//! }
//! # Ok::<(), skillway_skill::Problem>(())
//! ```

mod cluster;
mod compound;
mod confidence;
mod decide;
mod direct;
mod document;
pub mod evaluation;
mod index;
mod models;
mod options;
mod rank;
mod route;
mod router;
mod text;

pub use cluster::{Clusters, Group};
pub use compound::Part;
pub use index::Entry;
pub use options::{Event, Filter, Lesson, Observer, RouteOptions, RouterOptions, Settings, Stage, Wait};
pub use route::{Candidate, Chosen, Decision, Route, Semantic};
pub use router::{MAX_REQUEST_BYTES, Router};
pub use text::language::is_foreign;

/// The keys of terms, texts and files. They are stored, so they must be the same in every process.
fn hash(value: &(impl std::hash::Hash + ?Sized)) -> u64 {
    std::hash::BuildHasher::hash_one(&xxhash_rust::xxh3::Xxh3DefaultBuilder, value)
}
