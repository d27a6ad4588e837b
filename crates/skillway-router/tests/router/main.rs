//! The router on real folders, with keywords only. The command's tests cover it with the encoder.

mod catalog;
mod choosing;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use skillway_router::{Event, Route, RouteOptions, Router, RouterOptions, Stage};
use skillway_skill::Source;

struct Library {
    folder: tempfile::TempDir,
    /// How many files the last build wrote into the index.
    written: Arc<AtomicU64>,
}

impl Library {
    fn new(skills: &[(&str, &str)]) -> Self {
        let library = Self { folder: tempfile::tempdir().unwrap(), written: Arc::default() };
        fs::create_dir(library.path("skills")).unwrap();
        skills.iter().for_each(|(name, rest)| library.skill(name, rest));
        library
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(relative)
    }

    fn write(&self, relative: &str, text: &str) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), text).unwrap();
    }

    /// `rest` is the description, and then any further lines of front matter. The name is the folder's last part.
    fn skill(&self, folder: &str, rest: &str) {
        let name = folder.rsplit('/').next().unwrap();
        self.write(
            &format!("skills/{folder}/SKILL.md"),
            &format!("---\nname: {name}\ndescription: {rest}\n---\nSteps.\n"),
        );
    }

    fn options(&self) -> RouterOptions {
        let mut options = RouterOptions::new(vec![Source::Folder(self.path("skills"))], self.path("cache"));
        options.settings.encoder = false;
        let written = self.written.clone();
        written.store(0, Ordering::Relaxed);
        options.observer = Arc::new(move |event| {
            if let Event::Progress { stage: Stage::Reading, total, .. } = event {
                written.store(total, Ordering::Relaxed);
            }
        });
        options
    }

    fn open(&self) -> Router {
        Router::open(self.options()).unwrap()
    }

    fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }
}

fn route(router: &Router, request: &str) -> Route {
    router.route(request, &RouteOptions::default()).unwrap()
}

fn matched(router: &Router, request: &str) -> Option<String> {
    route(router, request).matched().map(|leader| leader.name.clone())
}
