//! Scripts as Windows editors save them. A shell takes a carriage return for part of the line, and goes on with it in
//! every value, so such a script is refused before it can do anything.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use skillway_skill::{Code, Problem, Result};

use crate::script::inside;

const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
/// The first line shows how a file was saved.
const FIRST_BYTES: u64 = 4096;

/// Checks the script in `folder` that a command line gives to a shell, or to the kernel to read its `#!` line.
pub(crate) fn check_command(folder: &Path, program: &str, args: &[String]) -> Result<()> {
    let is_direct = program.contains('/') && !is_shell(program);
    let name =
        if is_direct { Some(program) } else { args.iter().map(String::as_str).find(|arg| !arg.starts_with('-')) };
    match name.filter(|_| is_direct || is_shell(program)).and_then(|name| inside(folder, name.as_ref()).ok()) {
        Some(path) => check(&path, is_direct),
        None => Ok(()),
    }
}

pub(crate) fn check_script(program: &str, path: &Path) -> Result<()> {
    if is_shell(program) { check(path, false) } else { Ok(()) }
}

fn is_shell(program: &str) -> bool {
    program.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name))
}

fn check(path: &Path, may_be_binary: bool) -> Result<()> {
    let mut bytes = Vec::new();
    (File::open(path).and_then(|file| file.take(FIRST_BYTES).read_to_end(&mut bytes)))
        .map_err(|error| Problem::io("read", path, error))?;
    let cause = match bytes[..] {
        [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "starts with a byte-order mark",
        _ if may_be_binary && !bytes.starts_with(b"#!") => return Ok(()),
        _ if bytes.iter().find(|byte| b"\r\n".contains(byte)) == Some(&b'\r') => "has Windows (CRLF) or CR line ends",
        _ => return Ok(()),
    };
    let name = path.file_name().unwrap_or_default().display();
    Err(Problem::new(Code::InvalidSkill, format!("`{name}` {cause}; save it as plain UTF-8 with LF line ends")))
}
