//! Tests of `serve` and `keys`, each against a server of its own on loopback.

mod calls;
mod keys;
mod lifecycle;
mod limits;
mod outside;
pub(crate) mod server;
