//! Manual-only skills as prompts, which a person picks and a model cannot.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use rmcp::model::{GetPromptRequestParams, GetPromptResult, Prompt, PromptArgument, PromptMessage, Role};
use skillway::{Alias, Caller, Code, Problem, Result, Tickets};

use super::{Server, tools};

const ARGUMENTS: &str = "arguments";
/// How long after a person picked a skill the model may run it, and use its files and scripts.
const PICK_LIFETIME: Duration = Duration::from_secs(3600);

/// A caller, its task and a skill's id.
type Pick = (String, Option<String>, String);

#[derive(Default)]
pub struct Picks(Mutex<HashMap<Pick, Instant>>);

impl Picks {
    fn current(&self) -> MutexGuard<'_, HashMap<Pick, Instant>> {
        let mut picks = self.0.lock();
        picks.retain(|_, picked| picked.elapsed() < PICK_LIFETIME);
        picks
    }

    fn added_to(&self, caller: &Caller) -> Caller {
        let picks = self.current();
        let own = picks.keys().filter(|(name, task, _)| name == caller.name() && *task == caller.context.task);
        Caller { picked: own.map(|(.., id)| id.clone()).collect(), ..caller.clone() }
    }
}

/// Whose picks they are, in the store.
fn picker(caller: &Caller) -> String {
    serde_json::json!([caller.name(), caller.context.task]).to_string()
}

impl Server {
    fn shared_picks(&self) -> Option<Tickets> {
        self.is_one_of_many().then(|| self.runtime().tickets("mcp-pick", PICK_LIFETIME))
    }

    /// The caller, with the skills that a person has picked for it.
    pub(super) async fn with_picks(&self, caller: &Caller) -> Result<Caller> {
        let Some(picks) = self.shared_picks() else { return Ok(self.0.picks.added_to(caller)) };
        Ok(Caller { picked: picks.held_by(&picker(caller)).await?, ..caller.clone() })
    }

    pub(super) async fn prompts(&self, caller: &Caller) -> Result<Vec<Prompt>> {
        let argument = PromptArgument::new(ARGUMENTS).with_description("What to use it on").with_required(false);
        let prompt = |skill: Alias| Prompt::new(skill.alias, Some(skill.description), Some(vec![argument.clone()]));
        Ok(self.runtime().manual_skills(caller).await?.into_iter().map(prompt).collect())
    }

    pub(super) async fn pick(&self, caller: Caller, request: GetPromptRequestParams) -> Result<GetPromptResult> {
        let skill = self.runtime().manual_skills(&caller).await?.into_iter().find(|skill| skill.alias == request.name);
        let skill =
            skill.ok_or_else(|| Problem::new(Code::NotFound, format!("no prompt is named `{}`", request.name)))?;
        let arguments = request.arguments.as_ref().and_then(|all| all.get(ARGUMENTS)?.as_str()).unwrap_or_default();
        let caller = Caller { picked: vec![skill.id.clone()], ..caller };
        let mut text = tools::briefing(&*self.runtime().load(&caller, &skill.id, arguments).await?);
        if !arguments.is_empty() {
            text += &format!("\n\nThe user's request: {arguments}");
        }
        if let Some(picks) = self.shared_picks() {
            let picker = picker(&caller);
            picks.issue(&format!("{picker}{}", skill.id), &picker, &skill.id).await?;
        } else {
            self.0.picks.current().insert((caller.name().to_owned(), caller.context.task, skill.id), Instant::now());
        }
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]).with_description(skill.description))
    }
}
