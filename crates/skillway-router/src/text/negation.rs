//! Takes "do not use for X" out of a description, so that X counts against the skill and not for it.

use std::sync::LazyLock;

use regex::Regex;

static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    let verb = r"(?:do\s+not|don['’]t|never|(?:should|must|can)\s*not\s+be|not\s+to\s+be|avoid)\s+(?:us(?:e|ed|ing)|trigger(?:ed)?|invoked?|activated?|load)";
    let object = r"(?:\s+(?:it|this(?:\s+skill|\s+tool)?|the\s+skill))?";
    let link = r"(?:\s+(?:for|when|if|on|to|with|in)\b|\s*:)";
    let unfit = r"not\s+(?:(?:intended|meant|suitable|suited|designed|appropriate|recommended)\s+)?for\b";
    let skip = format!(r"(?:^|[.;:(]\s*)(?:skip|avoid){object}\s+(?:when|if|for)\b");
    let other = r"when\s+not\s+to\s+use\s*:|does\s+not\s+(?:cover|handle|support|apply\s+to)\b";
    let chinese = "不适用于|不适用场景|不适用|不适合|不用于|不[要能可应]用于|不要用来|请勿用于|不支持";
    let rest = r"[\s:：]*(?<what>(?:[^.\n。；;!！]|\.[^\s])+)";
    let pattern = format!(r"(?i)(?:\b(?:{verb}{object}{link}|{unfit}|{other})|{skip}|{chinese}){rest}");
    // ASCII word boundaries keep the regex on its fast engine in Chinese text.
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid")
});

/// The description without its warnings, and what they warn against.
pub(crate) fn split(description: &str) -> (String, Vec<String>) {
    let warnings: Vec<String> =
        NEGATION.captures_iter(description).map(|found| found["what"].trim().to_owned()).collect();
    (NEGATION.replace_all(description, " ").trim().to_owned(), warnings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_runs_to_the_end_of_its_sentence() {
        let cases = [
            ("Edits PDFs. Do NOT use for .docx files. Fast.", "docx", ".docx files"),
            ("Edits PDFs, not for scans", "scans", "scans"),
            ("Edits PDFs. Don't use this skill when the user wants OCR.", "OCR", "the user wants OCR"),
            ("Edits PDFs. Skip when: the file is a scan", "scan", "the file is a scan"),
            ("编辑 PDF。不适用于扫描件。", "扫描", "扫描件"),
        ];
        for (description, gone, warning) in cases {
            let (kept, warnings) = split(description);
            assert!(kept.contains("PDF") && !kept.contains(gone), "{kept}");
            assert_eq!(warnings, [warning]);
        }
        assert_eq!(split("Use even if the user does not say PDF").1, [""; 0]);
    }
}
