//! The interfaces of the `skillway` binary. Each decodes a request, calls the `Runtime` and renders its answer.

mod cli;
mod http;
pub mod mcp;

pub use cli::main;
