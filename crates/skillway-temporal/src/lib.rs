//! Temporal as the driver of Skillway's runs.
//!
//! A run has one workflow, which turns the state machine's commands into activities and timers. The machine itself
//! advances inside the activities, from the journal in the shared store, so a history holds only the run's id, places
//! in its journal and times. Give [`dispatcher`] to [`skillway::Options`], and start a [`Worker`] on each node that works.

mod activities;
mod connection;
mod dispatcher;
mod queues;
mod worker;
mod workflow;

pub use dispatcher::dispatcher;
pub use worker::Worker;
