//! A request, and the answer to a question, against a contract with every kind of field.

#![no_main]

use std::sync::LazyLock;

#[path = "../../crates/skillway-bind/tests/bind/invariants.rs"]
mod invariants;

static CONTRACT: LazyLock<skillway_skill::Contract> = LazyLock::new(invariants::every_kind_of_field);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    invariants::check_binding(&String::from_utf8_lossy(bytes), &CONTRACT, bytes.len());
});
