//! The one error shape, and the one table from a code to its exit status, HTTP status and retryability.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A value, or the [`Problem`] that kept it from being had.
pub type Result<T, E = Problem> = std::result::Result<T, E>;

macro_rules! codes {
    ($($variant:ident = $name:literal, $exit:literal, $http:literal, $retryable:literal, $user_message:literal;)*) => {
        /// Skillway's own error codes. A skill's code passes through [`Problem::code`] as text.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $(#[doc = $user_message] $variant),* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant),*];
            pub fn as_str(self) -> &'static str { match self { $(Code::$variant => $name),* } }
            pub fn exit_status(self) -> u8 { match self { $(Code::$variant => $exit),* } }
            pub fn http_status(self) -> u16 { match self { $(Code::$variant => $http),* } }
            pub fn retryable(self) -> bool { match self { $(Code::$variant => $retryable),* } }
            pub fn user_message(self) -> &'static str { match self { $(Code::$variant => $user_message),* } }
        }
    };
}

codes! {
    InvalidRequest = "invalid_request", 1, 400, false, "The request could not be understood.";
    InvalidInput = "invalid_input", 1, 422, false, "Some of the input is not valid.";
    InvalidOutput = "invalid_output", 1, 424, false, "The skill returned a result that breaks its contract.";
    InvalidSkill = "invalid_skill", 1, 424, false, "The skill's files have a mistake.";
    InvalidConfig = "invalid_config", 1, 500, false, "Skillway's configuration has a mistake.";
    TooLarge = "too_large", 1, 413, false, "The input is too large.";
    NotFound = "not_found", 1, 404, false, "That was not found.";
    Ambiguous = "ambiguous", 1, 409, false, "More than one skill has that name.";
    Conflict = "conflict", 1, 409, false, "That is not possible in the current state.";
    Unauthenticated = "unauthenticated", 1, 401, false, "A valid key is needed.";
    PermissionDenied = "permission_denied", 1, 403, false, "That is not allowed.";
    Rejected = "rejected", 1, 403, false, "The call was rejected, so it did not run.";
    Cancelled = "cancelled", 1, 409, false, "The run was cancelled.";
    Timeout = "timeout", 1, 504, true, "It took too long and was stopped.";
    CircuitOpen = "circuit_open", 1, 503, true, "The skill keeps failing and is paused for a moment.";
    LoopLimit = "loop_limit", 1, 429, false, "The same call was tried too often in this task.";
    RateLimited = "rate_limited", 1, 429, true, "Too many requests; try again shortly.";
    QuotaExceeded = "quota_exceeded", 1, 429, false, "The quota is used up.";
    LimitExceeded = "limit_exceeded", 1, 424, false, "The skill used more than it may and was stopped.";
    MissingDependency = "missing_dependency", 1, 424, false, "Something that the skill needs is not installed or set.";
    SandboxUnavailable = "sandbox_unavailable", 1, 501, false, "Commands cannot be run safely on this machine.";
    SkillFailed = "skill_failed", 1, 424, false, "The skill failed.";
    ModelFailed = "model_failed", 1, 424, false, "The language model gave no usable answer.";
    OutcomeUnknown = "outcome_unknown", 1, 424, false, "The action may or may not have happened; check before trying again.";
    Unavailable = "unavailable", 1, 503, true, "A service is unavailable; try again shortly.";
    Io = "io_error", 1, 500, false, "A file could not be read or written.";
    Internal = "internal", 1, 500, false, "Something went wrong inside Skillway.";
}

/// What went wrong, for a program (`code`), a developer (`message`) and an end user (`user_message`).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// One of [`Code`]'s names, or a skill's own code.
    pub code: String,
    /// The cause, with what to do about it.
    pub message: String,
    /// Fit to show to someone who knows nothing of skills.
    pub user_message: String,
    /// The same request may succeed later.
    pub retryable: bool,
    /// How long to wait before another try, when the failing side said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
}

impl Problem {
    /// With the code's usual user message and retryability.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code: code.as_str().to_owned(),
            message: message.into(),
            user_message: code.user_message().to_owned(),
            retryable: code.retryable(),
            retry_after_ms: None,
        }
    }

    /// A failed file operation, where `action` is a verb such as "read".
    pub fn io(action: &str, path: &Path, error: impl fmt::Display) -> Self {
        Self::new(Code::Io, format!("cannot {action} {}: {error}", path.display()))
    }

    pub fn retryable(self, retryable: bool) -> Self {
        Self { retryable, ..self }
    }

    pub fn retry_after(self, wait: std::time::Duration) -> Self {
        Self { retry_after_ms: Some(u64::try_from(wait.as_millis()).unwrap_or(u64::MAX)), ..self }
    }

    /// Puts `what: ` before the message.
    pub fn context(self, what: impl fmt::Display) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }

    /// Whether it has this code.
    pub fn is(&self, code: Code) -> bool {
        self.code == code.as_str()
    }

    /// The row of the table that applies; a skill's own code counts as `skill_failed`.
    pub fn kind(&self) -> Code {
        Code::ALL.iter().copied().find(|&code| self.is(code)).unwrap_or(Code::SkillFailed)
    }

    /// An error in a file.
    pub fn at(self, path: impl Into<PathBuf>, line: Option<usize>) -> FileProblem {
        FileProblem { problem: self, path: path.into(), line, severity: Severity::Error }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The skill loaded, after a repair or with something ignored.
    Warning,
    /// The skill did not load.
    Error,
}

/// A problem and where in a library it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileProblem {
    #[serde(flatten)]
    pub problem: Problem,
    pub path: PathBuf,
    pub line: Option<usize>,
    pub severity: Severity,
}

impl FileProblem {
    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }
}

impl fmt::Display for FileProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}", self.problem)
    }
}

impl From<FileProblem> for Problem {
    fn from(located: FileProblem) -> Self {
        Self { message: located.to_string(), ..located.problem }
    }
}
