//! Characters that pass for punctuation to the eye but not to a parser: what Chinese input methods, word processors and
//! web pages put in place of spaces, colons, commas and quotes.

const ODD_SPACES: [char; 4] = ['\u{a0}', '\u{202f}', '\u{3000}', '\u{200b}'];

pub fn is_odd_space(character: char) -> bool {
    ODD_SPACES.contains(&character)
}

/// What to add to an error about `line` of YAML, JSON or TOML, since the cause cannot be seen. It is often empty.
pub fn typing_hint(line: &str) -> String {
    let mut quoted = false;
    let unquoted = line.chars().filter(|&character| {
        quoted ^= character == '"';
        !quoted || character == '\0'
    });
    let cause = match line.trim_start() {
        line if line.starts_with("```") => Some("remove the ``` lines, which belong to Markdown".to_owned()),
        line if line.starts_with("<<<<<<<") => Some("there is an unresolved merge conflict".to_owned()),
        _ => unquoted.filter_map(look_alike).next(),
    };
    cause.map_or_else(String::new, |cause| format!(" ({cause})"))
}

/// The [`typing_hint`] for the place where `json` failed to parse.
pub fn json_hint(json: &[u8], error: &serde_json::Error) -> String {
    let line = json.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    match str::from_utf8(line) {
        Ok(line) if error.is_syntax() => typing_hint(line),
        Ok(_) => String::new(),
        Err(_) => typing_hint("\0"),
    }
}

fn look_alike(character: char) -> Option<String> {
    let (kind, meant) = match character {
        '\0' => return Some("this is not UTF-8 text; save the file as UTF-8".to_owned()),
        '\u{200b}' | '\u{feff}' => return Some("delete the invisible character in it".to_owned()),
        _ if is_odd_space(character) => {
            return Some("type a plain space for the no-break or full-width one".to_owned());
        }
        '“' | '”' => ("curly", '"'),
        '‘' => ("curly", '\''),
        '，' | '、' => ("full-width", ','),
        '【' => ("full-width", '['),
        '！'..='～' => ("full-width", char::from_u32(u32::from(character) - 0xfee0)?),
        _ => return None,
    };
    Some(format!("type `{meant}` for the {kind} `{character}`"))
}

/// The text between a pair of curly quotes that enclose all of it.
pub fn inside_curly_quotes(text: &str) -> Option<&str> {
    let inside = |marks: [char; 2]| text.strip_prefix(marks)?.strip_suffix(marks).filter(|rest| !rest.contains(marks));
    inside(['“', '”']).or_else(|| inside(['‘', '’']))
}
