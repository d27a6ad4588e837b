//! A length of time as people write it in a contract or the config.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// `500ms`, `5s`, `1h 30m`, `7d`, or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(pub std::time::Duration);

impl Duration {
    pub const fn from_secs(seconds: u64) -> Self {
        Self(std::time::Duration::from_secs(seconds))
    }

    pub fn millis(self) -> i64 {
        i64::try_from(self.0.as_millis()).unwrap_or(i64::MAX)
    }
}

/// Keeps every sum of a duration and a point in time far from overflow.
const LONGEST: std::time::Duration = std::time::Duration::from_secs(100 * 365 * 86_400);

/// A duration is stored and journalled in milliseconds, and must read back the same.
fn to_whole_millis(duration: std::time::Duration) -> std::time::Duration {
    std::time::Duration::new(duration.as_secs(), duration.subsec_millis() * 1_000_000)
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits_after = |rest: &str| rest.bytes().take_while(u8::is_ascii_digit).count();
        if text.split(',').skip(1).any(|rest| digits_after(rest) == 3) {
            return Err(format!(
                "the comma in `{text}` may mark thousands or decimals; leave it out, or write a point"
            ));
        }
        let parsed = match text.trim().parse::<f64>() {
            Ok(seconds) => std::time::Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => (text.trim().parse::<jiff::Span>())
                .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
                .and_then(std::time::Duration::try_from)
                .ok(),
        };
        (parsed.filter(|duration| *duration <= LONGEST).map(|duration| Self(to_whole_millis(duration))))
            .ok_or_else(|| format!("`{text}` is not a duration such as 500ms, 5s, 2m, 1h or 7d"))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", jiff::SignedDuration::from_millis(self.millis()))
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(de::Error::custom)
    }
}
