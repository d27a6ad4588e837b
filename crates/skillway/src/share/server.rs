//! The client's side of another server: a Skillway server, or any site with the well-known index.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Url};
use serde::Deserialize;
use serde_json::Value;
use skillway_skill::{Code, Problem, Result};

use super::invalid;
use super::package::{MOST_BYTES, sha256, too_large};

/// Where a site lists its skills, relative to its base address.
pub const WELL_KNOWN_INDEX: &str = ".well-known/agent-skills/index.json";

/// A client of another machine's skills.
#[derive(Clone)]
pub struct Server {
    base: Url,
    key: Option<String>,
    client: reqwest::Client,
}

#[derive(Debug, Deserialize)]
pub(super) struct Offer {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    url: String,
    digest: String,
}

impl Server {
    /// `key` is sent to this origin and no other.
    pub fn new(url: &str, key: Option<String>) -> Result<Self> {
        let base =
            Url::parse(url.trim_end_matches(WELL_KNOWN_INDEX)).ok().filter(|url| url.scheme().starts_with("http"));
        let base = base.ok_or_else(|| invalid(format!("`{url}` is not an http or https URL")))?;
        let patience = Duration::from_secs(60);
        let client = skillway_exec::client_builder().connect_timeout(patience).read_timeout(5 * patience).build();
        Ok(Self { base, key, client: client.map_err(|error| Problem::new(Code::Internal, error.to_string()))? })
    }

    pub(super) fn url(&self) -> &Url {
        &self.base
    }

    /// A request for the path that these segments make, below the server's URL.
    pub fn request<'a>(&self, method: Method, segments: impl IntoIterator<Item = &'a str>) -> RequestBuilder {
        self.to(method, self.below(segments))
    }

    fn below<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    pub(super) fn to(&self, method: Method, url: Url) -> RequestBuilder {
        let key = self.key.as_ref().filter(|_| url.origin() == self.base.origin());
        key.into_iter().fold(self.client.request(method, url), RequestBuilder::bearer_auth)
    }

    /// The body of a successful answer. A Skillway server's own error passes through.
    pub async fn bytes(&self, request: RequestBuilder) -> Result<Vec<u8>> {
        let host = self.base.authority().rsplit('@').next().unwrap_or_default();
        let unreachable =
            |error| Problem::new(Code::Unavailable, format!("{host}: {}", skillway_exec::root_cause(&error)));
        let mut response = request.send().await.map_err(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend(chunk);
            if body.len() as u64 > MOST_BYTES {
                return Err(too_large().context("the download"));
            }
        }
        if response.status().is_success() {
            return Ok(body);
        }
        let own =
            serde_json::from_slice::<Value>(&body).ok().and_then(|body| Problem::deserialize(&body["error"]).ok());
        let code = if response.status().is_client_error() { Code::NotFound } else { Code::Unavailable };
        Err(own.unwrap_or_else(|| Problem::new(code, format!("{host} answered {}", response.status()))))
    }

    /// Sends the request, and decodes its answer.
    pub async fn json<T: serde::de::DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let unexpected =
            |error| Problem::new(Code::NotFound, format!("the server's answer is not the expected JSON: {error}"));
        serde_json::from_slice(&self.bytes(request).await?).map_err(unexpected)
    }

    /// What the index lists. A Skillway server also understands `NAME@VERSION` as `wanted`.
    pub(super) async fn offers(&self, wanted: Option<&str>) -> Result<Vec<Offer>> {
        #[derive(Deserialize)]
        struct Index {
            skills: Vec<Offer>,
        }
        let request = self.request(Method::GET, WELL_KNOWN_INDEX.split('/')).query(&[("skill", wanted)]);
        let mut offers = self.json::<Index>(request).await?.skills;
        offers.retain(|offer| wanted.is_none_or(|wanted| wanted.split('@').next() == Some(&offer.name)));
        Ok(offers)
    }

    pub(super) async fn download(&self, offer: &Offer) -> Result<Vec<u8>> {
        let url = self.below(WELL_KNOWN_INDEX.split('/')).join(&offer.url);
        let bytes = self
            .bytes(self.to(Method::GET, url.map_err(|error| invalid(format!("`{}`: {error}", offer.url)))?))
            .await?;
        if sha256(&bytes) != offer.digest {
            return Err(invalid(format!(
                "the download of `{}` does not have the digest that the index gives",
                offer.name
            )));
        }
        Ok(bytes)
    }
}
