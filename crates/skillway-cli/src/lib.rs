//! The interfaces of the `skillway` binary. Each decodes a request, calls the `Runtime` and renders its answer.

mod cli;

pub use cli::main;
