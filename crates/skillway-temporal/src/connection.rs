//! Connects to Temporal as the config says.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use skillway::cluster::TemporalSettings;
use skillway::{Code, Problem, Result};
use temporalio_client::{
    Client, ClientKeepAliveOptions, ClientOptions, ClientTlsOptions, Connection, ConnectionOptions, GrpcCompression,
    RetryOptions, TlsOptions, Url,
};

/// For connecting, and for any call that a caller waits for.
pub const PATIENCE: Duration = Duration::from_secs(3);
/// Finds a server that has gone without closing its sockets. Temporal allows no shorter interval.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub async fn connect(settings: &TemporalSettings) -> Result<Client> {
    let scheme = if settings.uses_tls() { "https" } else { "http" };
    let target = Url::parse(&format!("{scheme}://{}", settings.address))
        .map_err(|error| Problem::new(Code::InvalidConfig, format!("temporal.address: {error}")))?;
    let api_key = settings.api_key_env.as_deref().map(api_key).transpose()?;
    // The client takes a key of its own to mean TLS, whatever the config says, so the key goes as a header.
    let headers = api_key.map(|key| [("authorization".to_owned(), format!("Bearer {key}"))].into());
    let options = ConnectionOptions::new(target)
        .maybe_tls_options(settings.uses_tls().then(|| tls(settings)).transpose()?)
        .maybe_headers(headers)
        .connect_timeout(PATIENCE)
        .keep_alive(Some(ClientKeepAliveOptions::builder().interval(KEEP_ALIVE).timeout(KEEP_ALIVE).build()))
        .retry_options(RetryOptions::builder().max_interval(Duration::from_secs(1)).build())
        // Payloads are a few dozen bytes.
        .grpc_compression(GrpcCompression::None)
        .build();
    let connection = in_time(settings, Connection::connect(options)).await?;
    Client::new(connection, ClientOptions::new(&settings.namespace).build()).map_err(|error| away(settings, &error))
}

fn api_key(variable: &str) -> Result<String> {
    let key = std::env::var(variable).map(|key| key.trim().to_owned()).ok().filter(|key| !key.is_empty());
    key.ok_or_else(|| Problem::new(Code::InvalidConfig, format!("temporal.api_key_env: `{variable}` is not set")))
}

fn tls(settings: &TemporalSettings) -> Result<TlsOptions> {
    let read = |path: &Path| std::fs::read(path).map_err(|error| Problem::io("read", path, error));
    let identity = settings.cert_file.as_deref().zip(settings.key_file.as_deref()).map(|(certificate, key)| {
        Ok::<_, Problem>(
            ClientTlsOptions::builder().client_cert(read(certificate)?).client_private_key(read(key)?).build(),
        )
    });
    Ok(TlsOptions::builder()
        .maybe_server_root_ca_cert(settings.ca_file.as_deref().map(read).transpose()?)
        .maybe_domain(settings.server_name.clone())
        .maybe_client_tls_options(identity.transpose()?)
        .build())
}

pub async fn in_time<T, E: Error>(settings: &TemporalSettings, call: impl Future<Output = Result<T, E>>) -> Result<T> {
    match tokio::time::timeout(PATIENCE, call).await {
        Ok(result) => result.map_err(|error| away(settings, &error)),
        Err(_) => Err(unavailable(settings, &format!("no answer in {} s", PATIENCE.as_secs()))),
    }
}

/// The innermost cause is the one that says what is wrong, such as a refused connection or an unknown issuer.
pub fn away(settings: &TemporalSettings, error: &dyn Error) -> Problem {
    let cause = std::iter::successors(error.source(), |&error| error.source()).last();
    unavailable(settings, &cause.map_or_else(|| error.to_string(), ToString::to_string))
}

fn unavailable(settings: &TemporalSettings, cause: &str) -> Problem {
    Problem::new(Code::Unavailable, format!("Temporal at {} cannot be used: {cause}", settings.address))
}
