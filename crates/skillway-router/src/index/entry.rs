//! A skill as the catalog knows it.

use std::fmt;
use std::path::Path;

use skillway_skill::{Location, Result, Skill};

use super::segment::{Column, Row, Segment, flag};

/// A view into the mapped index; nothing is read until it is asked for.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub(crate) segment: &'a Segment,
    pub(crate) at: usize,
}

impl<'a> Entry<'a> {
    pub fn id(&self) -> &'a str {
        self.segment.text(Column::Id, self.at)
    }

    pub fn name(&self) -> &'a str {
        self.segment.text(Column::Name, self.at)
    }

    pub fn description(&self) -> &'a str {
        self.segment.text(Column::Description, self.at)
    }

    pub fn version(&self) -> Option<&'a str> {
        Some(self.segment.text(Column::Version, self.at)).filter(|version| !version.is_empty())
    }

    /// Its `SKILL.md` or manifest.
    pub fn path(&self) -> &'a Path {
        self.segment.source_path(self.at)
    }

    pub fn location(&self) -> Location {
        Location { path: self.path().to_owned(), entry: self.segment.value(Column::Place, self.at) }
    }

    /// The whole skill as it was when indexed, whatever has happened to its file since.
    pub fn load(&self) -> Result<Skill> {
        self.segment
            .skill(self.at)
            .map(Skill::with_current_common)
            .map_or_else(|| Ok(Skill { id: self.id().to_owned(), ..skillway_skill::load_at(&self.location())? }), Ok)
    }

    /// Changes whenever the skill's text or contract does.
    pub fn revision(&self) -> u64 {
        crate::hash(self.segment.bytes(Column::Skill, self.at))
    }

    pub fn is_resident(&self) -> bool {
        self.has(flag::RESIDENT)
    }

    pub fn is_manual_only(&self) -> bool {
        self.has(flag::MANUAL_ONLY)
    }

    pub fn is_executable(&self) -> bool {
        self.has(flag::EXECUTABLE)
    }

    pub fn is_deprecated(&self) -> bool {
        self.has(flag::DEPRECATED)
    }

    pub(crate) fn has(&self, flag: u32) -> bool {
        self.row().flags & flag != 0
    }

    pub(crate) fn row(&self) -> &'a Row {
        &self.segment.rows()[self.at]
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Entry").field(&self.id()).finish()
    }
}
