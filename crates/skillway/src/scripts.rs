//! What an interface needs to know about a skill's scripts.

use skillway_engine::Caller;
use skillway_skill::Result;

use crate::Runtime;

impl Runtime {
    /// The Python packages that a grant to this skill lets its scripts install.
    pub async fn packages(&self, caller: &Caller, name: &str) -> Result<Vec<String>> {
        let skill = self.skill(caller, name).await?;
        self.blocking(move |_| Ok(skillway_exec::packages(&skill))).await
    }

    /// Whether the config can make this skill's scripts wait for a person.
    pub async fn may_ask_to_confirm(&self, caller: &Caller, name: &str) -> bool {
        let config = &self.0.config;
        config.overrides.values().any(|overrides| overrides.confirm.is_some())
            && (self.skill(caller, name).await)
                .is_ok_and(|skill| config.overrides(&skill.id, &skill.name).confirm.is_some())
    }
}
