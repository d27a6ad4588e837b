//! The web console, through a browser and through bare requests.

mod browser;
mod requests;
