//! A place in someone's distributed trace, as W3C Trace Context writes it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Traceparent {
    pub trace: u128,
    pub span: u64,
    pub sampled: bool,
}

impl Traceparent {
    /// The standard has a malformed value ignored, so there is no error to give.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.trim().split('-');
        let mut hex = |digits: usize| {
            let is_hex = |field: &&str| field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(fields.next().filter(is_hex).filter(|field| field.len() == digits)?, 16).ok()
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)? as u64, hex(2)?);
        // A later version may add fields.
        let is_whole = version != 0xff && (version > 0 || fields.next().is_none());
        (is_whole && trace != 0 && span != 0).then_some(Self { trace, span, sampled: flags & 1 == 1 })
    }

    /// The run's span with this [`crate::Span::key`]. It is in the caller's trace, or else in one that has the run's id.
    pub fn of_span(caller: Option<Self>, run_id: &str, key: &str) -> Self {
        let number = |text: String| u128::from_str_radix(&crate::fingerprint(text.into()), 16).unwrap_or(1);
        let own_trace = || u128::from_str_radix(run_id, 16).unwrap_or_else(|_| number(run_id.to_owned()));
        Self {
            trace: caller.map_or_else(own_trace, |caller| caller.trace),
            span: (number(format!("{run_id} {key}")) as u64).max(1),
            sampled: caller.is_none_or(|caller| caller.sampled),
        }
    }
}

impl fmt::Display for Traceparent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.trace, self.span, u8::from(self.sampled))
    }
}

impl From<Traceparent> for String {
    fn from(parent: Traceparent) -> Self {
        parent.to_string()
    }
}

impl TryFrom<String> for Traceparent {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("`{text}` is not a traceparent"))
    }
}
