//! HTTP clients.

use std::error::Error;

use reqwest::ClientBuilder;

/// The start of every HTTP client. It trusts the platform's roots and obeys the proxy variables.
pub fn client_builder() -> ClientBuilder {
    // An error only means that the program has chosen its provider already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().user_agent(concat!("skillway/", env!("CARGO_PKG_VERSION")))
}

/// The innermost error, which names what went wrong and not the URL, where a key may be.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
