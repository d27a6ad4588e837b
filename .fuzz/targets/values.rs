//! Durations, rates and `traceparent`: what parses is written in a form that parses to the same.

#![no_main]

use skillway_engine::{Allowance, Traceparent};
use skillway_skill::Duration;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(duration) = text.parse::<Duration>() {
        assert_eq!(duration.to_string().parse(), Ok(duration));
    }
    if let Ok(rate) = text.parse::<Allowance>() {
        assert_eq!(rate.to_string().parse(), Ok(rate));
    }
    if let Some(parent) = Traceparent::parse(&text) {
        assert_eq!(Traceparent::parse(&parent.to_string()), Some(parent));
    }
});
