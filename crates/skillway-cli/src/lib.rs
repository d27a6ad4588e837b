//! The interfaces of the `skillway` binary. Each decodes a request, calls the `Runtime` and renders its answer.

mod cli;
mod console;
mod http;
pub mod mcp;
mod page;
mod program;
mod report_page;

pub use cli::{command, main};
pub use program::set_program;
