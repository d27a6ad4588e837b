//! `--batch`: JSON Lines in, one answer a line out, in order and as they are read.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use skillway::skill::json_hint;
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
    let source: Box<dyn Read> = match file.to_str() {
        Some("-") => Box::new(std::io::stdin().lock()),
        _ => Box::new(File::open(file).map_err(unreadable)?),
    };
    let mut reader = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source));
    let (mut bytes, mut number, mut status) = (Vec::new(), 0, 0);
    while !terminal::has_lost_output() {
        bytes.clear();
        let read = reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).map_err(unreadable)?;
        if read == 0 {
            break;
        }
        let is_too_long = read as u64 == LONGEST_LINE && !bytes.ends_with(b"\n");
        if is_too_long {
            let skipped = reader.by_ref().take(LONGEST_SKIPPED).skip_until(b'\n').map_err(unreadable)?;
            if skipped as u64 == LONGEST_SKIPPED {
                let line = number + 1;
                let message = format!("line {line} is past the limit of 8 MiB, and has not ended after 256 MiB more");
                return Err(Problem::new(Code::TooLarge, message));
            }
        }
        // A carriage return alone ends a line too.
        for text in bytes.trim_ascii_end().split(|&byte| byte == b'\r' && !is_too_long).map(<[u8]>::trim_ascii) {
            number += 1;
            let line = if is_too_long {
                Err(Problem::new(Code::TooLarge, "the line is longer than the limit of 8 MiB"))
            } else if text.is_empty() {
                continue;
            } else {
                // Joining files leaves the mark of each at its first line.
                parse(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text))
            };
            match async { each(line?).await }.await {
                Ok(answer) => terminal::print_json(&answer),
                Err(problem) => {
                    status = 1;
                    terminal::print_json(&Envelope::from(problem.context(format!("line {number}"))));
                }
            }
        }
    }
    Ok(status)
}

fn parse(text: &[u8]) -> Result<Line> {
    let malformed = |cause| Problem::new(Code::InvalidRequest, format!("not a JSON object with `request`: {cause}"));
    if text.starts_with(b"[") {
        return Err(malformed("write one object a line, with no list around them".to_owned()));
    }
    serde_json::from_slice(text).map_err(|error| malformed(format!("{error}{}", json_hint(text, &error))))
}
