//! Drives runs on Temporal.
