//! Grants, feedback, cached results and releases.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use skillway_engine::Grant;
use skillway_engine::rollout::Release;
use skillway_store::{Cached, Feedback, Marks, ReleaseEvent, Ticket};

use crate::place::{at, at_once, awkward, parse};

pub fn lesson(request: &str) -> Feedback {
    Feedback { id: 0, at: at(0), caller: "ann".into(), request: request.into(), skill: None, skill_id: None }
}

pub fn release() -> Release {
    parse(json!({
        "name": "tell", "version": "1.0.0", "revision": 1, "digest": "digest", "description": "", "state": "live",
        "deprecated": false, "public": false, "author": "ann", "published_at": at(0),
    }))
}

pub fn event(second: i64) -> ReleaseEvent {
    ReleaseEvent { name: "tell".into(), what: "changed".into(), by: "ann".into(), at: at(second) }
}

fn grant(id: &str, second: i64) -> Grant {
    let (id, name, by) = (id.to_owned(), "tell".to_owned(), "ann".to_owned());
    Grant { id, name, access: Default::default(), digest: None, location: None, by, at: Some(at(second)) }
}

on_both! {
    async fn each_change_moves_its_own_mark(place) {
        let store = place.open().await;
        assert_eq!(store.marks().await.unwrap(), Marks::default());
        store.put_release(&release(), None, &event(0)).await.unwrap();
        let first = store.marks().await.unwrap();
        assert!(first.releases > 0 && (first.feedback, first.erased) == (0, 0));
        store.put_pin("ann", Some("1"), &event(1)).await.unwrap();
        store.add_feedback(lesson("this")).await.unwrap();
        store.mark_erased().await.unwrap();
        let second = store.marks().await.unwrap();
        assert!(second.releases > first.releases && second.feedback > 0 && second.erased > 0);
        assert_eq!(store.release_stamps().await.unwrap()["tell"], (2, at(1).as_microsecond()));
        assert_eq!(store.releases_of("tell").await.unwrap(), [release()]);
        assert_eq!(store.pins_of("tell").await.unwrap(), store.pins().await.unwrap());
    }

    async fn a_ticket_keeps_its_first_body_until_it_expires(place) {
        let nodes = place.nodes().await;
        let (store, hours) = (&nodes[0], |hours| Timestamp::now() + SignedDuration::from_hours(hours));
        let ticket = |body: &str| Ticket { owner: "ann".into(), body: body.into() };
        let put = async |store: &skillway_store::Store, n: usize| store.put_ticket("k", "one", &ticket(&n.to_string()), hours(1)).await;
        let mut bodies = at_once(&nodes, 12, put).await;
        bodies.dedup();
        assert_eq!(store.tickets_of("k", "ann").await.unwrap(), bodies);
        assert!(!store.renew_ticket("k", "one", "bob", hours(1)).await.unwrap());
        assert!(store.renew_ticket("k", "one", "ann", hours(-1)).await.unwrap());
        assert_eq!(store.ticket("k", "one").await.unwrap(), None);
        assert_eq!(store.put_ticket("k", "one", &ticket("new"), hours(1)).await.unwrap(), "new");
        store.put_ticket("k", "two", &ticket("later"), hours(2)).await.unwrap();
        store.trim_tickets("k", "ann", 1).await.unwrap();
        assert_eq!(store.tickets_of("k", "ann").await.unwrap(), ["later"]);
        store.remove_ticket("k", "two").await.unwrap();
        assert_eq!(store.count_tickets("k", "ann").await.unwrap(), 0);
    }

    async fn the_last_grant_holds_until_it_is_revoked(place) {
        let store = place.open().await;
        for grant in [grant("a", 1), grant("a", 2), grant("B", 3)] {
            store.put_grant(&grant).await.unwrap();
        }
        assert_eq!(store.grant("a").await.unwrap(), Some(grant("a", 2)));
        assert_eq!(store.grants_of("a").await.unwrap(), [grant("a", 1), grant("a", 2)]);
        assert_eq!(store.grants().await.unwrap(), [grant("B", 3), grant("a", 2)]);
        store.revoke_grant("a", "ann", at(4)).await.unwrap();
        assert_eq!((store.grant("a").await.unwrap(), store.grants().await.unwrap()), (None, vec![grant("B", 3)]));
    }

    async fn lessons_given_at_once_get_ids_of_their_own(place) {
        let nodes = place.nodes().await;
        let mut added = at_once(&nodes, 30, async |store, n| store.add_feedback(lesson(&format!("{n}\0\u{ffff}"))).await).await;
        added.sort_by_key(|lesson| lesson.id);
        assert_eq!(nodes[0].feedback().await.unwrap(), added);
        nodes[0].remove_feedback(added.remove(3).id).await.unwrap();
        assert_eq!(nodes[1].feedback().await.unwrap(), added);
    }

    async fn results_are_kept_until_they_expire_or_are_forgotten(place) {
        let (nodes, caller) = (place.nodes().await, awkward());
        let result = |second| Cached { data: json!({"text": "a\0b"}), stored_at: at(second) };
        at_once(&nodes, 60, async |store, n| {
            store.cache(&format!("{}", n % 7), "ann", &result(n as i64), at(n as i64 + 1)).await
        })
        .await;
        let store = &nodes[0];
        store.cache("key", &caller, &result(100), at(110)).await.unwrap();
        assert_eq!(store.cached("0", at(0)).await.unwrap(), None);
        assert_eq!(store.cached("key", at(109)).await.unwrap(), Some(result(100)));
        assert_eq!(store.cached("key", at(110)).await.unwrap(), None);
        store.forget_results(&caller, None).await.unwrap();
        assert_eq!(store.cached("key", at(101)).await.unwrap(), None);
        store.cache("key", &caller, &result(100), at(110)).await.unwrap();
        store.forget_counters(at(0), at(110)).await.unwrap();
        assert_eq!(store.cached("key", at(101)).await.unwrap(), None);
    }

    async fn a_release_keeps_its_files_pins_log_and_trial(place) {
        let (nodes, archive) = (place.nodes().await, [0, 255, 92, 0]);
        let (store, deprecated) = (&nodes[0], Release { deprecated: true, ..release() });
        store.put_release(&release(), Some((&archive, "sum".into())), &event(0)).await.unwrap();
        store.put_release(&deprecated, None, &event(1)).await.unwrap();
        assert_eq!(store.releases().await.unwrap(), [deprecated]);
        assert_eq!(store.package("digest").await.unwrap(), archive);
        assert_eq!(store.archive_digest("digest").await.unwrap(), "sum");
        assert_eq!(store.release_log("tell").await.unwrap(), [event(0), event(1)]);

        at_once(&nodes, 12, async |store, n| store.put_pin(["a", "B"][n % 2], Some("1"), &event(2)).await).await;
        assert_eq!(store.pins().await.unwrap().iter().map(|pin| &pin.caller).collect::<Vec<_>>(), ["B", "a"]);
        store.put_pin("a", None, &event(3)).await.unwrap();
        assert_eq!(store.pins().await.unwrap().len(), 1);

        at_once(&nodes, 30, async |store, n| store.count_trial_call("digest", n < 10, n % 5 == 0).await).await;
        let trial = store.trial("digest").await.unwrap();
        assert_eq!([trial.canary, trial.stable].map(|side| (side.calls, side.failures)), [(10, 2), (20, 4)]);
    }
}
