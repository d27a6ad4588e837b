//! The MCP server, on the wire and through the official clients.

pub(crate) mod client;
mod clients;
mod http;
mod pool;
mod reload;
mod skills;
mod tools;
