//! The forms in which programs commonly write a text.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};
use serde_json::Value;

use crate::request::PLAIN_IN_URL;

/// What Skillway, RFC 3986, Python, JavaScript and web forms leave as it is in a URL.
const URL_DIALECTS: [&str; 5] = [PLAIN_IN_URL, "-._~", "-._~/", "-._~!*'()", "-._*"];
/// The encoding of anything shorter turns up in other text by chance.
const SHORTEST_WHOLE: usize = 4;
const SHORTEST_EMBEDDED: usize = 8;

/// Percent-encodes everything but letters, digits and `plain`.
pub(crate) fn percent(text: &str, plain: &str) -> String {
    let mut encoded = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || plain.as_bytes().contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded += percent_encoding::percent_encode_byte(byte);
        }
    }
    encoded
}

/// The text itself, and as Skillway writes it in JSON and in a URL.
pub(crate) fn own_forms(text: &str) -> [String; 3] {
    let quoted = Value::from(text).to_string();
    [text.to_owned(), quoted[1..quoted.len() - 1].to_owned(), percent(text, PLAIN_IN_URL)]
}

/// Those, and other programs' JSON, URL, base64 and hexadecimal forms. Some may be equal.
pub(crate) fn all_forms(text: &str) -> Vec<String> {
    let mut forms = own_forms(text).to_vec();
    let json = forms[1].clone();
    let ascii = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    forms.push(json.replace('/', "\\/"));
    forms.push(json.encode_utf16().map(ascii).collect());
    for encoded in URL_DIALECTS.map(|plain| percent(text, plain)) {
        forms.extend([encoded.replace("%20", "+"), encoded]);
    }
    if text.len() >= SHORTEST_WHOLE {
        forms.extend([STANDARD.encode(text), URL_SAFE.encode(text)]);
    }
    if text.len() >= SHORTEST_EMBEDDED {
        // Inside a longer text, as in `user:password`, base64 depends on the offset, and its ends on the neighbours.
        for offset in 0..3_usize {
            let shifted = [&[0; 2][..offset], text.as_bytes()].concat();
            let own = (offset * 4).div_ceil(3)..shifted.len() * 4 / 3;
            let encoded = [STANDARD_NO_PAD.encode(&shifted), URL_SAFE_NO_PAD.encode(&shifted)];
            forms.extend(encoded.map(|encoded| encoded[own.clone()].to_owned()));
        }
        forms.extend([hex::encode_upper(text), hex::encode(text)]);
    }
    forms
}
