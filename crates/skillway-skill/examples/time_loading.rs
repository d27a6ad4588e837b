//! Times the loader on generated libraries: `cargo run --release -p skillway-skill --example time_loading`.

use std::error::Error;
use std::fs;
use std::time::Instant;

use rayon::prelude::*;
use skillway_skill::{Source, load, load_at, scan};

/// Prints the best of five runs.
fn time<T>(label: &str, work: impl Fn() -> T) -> T {
    let timed = |_| {
        let start = Instant::now();
        let result = work();
        (start.elapsed(), result)
    };
    let (best, result) = (0..5).map(timed).min_by_key(|(elapsed, _)| *elapsed).expect("there were five runs");
    println!("{label:<36} {best:>10.2?}");
    result
}

fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let description = "Looks up the next departure from a named pier. Use when someone asks about ferries.";
    for count in [1_000, 100_000] {
        let top = scratch.path().join(count.to_string());
        for number in 0..count {
            let folder = top.join(format!("skill-{number}"));
            fs::create_dir_all(&folder)?;
            fs::write(
                folder.join("SKILL.md"),
                format!("---\nname: skill-{number}\ndescription: {description}\n---\nText\n"),
            )?;
        }
        let sources = [Source::parse(&top)?];
        let files = time(&format!("scan {count} folders"), || scan(&sources)).files;
        let loaded = time(&format!("load {count} folders"), || files.par_iter().map(load).collect::<Vec<_>>());
        time("digest one", || loaded[0].skills[0].digest())?;
    }
    let manifest = scratch.path().join("skills.jsonl");
    let entry = |number| format!("{{\"name\": \"skill-{number}\", \"description\": \"{description}\"}}\n");
    fs::write(&manifest, (0..100_000).map(entry).collect::<String>())?;
    let files = scan(&[Source::parse(&manifest)?]).files;
    let loaded = time("load 100000 lines", || load(&files[0]));
    time("load the last line again", || load_at(&loaded.skills[99_999].location))?;
    Ok(())
}
