//! How the skills are doing, and which to fix, write or retire.

mod advice;
mod composite;
mod figures;
mod findings;
mod gaps;
mod habits;
pub(crate) mod lookups;

use jiff::{SignedDuration, Timestamp};
use skillway_engine::{Caller, Service};
use skillway_router::Entry;
use skillway_skill::{Code, Problem, Result};

pub use self::findings::*;
use self::gaps::Demand;
use self::habits::Habits;
pub(crate) use self::habits::KnownHabits;
use crate::Runtime;

const MOST_DAYS: u32 = 366;
const DAY_SECONDS: i64 = 24 * 3600;
/// Chains are looked for among this many of the latest calls.
const LATEST_CALLS: u32 = 50_000;
const PROFILED_REQUESTS: u32 = 200;

/// What a [`Report`] covers.
#[derive(Clone, Debug)]
pub struct ReportOptions {
    /// How many days it covers, today included.
    pub days: u32,
    /// Report on this skill alone, with its profile.
    pub skill: Option<String>,
    /// Past requests, which are routed and clustered in place of the journal's.
    pub requests: Option<Vec<String>>,
}

impl Default for ReportOptions {
    fn default() -> Self {
        Self { days: 30, skill: None, requests: None }
    }
}

impl Runtime {
    /// It covers every caller's runs, so it is only for one that may read them all.
    pub async fn report(&self, caller: &Caller, options: ReportOptions) -> Result<Report> {
        may_read_all(caller)?;
        if !(1..=MOST_DAYS).contains(&options.days) {
            return Err(Problem::new(Code::InvalidRequest, format!("a report covers 1 to {MOST_DAYS} days")));
        }
        let until = Timestamp::now();
        let first_day = until.as_second() / DAY_SECONDS + 1 - i64::from(options.days);
        let since = Timestamp::UNIX_EPOCH + SignedDuration::from_secs(first_day * DAY_SECONDS);
        self.flush_lookups().await;
        let store = self.store().await?;
        let unserved = async {
            let demand = match (options.requests, &options.skill) {
                (Some(requests), _) => {
                    self.routing(caller, 1, |router, how| Demand::route(requests, router, how)).await?
                }
                (None, None) => Demand::recorded(store, since).await?,
                (None, Some(_)) => return Ok(Unserved::default()),
            };
            self.routing(caller, 1, move |router, how| Ok(demand.unserved(router, how))).await
        };
        let (unserved, mut tallies, bands, corrected, ties, latest, loaded) = tokio::try_join!(
            unserved,
            store.call_tallies(since),
            store.duration_bands(since),
            store.corrected_calls(since),
            store.ties(since),
            store.direct_calls(since, LATEST_CALLS),
            store.loaded_skills(since),
        )?;

        let mut focus = None;
        if let Some(name) = options.skill {
            // A skill that has left the library still has a past.
            let has_past = tallies.iter().any(|tally| tally.release.0 == name);
            let name = if has_past { name } else { self.skill(caller, &name).await?.name };
            tallies.retain(|tally| tally.release.0 == name);
            let mut requests = Vec::new();
            for service in [Service::Served, Service::Doubtful] {
                requests.extend(store.sample_requests(since, service, Some(&name), PROFILED_REQUESTS).await?.requests);
            }
            focus = Some((name, requests));
        }
        let skills = figures::by_release(&tallies, &bands, &corrected, options.days as usize);
        let mut report = Report {
            since,
            until,
            totals: figures::totals(&skills),
            days: figures::by_day(&tallies, since, options.days as usize),
            often_corrected: advice::often_corrected(&skills),
            worse: advice::worse(&skills),
            skills,
            unserved,
            ..Report::default()
        };

        let runtime = self.clone();
        self.routing(caller, advice::SIMILAR, move |router, how| {
            let is_wanted = |name: &str| focus.as_ref().is_none_or(|(only, _)| only == name);
            let is_offered = |entry: &Entry<'_>| how.filter.is_none_or(|filter| filter(entry));
            let library: Vec<Entry<'_>> =
                router.entries().filter(|entry| is_offered(entry) && is_wanted(entry.name())).collect();
            let habits = Habits::of(&latest);
            report.unused = advice::unused(&library, &report.skills);
            let is_used = |idle: &mut Unused| {
                idle.plain && (loaded.contains(&idle.skill) || runtime.was_hinted(&idle.skill, since))
            };
            report.used_by_agents = report.unused.extract_if(.., is_used).map(|idle| idle.skill).collect();
            report.overlapping = advice::overlapping(router, how, &library, &report.skills, ties);
            report.overlapping.retain(|pair| pair.skills.iter().any(|name| is_wanted(name)));
            report.resident = habits.shares();
            report.resident.retain(|share| {
                let may_be = |entry: &Entry<'_>| !runtime.is_resident(entry) && !entry.is_manual_only();
                advice::is_frequent(share) && library.iter().any(|entry| entry.name() == share.skill && may_be(entry))
            });
            let chains = habits.chains().into_iter().filter(|(names, _)| names.iter().any(|name| is_wanted(name)));
            report.chains = composite::suggest(router, how, chains);
            report.profile = focus.map(|(skill, requests)| Profile {
                typical_requests: gaps::typical(router, how, &requests),
                similar: library.first().map(|entry| advice::similar(router, how, entry)).unwrap_or_default(),
                next: habits.after(&skill),
                skill,
            });
            Ok(report)
        })
        .await
    }

    /// Makes the index that reports read again, from the journal's events.
    pub async fn reindex_journal(&self, caller: &Caller) -> Result<()> {
        may_read_all(caller)?;
        self.store().await?.reindex().await
    }
}

fn may_read_all(caller: &Caller) -> Result<()> {
    if caller.own_runs_only || caller.is_model || caller.skills.is_some() {
        return Err(Problem::new(Code::PermissionDenied, "a report is only for a caller that may read every run"));
    }
    Ok(())
}

fn rate(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
