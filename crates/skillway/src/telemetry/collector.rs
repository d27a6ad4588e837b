//! Where spans go: the config's `[telemetry]` table, or else OpenTelemetry's standard variables.

use std::time::Duration;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;

use super::variable;

const TIMEOUT: Duration = Duration::from_secs(10);

/// The config's `[telemetry]` table.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TelemetrySettings {
    /// The collector's address, to which `/v1/traces` is added unless it is there. Default:
    /// `$OTEL_EXPORTER_OTLP_ENDPOINT`.
    endpoint: Option<String>,
    /// The environment variable that holds that collector's headers, as `NAME=VALUE,NAME=VALUE`.
    headers_env: Option<String>,
    /// `http/protobuf` or `http/json`. Default: `http/protobuf`.
    protocol: Option<String>,
    /// The spans' `service.name`. Default: `$OTEL_SERVICE_NAME`, else `skillway`.
    service_name: Option<String>,
    /// Whether spans hold requests, parameters, results and error messages. Default: false.
    content: Option<bool>,
}

#[derive(Clone, Debug)]
pub(super) struct Collector {
    pub url: Url,
    pub headers: HeaderMap,
    pub speaks_json: bool,
    pub timeout: Duration,
    pub resource: IndexMap<String, String>,
    pub content: bool,
}

impl Collector {
    /// `None` when no collector is named. The error never quotes an address or a header, which may hold a key.
    pub fn find(settings: &TelemetrySettings) -> Result<Option<Self>, String> {
        let is = |name: &str, value: &str| variable(name).is_some_and(|given| given.eq_ignore_ascii_case(value));
        if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return Ok(None);
        }
        // What the environment says about its own collector, above all its keys, is not for the config's.
        let standard = |name: &str| {
            let names = ["OTEL_EXPORTER_OTLP_TRACES_", "OTEL_EXPORTER_OTLP_"].map(|prefix| format!("{prefix}{name}"));
            names.iter().filter(|_| settings.endpoint.is_none()).find_map(|name| variable(name))
        };
        let Some(endpoint) = settings.endpoint.clone().or_else(|| standard("ENDPOINT")) else { return Ok(None) };
        let url = Url::parse(&endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("the collector's endpoint must be an address such as http://localhost:4318")?;
        let is_exact = settings.endpoint.is_none() && variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").is_some();
        if !is_exact {
            let base = url.path().trim_end_matches('/').trim_end_matches("/v1/traces").to_owned();
            url.set_path(&format!("{base}/v1/traces"));
        }
        let speaks_json = match settings.protocol.clone().or_else(|| standard("PROTOCOL")).as_deref() {
            None | Some("http/protobuf") => false,
            Some("http/json") => true,
            Some(other) => return Err(format!("the protocol is `{other}`; use http/protobuf or http/json")),
        };
        let headers = match &settings.headers_env {
            Some(name) => Some(variable(name).ok_or_else(|| format!("`headers_env` names {name}, which is not set"))?),
            None => standard("HEADERS"),
        };
        let header = |(name, value): (String, String)| Some((name.parse().ok()?, value.parse().ok()?));
        let headers =
            pairs(headers).map(|pair| pair.and_then(header)).collect::<Option<Vec<(HeaderName, HeaderValue)>>>();
        let headers = headers.ok_or("the collector's headers must be written as NAME=VALUE,NAME=VALUE")?;

        let own = [("service.name", "skillway"), ("service.version", env!("CARGO_PKG_VERSION"))];
        let mut resource: IndexMap<String, String> = own.map(|(key, value)| (key.into(), value.into())).into();
        resource.extend(pairs(variable("OTEL_RESOURCE_ATTRIBUTES")).flatten());
        let name = settings.service_name.clone().or_else(|| variable("OTEL_SERVICE_NAME"));
        resource.extend(name.map(|name| ("service.name".to_owned(), name)));
        let timeout = standard("TIMEOUT").and_then(|text| text.parse().ok()).filter(|milliseconds| *milliseconds > 0);
        Ok(Some(Self {
            url,
            headers: headers.into_iter().collect(),
            speaks_json,
            timeout: timeout.map_or(TIMEOUT, Duration::from_millis),
            resource,
            content: settings
                .content
                .unwrap_or_else(|| is("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")),
        }))
    }
}

/// Reads `NAME=VALUE,...`, with `None` for a part that is not a pair.
fn pairs(text: Option<String>) -> impl Iterator<Item = Option<(String, String)>> {
    let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let parts = text.iter().flat_map(|text| text.split(',')).filter(|part| !part.trim().is_empty());
    parts
        .map(|part| part.split_once('=').map(|(name, value)| (decode(name), decode(value))))
        .collect::<Vec<_>>()
        .into_iter()
}
