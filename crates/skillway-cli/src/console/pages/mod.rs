//! One module for each page, with the handlers of its forms.

pub mod approvals;
pub mod ask;
pub mod library;
pub mod releases;
pub mod report;
pub mod run;
pub mod runs;
pub mod skill;
