//! Which hosts may be reached. The sandbox's proxy and the HTTP runner share this one check.

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    str::FromStr,
};

use serde::{Deserialize, Serialize};

/// `example.com`, `*.example.com` (its subdomains), `*` (any public host), `10.0.0.5` or `[::1]`, each with an
/// optional `:PORT`. Without a port, every port matches.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostRule {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Hosts {
    AnyPublic,
    Below(String),
    Name(String),
    Address(IpAddr),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a host: {reason}")]
pub struct InvalidHostRule {
    text: String,
    reason: &'static str,
}

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("{0} is not among the granted hosts")]
    NotGranted(HostRule),
    #[error("{host} resolves to {address}, a local or private address, which needs a grant of its own")]
    Private { host: String, address: SocketAddr },
    #[error("the host name is not valid")]
    Invalid,
    #[error("{host} could not be resolved: {source}")]
    Unresolved { host: String, source: io::Error },
}

impl HostError {
    /// The rule whose absence caused this refusal; none when a grant would not help.
    pub fn missing_rule(&self) -> Option<HostRule> {
        match self {
            Self::NotGranted(rule) => Some(rule.clone()),
            Self::Private { address, .. } => Some(HostRule::from(*address)),
            Self::Invalid | Self::Unresolved { .. } => None,
        }
    }
}

impl Hosts {
    /// One name or address, in the form in which it is compared.
    fn single(text: &str) -> Option<Self> {
        let text = text.strip_suffix('.').unwrap_or(text);
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        if let Ok(address) = bare.parse::<IpAddr>() {
            return Some(Self::Address(address.to_canonical()));
        }
        let name = text.to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..=63).contains(&label.len()) && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        (name.len() <= 253 && name.split('.').all(is_label)).then_some(Self::Name(name))
    }

    fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::AnyPublic, Self::Address(address)) => is_public(*address),
            (Self::AnyPublic, _) => true,
            (Self::Below(parent), Self::Name(name) | Self::Below(name)) => {
                self == other || name.strip_suffix(parent.as_str()).is_some_and(|rest| rest.ends_with('.'))
            }
            _ => self == other,
        }
    }
}

impl HostRule {
    /// Whether this rule allows all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self.hosts.contains(&other.hosts) && (self.port.is_none() || self.port == other.port)
    }

    /// Whether this rule names `host`, before any resolving.
    pub fn matches(&self, host: &str, port: u16) -> bool {
        Hosts::single(host).is_some_and(|hosts| self.covers(&Self { hosts, port: Some(port) }))
    }
}

impl From<SocketAddr> for HostRule {
    fn from(address: SocketAddr) -> Self {
        Self { hosts: Hosts::Address(address.ip().to_canonical()), port: Some(address.port()) }
    }
}

impl FromStr for HostRule {
    type Err = InvalidHostRule;

    fn from_str(text: &str) -> Result<Self, InvalidHostRule> {
        let invalid = |reason| InvalidHostRule { text: text.to_owned(), reason };
        let text = text.trim();
        if text.contains('/') {
            return Err(invalid("leave out the scheme and the path, as in `example.com` or `127.0.0.1:8080`"));
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                let port = port.parse().ok().filter(|port| *port != 0);
                (host, Some(port.ok_or_else(|| invalid("a port is a number from 1 to 65535"))?))
            }
            _ => (text, None),
        };
        let hosts = match host.strip_prefix("*.").map(Hosts::single) {
            _ if host == "*" => Some(Hosts::AnyPublic),
            Some(Some(Hosts::Name(parent))) => Some(Hosts::Below(parent)),
            Some(_) => None,
            None => Hosts::single(host),
        };
        let hosts = hosts.ok_or_else(|| invalid("write an ASCII name, `*.NAME`, `*` or an address"))?;
        Ok(Self { hosts, port })
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::AnyPublic => f.write_str("*"),
            Hosts::Below(parent) => write!(f, "*.{parent}"),
            Hosts::Name(name) => f.write_str(name),
            Hosts::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Hosts::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostRule {
    type Error = InvalidHostRule;

    fn try_from(text: String) -> Result<Self, InvalidHostRule> {
        text.parse()
    }
}

impl From<HostRule> for String {
    fn from(rule: HostRule) -> Self {
        rule.to_string()
    }
}

/// The addresses at which `rules` let `host` be reached. Connect to these: a second look-up may answer differently.
pub async fn resolve_host(rules: &[HostRule], host: &str, port: u16) -> Result<Vec<SocketAddr>, HostError> {
    let (rules, name) = (rules.to_vec(), host.to_owned());
    tokio::task::spawn_blocking(move || resolve_with(&rules, &name, port, look_up))
        .await
        .unwrap_or_else(|error| Err(HostError::Unresolved { host: host.to_owned(), source: error.into() }))
}

pub(crate) fn look_up(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
}

pub(crate) fn resolve_with(
    rules: &[HostRule],
    host: &str,
    port: u16,
    look_up: impl FnOnce(&str) -> io::Result<Vec<IpAddr>>,
) -> Result<Vec<SocketAddr>, HostError> {
    let granted = |wanted: &HostRule| rules.iter().any(|rule| rule.covers(wanted));
    let wanted = HostRule { hosts: Hosts::single(host).ok_or(HostError::Invalid)?, port: Some(port) };
    // Checked before the look-up, because a query for an ungranted name would itself carry data out.
    if !granted(&wanted) {
        return Err(HostError::NotGranted(wanted));
    }
    let unresolved = |source| HostError::Unresolved { host: host.to_owned(), source };
    let found = match wanted.hosts {
        Hosts::Address(address) => vec![address],
        _ => look_up(host).map_err(unresolved)?,
    };
    let (allowed, private): (Vec<_>, Vec<_>) = found
        .into_iter()
        .map(|address| SocketAddr::new(address.to_canonical(), port))
        .partition(|address| is_public(address.ip()) || granted(&HostRule::from(*address)));
    if !allowed.is_empty() {
        return Ok(allowed);
    }
    Err(match private.into_iter().min() {
        Some(address) => HostError::Private { host: host.to_owned(), address },
        None => unresolved(io::ErrorKind::NotFound.into()),
    })
}

/// Whether an address is on the public Internet, and not loopback, private, link-local, multicast or reserved.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let reserved = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            // Azure's host agent: a public number that only ever leads to the machine's own host.
            | [168, 63, 129, 16]
    );
    !(reserved
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| is_public_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        [0x2001, 0..0x200 | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x3fff).contains(&first),
    }
}

#[cfg(test)]
mod tests;
