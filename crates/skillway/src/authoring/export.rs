//! `export`.

use std::path::Path;

use skillway_engine::Caller;
use skillway_skill::Result;
use skillway_skill::export::{Export, Skipped, export};

use crate::Runtime;

impl Runtime {
    /// Writes the named skills, or all, to `folder` in the strict form of the specification, with an index.
    pub async fn export(&self, caller: &Caller, names: &[String], folder: &Path) -> Result<Export> {
        let selection = self.select(caller, names).await?;
        let folder = self.0.options.working_folder.clone().unwrap_or_default().join(folder);
        self.blocking(move |_| {
            let files = selection.files.iter();
            let skills: Vec<_> =
                files.flat_map(|(file, loaded)| loaded.skills.iter().map(|skill| (file.source, skill))).collect();
            let mut export = export(&skills, &folder)?;
            export.skipped.extend(selection.errors().map(|found| Skipped {
                id: found.path.display().to_string(),
                reason: format!("it did not load: {found}"),
            }));
            Ok(export)
        })
        .await
    }
}
