//! Which skills are called after which.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use skillway_engine::Caller;
use skillway_router::Entry;
use skillway_store::DirectCall;
use tokio::sync::Mutex;

use super::Share;
use crate::Runtime;

/// After a longer silence, a caller is taken to be doing something else.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(5);
const LONGEST_CHAIN: usize = 4;
/// A habit has happened this often, and follows this share of its first skill's calls.
const LEAST_TIMES: u64 = 3;
const LEAST_SHARE: f64 = 0.3;
const MOST_NEXT: usize = 5;
/// Suggestions to agents come from this many of the latest calls, which are read again this often.
const RECENT_CALLS: u32 = 2_000;
const REREAD_AFTER: Duration = Duration::from_secs(60);

/// How often each run of skills was called in a row with success.
#[derive(Default)]
pub(super) struct Habits(BTreeMap<Vec<String>, u64>);

#[derive(Default)]
pub(crate) struct KnownHabits(Mutex<Option<(Instant, Habits)>>);

impl Habits {
    pub fn of(calls: &[DirectCall]) -> Self {
        let mut counts: HashMap<Vec<&str>, u64> = HashMap::new();
        let mut sessions: HashMap<&str, (Timestamp, Vec<&str>)> = HashMap::new();
        for call in calls.iter().filter(|call| call.succeeded) {
            let (last_at, trail) = sessions.entry(&call.session).or_default();
            if call.at.duration_since(std::mem::replace(last_at, call.at)) > LONGEST_PAUSE {
                trail.clear();
            }
            // No chain has a skill twice.
            let stale = trail.iter().position(|&skill| skill == call.skill).map(|at| at + 1);
            trail.drain(..stale.unwrap_or((trail.len() + 1).saturating_sub(LONGEST_CHAIN)));
            trail.push(&call.skill);
            (0..trail.len()).for_each(|start| *counts.entry(trail[start..].to_vec()).or_default() += 1);
        }
        let owned = |(skills, times): (Vec<&str>, u64)| (skills.into_iter().map(str::to_owned).collect(), times);
        Self(
            counts
                .into_iter()
                .filter(|(skills, times)| skills.len() <= 2 || *times >= LEAST_TIMES)
                .map(owned)
                .collect(),
        )
    }

    fn calls(&self, skill: &str) -> u64 {
        self.0.get(&[skill.to_owned()][..]).copied().unwrap_or(0)
    }

    /// Each skill's share of all the calls, largest first.
    pub fn shares(&self) -> Vec<Share> {
        let singles = || self.0.iter().filter(|(skills, _)| skills.len() == 1);
        shares(singles().map(|(skills, &calls)| (&skills[0], calls)), singles().map(|(_, calls)| calls).sum())
    }

    pub fn after(&self, skill: &str) -> Vec<Share> {
        let from_it = self.0.range(vec![skill.to_owned()]..).take_while(|(skills, _)| skills[0] == skill);
        let pairs = from_it.filter(|(skills, _)| skills.len() == 2).map(|(skills, &times)| (&skills[1], times));
        shares(pairs, self.calls(skill)).into_iter().take(MOST_NEXT).collect()
    }

    /// Those that would save the most calls first, without the pieces and rotations of one that is already there.
    pub fn chains(&self) -> Vec<(&[String], u64)> {
        let mut found: Vec<(&[String], u64)> = self.0.iter().map(|(skills, &times)| (&skills[..], times)).collect();
        found.retain(|&(skills, times)| {
            skills.len() > 1 && is_habit(times, times as f64 / self.calls(&skills[0]) as f64)
        });
        found.sort_by_key(|&(skills, times)| Reverse(times * (skills.len() as u64 - 1)));
        let mut kept: Vec<(&[String], u64)> = Vec::new();
        for (skills, times) in found {
            let covers = |&(longer, its_times): &(&[String], u64)| {
                times < its_times + LEAST_TIMES.max(its_times / 4) && skills.iter().all(|skill| longer.contains(skill))
            };
            if !kept.iter().any(covers) {
                kept.push((skills, times));
            }
        }
        kept
    }
}

fn is_habit(times: u64, share: f64) -> bool {
    times >= LEAST_TIMES && share >= LEAST_SHARE
}

fn shares<'a>(counts: impl Iterator<Item = (&'a String, u64)>, total: u64) -> Vec<Share> {
    let share =
        |(skill, calls): (&String, u64)| Share { skill: skill.clone(), calls, share: calls as f64 / total as f64 };
    let mut shares: Vec<Share> = counts.map(share).collect();
    shares.sort_by_key(|share| Reverse(share.calls));
    shares
}

impl Runtime {
    /// The skills that are usually called after this one, among those that the caller may use. Only the first call in a
    /// process waits for the database. A suggestion is not worth an error, so any trouble gives none.
    pub async fn usually_next(&self, caller: &Caller, skill: &str) -> Vec<String> {
        let mut known = self.0.habits.0.lock().await;
        if known.is_none() {
            *known = Some((Instant::now(), self.recent_habits().await));
        }
        let Some((read_at, habits)) = known.as_mut() else { return Vec::new() };
        if read_at.elapsed() > REREAD_AFTER {
            *read_at = Instant::now();
            let runtime = self.clone();
            tokio::spawn(async move {
                let habits = runtime.recent_habits().await;
                *runtime.0.habits.0.lock().await = Some((Instant::now(), habits));
            });
        }
        let next = habits.after(skill);
        drop(known);
        let Some(router) = self.0.library.router.get() else { return Vec::new() };
        let is_offered = |entry: &Entry<'_>| self.is_offered(caller, entry);
        let usual = next.into_iter().filter(|next| is_habit(next.calls, next.share)).map(|next| next.skill);
        usual.filter(|name| router.resolve_among(name, &is_offered).is_ok()).collect()
    }

    async fn recent_habits(&self) -> Habits {
        let calls = async { self.store().await?.direct_calls(Timestamp::UNIX_EPOCH, RECENT_CALLS).await };
        Habits::of(&calls.await.unwrap_or_default())
    }
}
