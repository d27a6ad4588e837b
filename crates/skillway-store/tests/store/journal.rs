//! The journal, its indexes and their removal.

use std::time::Duration;

use serde_json::json;
use skillway_engine::{Redactor, Service, Status};
use skillway_skill::Code;
use skillway_store::{Append, Erasure, RunFilter, Store, Total};

use crate::place::{Sample, at, at_once, awkward, parse, total};

async fn found(store: &Store, filter: serde_json::Value) -> Vec<i64> {
    let runs = store.runs(&parse::<RunFilter>(filter)).await.unwrap();
    runs.iter().map(|run| run.started_at.as_second() - at(0).as_second()).collect()
}

on_both! {
    async fn nodes_that_start_together_make_one_database(place) {
        let nodes = place.nodes().await;
        let later = place.open().await;
        later.ping().await.unwrap();
        assert!(nodes.iter().all(|node| node.identity() == later.identity()));
        assert_ne!(later.identity(), crate::place::Place::sqlite().open().await.identity());
    }

    async fn one_writer_goes_on_with_a_run_and_the_others_leave_nothing(place) {
        let nodes = place.nodes().await;
        let mut run = Sample::new(1, "tell", "ann");
        run.entries.resize(40, run.entries[1].clone());
        let outcomes = at_once(&nodes, 9, async |store, _| Ok(store.append(run.append()).await)).await;
        let conflicts = outcomes.iter().filter(|outcome| outcome.as_ref().is_err_and(|problem| problem.is(Code::Conflict)));
        assert_eq!(conflicts.count(), 8);
        for store in &nodes {
            assert_eq!(store.journal(run.id()).await.unwrap(), run.entries);
            assert_eq!(store.totals().await.unwrap(), run.totals);
        }
        assert_eq!(nodes[0].first_entry(run.id()).await.unwrap().as_ref(), run.entries.first());
    }

    async fn nothing_is_appended_to_a_journal_that_has_been_erased(place) {
        let (store, run) = (place.open().await, Sample::new(1, "tell", "ann"));
        store.append(run.append()).await.unwrap();
        store.erase_runs(&[run.id().to_owned()]).await.unwrap();
        let late = skillway_store::Append { written: run.entries.len(), ..run.append() };
        assert!(store.append(late).await.unwrap_err().is(Code::NotFound));
        assert_eq!(store.journal(run.id()).await.unwrap(), []);
    }

    async fn totals_are_exact_in_whatever_order_runs_name_them(place) {
        let nodes = place.nodes().await;
        let subjects: Vec<String> = ["B", "a"].iter().flat_map(|start| (10..20).map(move |n| format!("{start}{n}"))).collect();
        at_once(&nodes, 60, async |store, number| {
            let mut run = Sample::new(number as i64, "tell", "ann");
            run.totals = subjects.iter().map(|subject| total(subject, 3)).collect();
            run.totals.rotate_left(number % subjects.len());
            store.append(run.append()).await
        })
        .await;
        let expected: Vec<Total> = subjects.iter().map(|subject| Total { count: 60, ..total(subject, 180) }).collect();
        assert_eq!(nodes[0].totals().await.unwrap(), expected);
    }

    async fn runs_are_found_by_every_filter(place) {
        let store = place.open().await;
        Sample::new(1, "tell", "ann").write(&store).await;
        let mut write = Sample::new(2, "send", "bob");
        write.summary.wrote = true;
        let write = write.write(&store).await;
        let mut open = Sample::new(3, "tell", "bob");
        (open.summary.status, open.summary.ended) = (Status::Running, false);
        let open = open.write(&store).await;

        for (filter, expected) in [
            (json!({}), vec![3, 2, 1]),
            (json!({"skill": "tell"}), vec![3, 1]),
            (json!({"caller": "bob"}), vec![3, 2]),
            (json!({"skill": "tell", "caller": "ann"}), vec![1]),
            (json!({"status": "running"}), vec![3]),
            (json!({"wrote": true}), vec![2]),
            (json!({"since": at(2), "until": at(3)}), vec![2]),
            (json!({"before": write.id()}), vec![1]),
            (json!({"limit": 1}), vec![3]),
        ] {
            assert_eq!(found(&store, filter.clone()).await, expected, "{filter}");
        }
        assert_eq!(store.open_runs(Status::Running).await.unwrap(), [(open.id().to_owned(), "bob".to_owned())]);
        assert_eq!(store.open_counts().await.unwrap(), [("running".to_owned(), 1)]);
        assert_eq!(store.unfinished_ids().await.unwrap(), [open.id()]);
        assert_eq!(store.recent_requests(1).await.unwrap(), [("request 2".to_owned(), "bob".to_owned())]);
        assert_eq!(store.cancel_request(open.id()).await.unwrap(), None);
        store.request_cancel(open.id(), "ann").await.unwrap();
        assert_eq!(store.cancel_request(open.id()).await.unwrap().as_deref(), Some("ann"));
    }

    async fn no_name_is_too_long_or_too_odd(place) {
        let (store, name) = (place.open().await, awkward());
        let run = Sample::new(1, &name, &name).write(&store).await;
        Sample::new(2, "tell", &format!("{name}x")).write(&store).await;
        let short = Sample::new(3, "a\0b", "\u{ffff}0\0").write(&store).await;
        assert_eq!(found(&store, json!({"skill": name, "caller": name})).await, [1]);
        assert_eq!(found(&store, json!({"caller": name})).await, [1]);
        assert_eq!(store.journal(run.id()).await.unwrap(), run.entries);
        assert_eq!(store.runs(&parse(json!({"skill": "a\0b"}))).await.unwrap(), [short.summary]);
        assert!(store.journal(&name).await.unwrap().is_empty());
    }

    async fn reports_add_up_calls_and_routings(place) {
        let store = place.open().await;
        // The first has NULL wherever it can, so that a statement prepared for it must fit the others.
        let mut bare = Sample::new(1, "tell", "ann");
        (bare.usage.calls[0].duration, bare.usage.routings[0].skill) = (None, None);
        bare.write(&store).await;
        let mut slow = Sample::new(2, "tell", "ann");
        slow.usage.calls[0].expected = Some(Duration::from_millis(5));
        slow.usage.routings[0].tie = Some(["tell".into(), "say".into()]);
        let slow = slow.write(&store).await;
        let mut failed = Sample::new(86_402, "tell", "ann");
        let call = &mut failed.usage.calls[0];
        (call.succeeded, call.error_code, call.version) = (Some(false), Some("timeout".into()), Some("1.0.0".into()));
        failed.write(&store).await;
        let again = Append { written: 2, entries: &[], is_resumed: true, totals: &[], ..slow.append() };
        store.append(again).await.unwrap();

        let tallies = store.call_tallies(at(0)).await.unwrap();
        let tallies: Vec<_> = tallies.iter().map(|day| (day.day, day.calls, day.succeeded, day.cost, day.tokens)).collect();
        assert_eq!(tallies, [(0, 2, 2, 1.0, 14), (1, 1, 0, 0.5, 7)]);
        let bands = store.duration_bands(at(0)).await.unwrap();
        let bands: Vec<_> = bands.iter().map(|band| (band.release.1.as_deref(), band.calls, band.slow)).collect();
        assert_eq!(bands, [(None, 1, 1), (Some("1.0.0"), 1, 0)]);
        assert_eq!(store.ties(at(0)).await.unwrap(), [(["tell".to_owned(), "say".to_owned()], 1)]);
        let latest = store.direct_calls(at(0), 2).await.unwrap();
        assert_eq!(latest.iter().map(|call| call.succeeded).collect::<Vec<_>>(), [true, false]);
        for (skill, total, first) in [(None, 3, "request 1"), (Some("tell"), 2, "request 2")] {
            let sample = store.sample_requests(at(0), Service::Served, skill, 1).await.unwrap();
            assert_eq!((sample.total, sample.requests), (total, vec![first.to_owned()]));
        }
        for (is_corrected, expected) in [(true, 1), (true, 1), (false, 0)] {
            store.set_corrected(slow.id(), "ann", is_corrected).await.unwrap();
            assert_eq!(store.corrected_calls(at(0)).await.unwrap().iter().map(|row| row.1).sum::<u64>(), expected);
        }
        // These journals tell of no call.
        store.reindex().await.unwrap();
        assert!(store.call_tallies(at(0)).await.unwrap().is_empty());
    }

    async fn runs_expire_and_are_erased(place) {
        let store = place.open().await;
        let old = Sample::new(1, "tell", "ann").write(&store).await;
        let mut write = Sample::new(2, "send", "ann");
        write.summary.wrote = true;
        let erasure = Erasure::new(&Redactor::default(), Vec::new(), &mut [], true).unwrap();
        store.append(Append { erasure: Some(&erasure), ..write.append() }).await.unwrap();
        store.sweep().await.unwrap();
        Sample::new(9, "tell", "ann").write(&store).await;

        let expired = store.expired_runs(at(5), 10).await.unwrap();
        assert_eq!(expired, [old.id()]);
        store.remove_runs(&expired).await.unwrap();
        store.erase_runs(&[write.id().to_owned()]).await.unwrap();
        store.scrub().await.unwrap();
        assert_eq!(found(&store, json!({})).await, [9]);
        assert!(store.journal(write.id()).await.unwrap().is_empty());
        assert_eq!(store.call_tallies(at(0)).await.unwrap()[0].calls, 1);
    }
}

/// Callers' names are in several indexes, whose pages split and merge as runs come in no order.
#[tokio::test]
async fn a_scrub_leaves_no_byte_of_what_was_erased_and_loses_nothing_written_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let (store, other) = (Store::open(folder.path()).await.unwrap(), Store::open(folder.path()).await.unwrap());
    let mut leaving = Vec::new();
    for number in 0..900 {
        let caller = if number % 3 == 0 { format!("private{number}") } else { format!("p{number}") };
        let run = Sample::new(number * 397 % 900, "tell", &caller).write(&store).await;
        leaving.extend((number % 3 == 0).then(|| run.id().to_owned()));
    }
    // Another process, since closing the file here would drop this one's locks.
    let is_on_disk =
        || std::process::Command::new("grep").args(["-rqa", "private"]).arg(folder.path()).status().unwrap().success();
    store.erase_runs(&leaving).await.unwrap();
    // A scrub that was stopped leaves tables and triggers for the next.
    let _ = tokio::time::timeout(Duration::from_millis(15), store.scrub()).await;
    let write = async {
        for number in 900..1100 {
            Sample::new(number, "tell", "late").write(&other).await;
        }
    };
    tokio::join!(store.scrub(), write).0.unwrap();
    assert!(!is_on_disk());
    store.check().await.unwrap();
    let runs = other.runs(&RunFilter { limit: 9999, ..RunFilter::default() }).await.unwrap();
    assert_eq!((runs.len(), found(&other, json!({"caller": "late", "limit": 999})).await.len()), (800, 200));
    for run in runs {
        assert_eq!(store.journal(&run.trace_id).await.unwrap().len(), 2);
    }
}
