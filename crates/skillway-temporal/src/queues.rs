//! The names of a cluster's task queues.

use skillway::cluster::Queue;

/// The workflows' queue. Two clusters can share a namespace, since each store has an id of its own.
pub fn for_runs(cluster: &str) -> String {
    format!("skillway-{cluster}")
}

pub fn for_calls(for_runs: &str, queue: &Queue) -> String {
    match queue {
        Queue::Cpu => format!("{for_runs}-cpu"),
        Queue::Io => format!("{for_runs}-io"),
        Queue::Limited => format!("{for_runs}-limited"),
        Queue::Node(name) => format!("{for_runs}-node-{name}"),
    }
}
