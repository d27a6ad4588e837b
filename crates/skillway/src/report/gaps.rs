//! What people ask for that the library lacks.

use std::cmp::Reverse;

use indexmap::IndexMap;
use jiff::Timestamp;
use rayon::prelude::*;
use skillway_engine::{SURE_MATCH, Service};
use skillway_router::{Chosen, Decision, Group, RouteOptions, Router};
use skillway_skill::Result;
use skillway_store::{RequestSample, Store};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Cluster, Unserved};

const MOST_CLUSTERS: usize = 20;
const SAMPLES: usize = 5;
/// These bound the time that a report takes, however many requests there are.
const MOST_ROUTED: usize = 5_000;
const MOST_UNSERVED: u32 = 1_200;
const MOST_DOUBTFUL: u32 = 600;
/// Long requests cost more to encode, so a sample has room for this many bytes for each that it may hold.
const BYTES_PER_REQUEST: usize = 64;
const LONGEST_SAMPLE: usize = 240;

pub(super) struct Demand {
    unserved: RequestSample,
    doubtful: RequestSample,
}

/// How many requests one text stands for.
#[derive(Clone, Copy, Default)]
struct Weight {
    unserved: f64,
    doubtful: f64,
}

impl Demand {
    pub async fn recorded(store: &Store, since: Timestamp) -> Result<Self> {
        let asked = store.sample_requests(since, Service::Unserved, None, MOST_UNSERVED).await?;
        Ok(Self {
            unserved: merged([asked, store.sample_missed_searches(since, MOST_UNSERVED).await?]),
            doubtful: store.sample_requests(since, Service::Doubtful, None, MOST_DOUBTFUL).await?,
        })
    }

    /// What today's library would make of past requests.
    pub fn route(requests: Vec<String>, router: &Router, how: &RouteOptions) -> Result<Self> {
        let draw = |(request, place): (String, u64)| (xxh3_64_with_seed(request.as_bytes(), place), request);
        let mut drawn: Vec<_> = requests.into_iter().filter(|it| !it.trim().is_empty()).zip(0..).map(draw).collect();
        let scale = (drawn.len() as f64 / MOST_ROUTED as f64).max(1.0);
        drawn.sort_unstable();
        drawn.truncate(MOST_ROUTED);
        let how = &router.prepare_for(drawn.iter().map(|(_, request)| request.as_str()), how);
        let routed = drawn.par_iter().map(|(_, request)| Ok((request, router.route_parts(request, how)?)));
        let (mut unserved, mut doubtful) = (Vec::new(), Vec::new());
        for (request, parts) in routed.collect::<Result<Vec<_>>>()? {
            if parts.iter().all(|part| part.route.decision != Decision::Match) {
                unserved.push(request.clone());
                continue;
            }
            for part in parts {
                if part.route.decision != Decision::Match {
                    unserved.push(part.text);
                } else if part.route.chosen == Chosen::Ranked && part.route.confidence < SURE_MATCH {
                    doubtful.push(part.text);
                }
            }
        }
        let sample =
            |requests: Vec<String>| RequestSample { total: (requests.len() as f64 * scale).round() as u64, requests };
        Ok(Self { unserved: sample(unserved), doubtful: sample(doubtful) })
    }

    pub fn unserved(&self, router: &Router, how: &RouteOptions) -> Unserved {
        if self.unserved.requests.is_empty() {
            return Unserved::default();
        }
        let mut weights: IndexMap<String, Weight> = IndexMap::new();
        let (unserved, doubtful) =
            (within(&self.unserved.requests, MOST_UNSERVED), within(&self.doubtful.requests, MOST_DOUBTFUL));
        for text in &unserved {
            weights.entry(text.clone()).or_default().unserved += self.unserved.total as f64 / unserved.len() as f64;
        }
        for text in &doubtful {
            weights.entry(text.clone()).or_default().doubtful += self.doubtful.total as f64 / doubtful.len() as f64;
        }
        let texts: Vec<&str> = weights.keys().map(String::as_str).collect();
        let found = router.cluster(&texts, how);
        let cluster = |Group { mut members, is_novel }: Group| {
            // A weak match is most often right. It counts only where its whole group fits no skill.
            members.retain(|&member| is_novel || weights[member].unserved > 0.0);
            let sum = |part: fn(Weight) -> f64| members.iter().map(|&at| part(weights[at])).sum::<f64>().round() as u64;
            let (unserved, doubtful) = (sum(|it| it.unserved), if is_novel { sum(|it| it.doubtful) } else { 0 });
            (unserved > 0).then(|| Cluster {
                requests: unserved + doubtful,
                doubtful,
                samples: members.iter().take(SAMPLES).map(|&member| texts[member].to_owned()).collect(),
                nearest_skill: None,
            })
        };
        let mut clusters: Vec<Cluster> = found.groups.into_iter().filter_map(cluster).collect();
        clusters.sort_by_key(|cluster| (Reverse(cluster.requests), cluster.doubtful));
        clusters.truncate(MOST_CLUSTERS);
        for cluster in &mut clusters {
            let leader = |sample: &String| Some(router.route(sample, how).ok()?.candidates.into_iter().next()?.name);
            let leaders: Vec<String> = cluster.samples.iter().filter_map(leader).collect();
            let votes = |name: &&String| leaders.iter().filter(|other| other == name).count();
            cluster.nearest_skill = leaders.iter().rev().max_by_key(votes).cloned();
        }
        Unserved { requests: self.unserved.total, sampled: unserved.len() as u64, encoder: found.encoder, clusters }
    }
}

/// The most typical request of each kind, the commonest kind first, and then the next most typical.
pub(super) fn typical(router: &Router, how: &RouteOptions, requests: &[String]) -> Vec<String> {
    let mut counts: IndexMap<String, usize> = IndexMap::new();
    requests.iter().for_each(|request| *counts.entry(shorten(request)).or_default() += 1);
    let texts: Vec<&str> = counts.keys().map(String::as_str).collect();
    let mut groups = router.cluster(&texts, how).groups;
    groups.sort_by_cached_key(|group| Reverse(group.members.iter().map(|&member| counts[member]).sum::<usize>()));
    let in_turn = (0..SAMPLES).flat_map(|turn| groups.iter().filter_map(move |group| group.members.get(turn)));
    in_turn.take(SAMPLES).map(|&member| texts[member].to_owned()).collect()
}

/// One sample, any start of which draws on each in proportion to its total.
fn merged(samples: [RequestSample; 2]) -> RequestSample {
    let mut placed: Vec<(f64, &String)> = Vec::new();
    for RequestSample { total, requests } in &samples {
        placed.extend(requests.iter().enumerate().map(|(at, request)| ((at as f64 + 0.5) / *total as f64, request)));
    }
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let requests = placed.into_iter().map(|(_, request)| request.clone()).collect();
    RequestSample { total: samples.iter().map(|sample| sample.total).sum(), requests }
}

/// The first of `requests`, for as long as there is room.
fn within(requests: &[String], most: u32) -> Vec<String> {
    let mut bytes = 0;
    let fits = |text: &String| {
        bytes += text.len();
        bytes <= most as usize * BYTES_PER_REQUEST
    };
    requests.iter().take(most as usize).map(|request| shorten(request)).take_while(fits).collect()
}

fn shorten(request: &str) -> String {
    let request = request.trim();
    let start = &request[..request.floor_char_boundary(LONGEST_SAMPLE)];
    start.split_whitespace().collect::<Vec<_>>().join(" ") + if start.len() < request.len() { "…" } else { "" }
}
