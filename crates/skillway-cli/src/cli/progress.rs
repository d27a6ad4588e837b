//! Progress bars and warnings, on standard error.

use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use skillway::router::{Event, Observer, Stage};

use super::terminal;

/// Work that is over sooner than this shows no bar.
const QUIET: Duration = Duration::from_millis(300);

pub fn observer() -> Observer {
    let current: Mutex<Option<(Stage, ProgressBar)>> = Mutex::default();
    Arc::new(move |event| {
        let mut current = current.lock();
        match event {
            Event::Progress { stage, done, total } if done < total => {
                current.take_if(|(shown, _)| *shown != stage);
                let (_, bar) = current.get_or_insert_with(|| (stage, begin(stage, total)));
                if bar.is_hidden() && bar.elapsed() > QUIET {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                }
                bar.set_length(total);
                bar.set_position(done);
            }
            Event::Progress { .. } => *current = None,
            Event::Warning(text) => {
                *current = None;
                terminal::warn(text);
            }
        }
    })
}

/// The bar clears itself when it is dropped.
fn begin(stage: Stage, total: u64) -> ProgressBar {
    let template = match stage {
        Stage::Reading => "Reading skills {wide_bar} {pos}/{len}",
        Stage::Downloading => "Downloading the routing model {wide_bar} {bytes}/{total_bytes}",
        Stage::Encoding => "Indexing {wide_bar} {pos}/{len} ({eta})",
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden()).with_style(style)
}
