//! Where a PostgreSQL database is.

use std::fmt;
use std::str::FromStr;

use skillway_skill::{Code, Problem, Result};
use url::Url;

/// The driver ignores other names, and a misspelt `sslmode` must not quietly turn verification off.
const PARAMETERS: &[&str] = &[
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

/// A PostgreSQL URL. However it is formatted, it shows no password.
#[derive(Clone)]
pub struct Address(pub(crate) Url);

impl FromStr for Address {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |why: &str| Problem::new(Code::InvalidConfig, format!("the store's URL {why}"));
        let Some(("postgres" | "postgresql", rest)) = text.trim().split_once("://") else {
            return Err(invalid("must begin with postgres://; leave it out to use SQLite in the state folder"));
        };
        // Otherwise a part of the password would be taken for the host or the database, and be shown.
        if rest.find(['/', '?', '#']).is_some_and(|end| rest[end..].contains(['@', '#'])) {
            return Err(invalid("has a /, ?, # or @ in a name or password; write these as %2F, %3F, %23 and %40"));
        }
        let mut url = Url::parse(text.trim()).map_err(|error| invalid(&format!("cannot be read: {error}")))?;
        if url.query_pairs().any(|(name, _)| !PARAMETERS.contains(&&*name)) {
            return Err(invalid(&format!("has an unknown parameter; the known ones are {}", PARAMETERS.join(", "))));
        }
        let setting = |name: &str, variable: &str| {
            let given = url.query_pairs().filter(|(other, _)| other == name).last();
            given.map(|(_, value)| value.into_owned()).or_else(|| std::env::var(variable).ok())
        };
        // Whoever names an authority expects it to be checked, which the driver does only in the `verify` modes.
        let mode = match (setting("sslrootcert", "PGSSLROOTCERT"), setting("sslmode", "PGSSLMODE").as_deref()) {
            (Some(_), None) => Some("verify-full"),
            (Some(_), Some("require")) => Some("verify-ca"),
            _ => None,
        };
        if let Some(mode) = mode {
            url.query_pairs_mut().append_pair("sslmode", mode);
        }
        Ok(Self(url))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.0.port().map(|port| format!(":{port}")).unwrap_or_default();
        write!(formatter, "postgres://{}{port}{}", self.0.host_str().unwrap_or_default(), self.0.path())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
