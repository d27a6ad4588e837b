//! Writing for people. Text from skills and requests goes through [`safe`] or a style, so it cannot drive the terminal.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Shows control characters, and those that reorder text, in place of obeying them.
pub fn safe(text: impl Display) -> String {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut shown = String::new();
    for c in text.to_string().chars() {
        if is_unsafe(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", safe(text))
}

pub fn bold(text: impl Display) -> String {
    styled(Style::new().bold(), text)
}

pub fn dim(text: impl Display) -> String {
    styled(Style::new().dimmed(), text)
}

pub fn green(text: impl Display) -> String {
    styled(AnsiColor::Green.on_default(), text)
}

pub fn yellow(text: impl Display) -> String {
    styled(AnsiColor::Yellow.on_default(), text)
}

pub fn red(text: impl Display) -> String {
    styled(AnsiColor::Red.on_default().bold(), text)
}

/// One line of at most `width` columns.
pub fn clip(text: &str, width: usize) -> String {
    let mut line = String::new();
    let mut used = 0;
    for c in text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1) {
        used += c.width().unwrap_or(1);
        if used > width {
            line.pop();
            line.push('…');
            break;
        }
        line.push(c);
    }
    safe(line)
}

/// The columns of standard output, when that is a terminal.
pub fn width() -> Option<usize> {
    terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into())
}

/// As one word of a shell line that a person may copy.
pub fn quoted(word: &str) -> String {
    safe(shlex::try_quote(word).unwrap_or(word.into()))
}

/// Such as "1 skill" or "2 skills".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The path from the working folder, when it lies below it.
pub fn nearby(path: &Path) -> &Path {
    static HERE: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_dir().ok());
    HERE.as_ref().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
}

/// Lines up cells that are already safe, and may be styled.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<String>> = rows.into_iter().collect();
    let width = |cell: &String| anstream::adapter::strip_str(cell).map(UnicodeWidthStr::width).sum::<usize>();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(width).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns).map(widest).collect();
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).map(|(cell, column)| format!("{cell}{}", " ".repeat(column - width(cell) + 2)));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A result, on standard output.
pub fn print(text: &str) {
    if !text.is_empty() {
        finish_writing(writeln!(anstream::stdout().lock(), "{text}"));
    }
}

/// A script's own output, untouched.
pub fn print_bytes(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    finish_writing(stdout.write_all(bytes).and_then(|()| stdout.flush()));
}

pub fn print_json(value: &impl Serialize) {
    let line = serde_json::to_string(value).map_err(std::io::Error::from);
    finish_writing(line.and_then(|line| std::io::stdout().lock().write_all((line + "\n").as_bytes())));
}

/// Why standard output first failed. The command goes on, so that its work and its exit status stay whole.
static LOST_OUTPUT: OnceLock<std::io::ErrorKind> = OnceLock::new();

fn finish_writing(result: std::io::Result<()>) {
    // With a broken pipe, the reader has seen enough, as `head` does.
    if let Err(error) = result
        && LOST_OUTPUT.set(error.kind()).is_ok()
        && error.kind() != std::io::ErrorKind::BrokenPipe
    {
        note(&format!("{} cannot write the result: {error}", red("error:")));
    }
}

/// Whether printing more is of no use.
pub fn has_lost_output() -> bool {
    LOST_OUTPUT.get().is_some()
}

/// The command's own status, or 1 if a result that somebody wanted was lost.
pub fn exit_status(own: u8) -> u8 {
    if LOST_OUTPUT.get().is_some_and(|cause| *cause != std::io::ErrorKind::BrokenPipe) { 1 } else { own }
}

/// Anything but the result, on standard error.
pub fn note(text: &str) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr().lock(), "{text}");
}

pub fn warn(text: impl Display) {
    note(&format!("{} {}", yellow("warning:"), safe(text)));
}

/// Whether a person is there to answer.
pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// A line from the person. `None` on Ctrl-C or Ctrl-D.
pub async fn prompt(label: &str) -> Option<String> {
    let line = async {
        let _ = write!(anstream::stderr().lock(), "{} ", bold(label));
        tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok()).await
    };
    let answer = tokio::select! {
        biased;
        _ = super::interrupt::heard() => None,
        line = line => line.ok().flatten().map(|line| line.trim().to_owned()),
    };
    if answer.is_none() {
        note("");
    }
    answer
}

/// `None` when the person left without answering.
pub async fn confirm(question: &str) -> Option<bool> {
    let answer = prompt(&format!("{question} [y/N]")).await?;
    Some(matches!(answer.to_lowercase().as_str(), "y" | "yes" | "ｙ" | "是" | "是的" | "好" | "好的" | "确认"))
}
