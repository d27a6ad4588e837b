//! Language models, against scripted servers and one real one.

mod evaluation;
mod extraction;
mod following;
mod judge;
mod llama;
mod providers;
mod replies;
pub mod server;
