//! The names of a cluster's task queues.

use skillway::cluster::Queue;

/// Workflows share the `io` pool's queue, because Temporal can then hand a call to the node that has just scheduled it,
/// in the same answer. Two clusters can share a namespace, since each store has an id of its own.
pub fn for_runs(cluster: &str) -> String {
    format!("skillway-{cluster}-io")
}

pub fn for_calls(for_runs: &str, queue: &Queue) -> String {
    let cluster = for_runs.trim_end_matches("-io");
    match queue {
        Queue::Cpu => format!("{cluster}-cpu"),
        Queue::Io => for_runs.to_owned(),
        Queue::Limited => format!("{cluster}-limited"),
        Queue::Node(name) => format!("{cluster}-node-{name}"),
    }
}
