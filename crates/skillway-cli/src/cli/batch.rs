//! `--batch`: JSON Lines in, one answer a line out, in order and as they are read.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use skillway::{Code, Envelope, Problem, Result};

use super::terminal;

/// Room for the longest request, with every character escaped.
const LONGEST_LINE: u64 = 8 << 20;
/// Input that has no line end this soon may never have one.
const LONGEST_SKIPPED: u64 = 256 << 20;

#[derive(Deserialize)]
pub struct Line {
    pub request: String,
    pub skill: Option<String>,
}

/// A line that fails gets an error envelope in its place, so that answers stay matched with requests.
pub async fn answer<T: Serialize>(file: &Path, each: impl AsyncFn(Line) -> Result<T>) -> Result<u8> {
    let unreadable = |error| Problem::io("read", file, error);
    let mut reader: Box<dyn BufRead> = match file.to_str() {
        Some("-") => Box::new(std::io::stdin().lock()),
        _ => Box::new(BufReader::new(File::open(file).map_err(unreadable)?)),
    };
    let (mut bytes, mut status) = (Vec::new(), 0);
    for number in 1.. {
        bytes.clear();
        let read = reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).map_err(unreadable)?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let line = if read == 0 {
            break;
        } else if read as u64 == LONGEST_LINE && !bytes.ends_with(b"\n") {
            let skipped = reader.by_ref().take(LONGEST_SKIPPED).skip_until(b'\n').map_err(unreadable)?;
            if skipped as u64 == LONGEST_SKIPPED {
                let message = format!("line {number} is past the limit of 8 MiB, and has not ended after 256 MiB more");
                return Err(Problem::new(Code::TooLarge, message));
            }
            Err(Problem::new(Code::TooLarge, "the line is longer than the limit of 8 MiB"))
        } else if text.is_empty() {
            continue;
        } else {
            let malformed =
                |error| Problem::new(Code::InvalidRequest, format!("not a JSON object with `request`: {error}"));
            serde_json::from_slice(text).map_err(malformed)
        };
        match async { each(line?).await }.await {
            Ok(answer) => terminal::print_json(&answer),
            Err(problem) => {
                status = 1;
                terminal::print_json(&Envelope::from(problem.context(format!("line {number}"))));
            }
        }
    }
    Ok(status)
}
