//! A key to the HTTP server: what it may do, and how much.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillway_skill::{Code, Duration, Problem, Result};

use crate::{Caller, Context};

const LONGEST_NAME: usize = 64;
const LONGEST_CONTEXT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Call,
    #[serde(alias = "act-for-users")]
    ActForUsers,
    Approve,
    Publish,
    Review,
    Administer,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::ActForUsers => "act_for_users",
            Self::Approve => "approve",
            Self::Publish => "publish",
            Self::Review => "review",
            Self::Administer => "administer",
        }
    }
}

/// So much in so long, written as `100/day` or `5/10s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Allowance {
    pub amount: u32,
    pub period: Duration,
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (amount, period) = text.split_once('/')?;
            let period = match period.trim() {
                "" => return None,
                "month" => Duration::from_secs(30 * 86_400),
                period => period.parse().or_else(|_| format!("1{period}").parse()).ok()?,
            };
            Some(Self { amount: amount.trim().parse().ok()?, period })
        };
        (parse().filter(|allowance| allowance.amount > 0 && allowance.period >= Duration::from_secs(1))).ok_or_else(
            || format!("`{text}` is not a count above 0 in a period of a second or more, such as 100/day or 5/10s"),
        )
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.amount, self.period)
    }
}

impl TryFrom<String> for Allowance {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Allowance> for String {
    fn from(allowance: Allowance) -> Self {
        allowance.to_string()
    }
}

/// What the operator chooses for a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyTerms {
    /// What skills and the config see as `context.caller`.
    #[schemars(length(min = 1, max = LONGEST_NAME))]
    pub name: String,
    /// With none, it may only call.
    #[serde(default)]
    pub roles: Vec<Role>,
    /// The only skills that it may see and call; all of them when absent.
    pub skills: Option<Vec<String>>,
    /// Requests in a period, such as `60/minute`.
    #[schemars(with = "Option<String>")]
    pub rate: Option<Allowance>,
    /// The total `cost` of its calls in a period, such as `1000/day`.
    #[schemars(with = "Option<String>")]
    pub quota: Option<Allowance>,
}

impl KeyTerms {
    /// The terms with the roles that they imply, unless they make no sense.
    pub fn checked(mut self) -> Result<Self> {
        let invalid = |message: String| Err(Problem::new(Code::InvalidRequest, message));
        let is_allowed = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
        let is_name = self.name.starts_with(char::is_alphanumeric) && self.name.chars().all(is_allowed);
        if !is_name || self.name.chars().count() > LONGEST_NAME {
            return invalid(format!(
                "a key's name starts with a letter or digit, may go on with - _ . @ too, and has at most {LONGEST_NAME} characters"
            ));
        }
        if self.roles.contains(&Role::Administer) && self.skills.is_some() {
            return invalid("a key that administers can make any other key, so it cannot be limited to skills".into());
        }
        if self.roles.iter().all(|&role| role == Role::ActForUsers) {
            self.roles.insert(0, Role::Call);
        }
        Ok(self)
    }
}

/// Its secret is not here, nor anywhere else: the store keeps a hash.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Key {
    /// `key:NAME`, or `key:NAME#2` when a revoked key had the name before. It owns the key's runs.
    pub id: String,
    #[serde(flatten)]
    pub terms: KeyTerms,
    /// In the quota's current period.
    pub quota_used: f64,
    pub created_by: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub revoked_at: Option<Timestamp>,
}

impl Key {
    /// How every key's id begins, and no other caller's name may.
    pub const PREFIX: &str = "key:";
    /// Of a call whose skill states no `cost`.
    pub const DEFAULT_COST: f64 = 1.0;

    pub fn has(&self, role: Role) -> bool {
        self.terms.roles.contains(&role)
    }

    pub fn require(&self, role: Role) -> Result<()> {
        let message = || format!("the key `{}` does not have the role `{}`", self.terms.name, role.as_str());
        if self.has(role) { Ok(()) } else { Err(Problem::new(Code::PermissionDenied, message())) }
    }

    pub fn caller(&self) -> Caller {
        let skills = self.terms.skills.clone();
        Caller { key: Some(self.id.clone()), skills, own_runs_only: true, ..Caller::named(&self.terms.name) }
    }

    /// The caller of a request that names a user, a time zone or a task.
    pub fn caller_for(&self, user: Option<String>, timezone: Option<String>, task: Option<String>) -> Result<Caller> {
        if user.is_some() || timezone.is_some() {
            self.require(Role::ActForUsers).map_err(|problem| problem.context("cannot set `user` or `timezone`"))?;
        }
        for (name, text) in [("user", &user), ("timezone", &timezone), ("task", &task)] {
            let is_line =
                |text: &String| (1..=LONGEST_CONTEXT).contains(&text.len()) && !text.contains(char::is_control);
            if !text.as_ref().is_none_or(is_line) {
                let message = format!("`{name}` must be one line of 1 to {LONGEST_CONTEXT} bytes");
                return Err(Problem::new(Code::InvalidRequest, message));
            }
        }
        Ok(Caller { context: Context { caller: self.terms.name.clone(), user, timezone, task }, ..self.caller() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_is_read_as_people_write_it_and_survives_being_stored() {
        let periods = [("s", 1), ("10s", 10), ("min", 60), (" minute", 60), ("hour", 3600), ("day", 86_400)];
        for (period, seconds) in periods.into_iter().chain([("7d", 604_800), ("month", 2_592_000)]) {
            let allowance: Allowance = format!("5/{period}").parse().unwrap();
            assert_eq!(allowance, Allowance { amount: 5, period: Duration::from_secs(seconds) });
            assert_eq!(allowance.to_string().parse(), Ok(allowance));
        }
        for wrong in ["", "5/", "0/day", "-1/day", "1.5/day", "5/0s", "5/10ms", "5/soon"] {
            assert!(wrong.parse::<Allowance>().is_err(), "{wrong}");
        }
    }
}
