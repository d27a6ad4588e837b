//! Limits and claims, which must be exact however many processes race for them.

use std::time::Duration;

use serde_json::json;
use skillway_engine::Key;
use skillway_store::{Claim, Lookup, Store};

use crate::place::{at, at_once, awkward, parse};

async fn key(store: &Store, terms: serde_json::Value) -> Key {
    store.create_key(&parse(terms), "hash", "ann", at(0)).await.unwrap()
}

on_both! {
    async fn lookups_are_kept_until_served_erased_or_old(place) {
        let nodes = place.nodes().await;
        let missed = |second, caller: &str| Lookup::Missed { at: at(second), caller: caller.into(), request: awkward() };
        let loaded = |second| Lookup::Loaded { at: at(second), skill: "pdf".into() };
        let mut lookups = vec![missed(1, "ann"), missed(2, "ann"), missed(3, "ann"), missed(3, "bob"), loaded(1), loaded(5)];
        lookups.push(Lookup::Served { at: at(3), caller: "ann".into() });
        nodes[0].record_lookups(lookups).await.unwrap();
        let sample = async || nodes[1].sample_missed_searches(at(0), 1).await.unwrap();
        assert_eq!((sample().await.total, sample().await.requests), (3, vec![awkward()]));
        nodes[0].forget_caller("bob").await.unwrap();
        nodes[0].forget_counters(at(2), at(9)).await.unwrap();
        assert_eq!(sample().await.total, 1);
        assert!(nodes[1].loaded_skills(at(5)).await.unwrap().contains("pdf"));
        assert!(nodes[1].loaded_skills(at(6)).await.unwrap().is_empty());
    }

    async fn a_quota_of_100_admits_exactly_100(place) {
        let nodes = place.nodes().await;
        let key = key(&nodes[0], json!({"name": "app", "quota": "100/1h"})).await;
        for now in [at(1), at(3601)] {
            let waits = at_once(&nodes, 160, async |store, _| store.take_quota(&key, 1.0, now).await).await;
            assert_eq!(waits.into_iter().flatten().collect::<Vec<_>>(), [Duration::from_secs(3599); 60]);
            assert_eq!(nodes[1].key(&key.id, now).await.unwrap().unwrap().quota_used, 100.0);
        }
    }

    async fn a_rate_admits_exactly_its_burst(place) {
        let nodes = place.nodes().await;
        let key = key(&nodes[0], json!({"name": "app", "rate": "30/1m"})).await;
        let waits = at_once(&nodes, 50, async |store, _| store.take_rate(&key, at(1)).await).await;
        assert_eq!(waits.into_iter().flatten().collect::<Vec<_>>(), [Duration::from_secs(2); 20]);
        nodes[0].add_to_rate(&key, 2.0).await.unwrap();
        assert_eq!(nodes[1].take_rate(&key, at(1)).await.unwrap(), Some(Duration::from_secs(6)));
    }

    async fn a_name_has_one_key_and_an_id_is_never_reused(place) {
        let (nodes, terms) = (place.nodes().await, parse(json!({"name": "app"})));
        for (round, id) in [(0, "key:app"), (1, "key:app#2")] {
            let create = async |store: &Store, n| Ok(store.create_key(&terms, &format!("{round}.{n}"), "ann", at(round)).await);
            let made = at_once(&nodes, 9, create).await;
            assert_eq!(made.iter().flatten().map(|key| &key.id).collect::<Vec<_>>(), [id]);
            let hash = format!("{round}.{}", made.iter().position(Result::is_ok).unwrap());
            assert_eq!(nodes[0].key_with_hash(&hash, at(2)).await.unwrap().unwrap().id, id);
            let revoked = at_once(&nodes, 3, async |store, _| store.revoke_key("app", "ann", at(2)).await).await;
            assert_eq!(revoked.into_iter().flatten().collect::<Vec<_>>(), [id]);
        }
        assert_eq!(nodes[0].keys(at(3)).await.unwrap().iter().filter_map(|key| key.revoked_at).count(), 2);
    }

    async fn a_breaker_counts_every_fault_and_has_one_trial(place) {
        let (nodes, skill) = (place.nodes().await, awkward());
        at_once(&nodes, 20, async |store, _| store.count_fault(&skill, at(1)).await).await;
        let seen = nodes[0].breaker(&skill).await.unwrap();
        assert_eq!((seen.faults, seen.since), (20, at(1)));
        let trials = at_once(&nodes, 20, async |store, _| store.claim_trial(&skill, seen, at(2)).await).await;
        assert_eq!(trials.iter().filter(|is_taken| **is_taken).count(), 1);
        nodes[0].reset_breaker(&skill).await.unwrap();
        assert_eq!(nodes[1].breaker(&skill).await.unwrap().faults, 0);
    }

    async fn a_token_has_one_run(place) {
        let (nodes, caller) = (place.nodes().await, awkward());
        let claim = async |store: &Store, run_id: String, replacing: &str| {
            let claim = Claim { request: "request".into(), run_id };
            store.claim(&caller, "token", &claim, replacing, at(1)).await.map(|held| held.run_id)
        };
        let mut held = String::new();
        for round in ["first", "second"] {
            let mut runs = at_once(&nodes, 12, async |store, n| claim(store, format!("{round}{n}"), &held).await).await;
            runs.dedup();
            assert!(runs.len() == 1 && runs[0].starts_with(round), "{runs:?}");
            held = runs.remove(0);
        }
        nodes[0].forget_claims(at(2)).await.unwrap();
        assert_eq!(claim(&nodes[1], "third".into(), "").await.unwrap(), "third");
        nodes[0].forget_caller(&caller).await.unwrap();
        assert_eq!(claim(&nodes[1], "fourth".into(), "").await.unwrap(), "fourth");
    }
}
