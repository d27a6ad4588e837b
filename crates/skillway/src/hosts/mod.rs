//! What an agent is told about the library, and what the agent's own settings say about it.

mod hint;
mod index;
mod listing;
mod switches;
mod text;

pub use hint::{Hint, HookSettings, Loading, Refresh};
pub use index::{IndexFormat, IndexOptions, IndexedSkill, PromptIndex};
pub use listing::{HostListing, ListedSkill};
pub use switches::{HIDDEN_FROM_MODEL, SetupFiles, Switches};
pub use text::{page, tokens};

use skillway_engine::Caller;
use skillway_router::{Entry, Router};

use crate::Runtime;

impl Runtime {
    /// How long a whole request may take, which a host's wait for a tool has to exceed.
    pub fn request_timeout(&self) -> std::time::Duration {
        self.0.config.request_timeout.unwrap_or(crate::submit::REQUEST_TIMEOUT).0
    }

    /// Whether a model may be told of a skill that it did not ask for by name.
    fn is_suggestible(&self, caller: &Caller, entry: &Entry<'_>) -> bool {
        !entry.is_manual_only() && self.is_offered(caller, entry)
    }

    /// What a model passes to reach this very skill: its name, or its id where the name is shared.
    fn handle<'a>(&self, router: &Router, caller: &Caller, entry: &Entry<'a>) -> &'a str {
        let found = router.resolve_among(entry.name(), &|other| caller.may_use(other.id(), other.name()));
        if found.is_ok_and(|found| found.id() == entry.id()) { entry.name() } else { entry.id() }
    }
}
