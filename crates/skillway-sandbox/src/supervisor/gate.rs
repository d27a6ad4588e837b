//! Decides on each of one command's connections, and remembers the refusals.

use std::{
    collections::{BTreeSet, HashSet},
    net::SocketAddr,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{
    HostError, HostRule,
    hosts::{look_up, resolve_with},
};

const MOST_REFUSALS: usize = 32;

pub(crate) struct Gate {
    pub proxy: SocketAddr,
    rules: Vec<HostRule>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// Where granted names led.
    resolved: HashSet<SocketAddr>,
    refused: BTreeSet<HostRule>,
}

impl Gate {
    pub fn new(rules: &[HostRule], proxy: SocketAddr) -> Self {
        Self { proxy, rules: rules.to_vec(), seen: Mutex::default() }
    }

    pub fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, HostError> {
        let result = resolve_with(&self.rules, host, port, look_up);
        let mut seen = self.seen();
        match &result {
            Ok(addresses) => seen.resolved.extend(addresses),
            Err(error) if seen.refused.len() < MOST_REFUSALS => seen.refused.extend(error.missing_rule()),
            Err(_) => {}
        }
        result
    }

    /// Whether a program that ignores the proxy variables may connect to `address`.
    #[cfg(target_os = "linux")]
    pub fn admits(&self, address: SocketAddr) -> bool {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        let known = address == self.proxy || self.seen().resolved.contains(&address);
        known || self.resolve(&address.ip().to_string(), address.port()).is_ok()
    }

    pub fn refused(&self) -> Vec<String> {
        self.seen().refused.iter().map(HostRule::to_string).collect()
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
