//! Seeded property tests of the state machine: random flows, failures, decisions and crashes.

mod library;
mod world;

use skillway_engine::{Event, Replay, Span, Status, StepState, timeline};

use crate::world::World;

#[test]
fn every_run_ends_in_order_and_no_write_happens_twice() {
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..1_500 {
        let world = World::run(seed, 0.06);
        let envelope = world.run.envelope();
        assert!(world.run.is_finished(), "seed {seed} is stuck: {:#?}", world.run.steps());
        let is_over =
            |state| !matches!(state, StepState::Pending | StepState::Queued | StepState::Running | StepState::Waiting);
        assert!(world.run.steps().iter().all(|step| is_over(step.state)), "seed {seed}: {:#?}", world.run.steps());
        assert_eq!(world.recovered().envelope(), envelope, "seed {seed} replays differently");
        seen.insert(envelope.error.map_or(envelope.status.as_str().to_owned(), |error| error.code));
    }
    // The invariants are checked as each world runs. This shows that the worlds reach the endings that matter.
    for ending in ["success", "skill_failed", "outcome_unknown", "rejected", "cancelled", "invalid_output"] {
        assert!(seen.contains(ending), "no run ended with {ending}: {seen:?}");
    }
}

#[test]
fn a_crash_after_any_event_changes_no_result() {
    for seed in 0..40 {
        let undisturbed = World::calm(seed, None);
        let expected = undisturbed.run.envelope();
        assert_eq!(expected.status, Status::Success, "seed {seed}");
        for crash_after in 2..undisturbed.journal.len() {
            let world = World::calm(seed, Some(crash_after));
            assert!(world.journal.iter().any(|entry| matches!(entry.event, Event::Resumed { .. })));
            assert_eq!(world.run.envelope(), expected, "seed {seed}, crash after event {crash_after}");
        }
    }
}

#[test]
fn a_request_for_approval_expires_and_the_wait_does_not_use_up_the_runs_time() {
    for (days, expected) in [(6, None), (8, Some("timeout"))] {
        let envelope = World::approved_after(days).run.envelope();
        assert_eq!(envelope.error.map(|error| error.code).as_deref(), expected, "after {days} days");
    }
}

#[test]
fn every_journal_replays_without_diverging_and_gives_a_closed_span_for_each_attempt() {
    for seed in 0..400 {
        let world = World::run(seed, 0.06);
        let replay = Replay::new(world.run.id().to_owned(), world.journal.clone(), None).unwrap();
        assert_eq!((replay.divergence(), replay.envelope), (None, world.run.envelope()), "seed {seed}");

        let spans = timeline(&world.journal).spans;
        let keys: std::collections::HashSet<&str> = spans.iter().map(|span| span.key.as_str()).collect();
        assert_eq!(keys.len(), spans.len(), "seed {seed}");
        for (at, span) in spans.iter().enumerate() {
            assert!(!span.status.is_open() && span.start <= span.end, "seed {seed}: {span:#?}");
            let is_inside =
                |parent: usize| parent < at && spans[parent].start <= span.start && span.end <= spans[parent].end;
            assert!(span.parent.is_none_or(is_inside), "seed {seed}: {span:#?}");
        }
        let finished = world.journal.iter().filter(|entry| matches!(entry.event, Event::Finished { .. })).count();
        let has_result = |span: &&Span| span.name.starts_with("attempt") || span.name == "result";
        assert!(spans.iter().filter(has_result).count() >= finished, "seed {seed}");
    }
}
