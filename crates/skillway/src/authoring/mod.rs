//! Tools for those who write skills: `new`, `lint`, `test` and `export`.

mod compare;
mod export;
mod lint;
mod overlap;
mod rehearsal;
mod report;
mod scaffold;
mod selection;
mod test;

pub use self::lint::{LintOptions, LintReport};
pub(crate) use self::rehearsal::Rehearsal;
pub use self::report::{CaseResult, Gate, Measure, SkillTests, TestReport};
pub use self::scaffold::{Kind, Scaffold, write_examples};
pub use self::test::TestOptions;
