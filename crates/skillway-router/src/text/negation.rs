//! Takes "do not use for X" out of a description, so that X counts against the skill and not for it.

use std::sync::LazyLock;

use regex::Regex;

static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    let verb = r"(?:do\s+not|don['’]t|never|(?:should|must|can)\s*not\s+be|not\s+to\s+be|avoid)\s+(?:us(?:e|ed|ing)|trigger(?:ed)?|invoked?|activated?|load)";
    let object = r"(?:\s+(?:it|this(?:\s+skill|\s+tool)?|the\s+skill))?";
    let link = r"(?:\s+(?:for|when|if|on|to|with|in)\b|\s*:)";
    let unfit = r"(?:not|never)\s+(?:(?:intended|meant|suitable|suited|designed|appropriate|recommended)\s+)?for\b";
    let skip = format!(r"(?:^|[.;:(]\s*)(?:skip|avoid){object}\s+(?:when|if|for)\b");
    let limit =
        r"(?:^|[.;—]\s*)(?:it\s+|this\s+skill\s+)?does(?:\s+not|n['’]t)(?:\s+(?:cover|handle|support|apply\s+to))?\b";
    let other = r"when\s+not\s+to\s+use\s*:|does\s+not\s+(?:cover|handle|support|apply\s+to)\b";
    let chinese = "不适用于|不适用场景|不适用|不适合|不用于|不[要能可应]该?使?用[于来]|[请切]勿使?用[于来]|禁止用于|不支持|不处理";
    // An abbreviation, a bracket, a wrapped line and the next item of a list do not end the sentence.
    let inside = r"\b(?:e\.g|i\.e|vs)\.|\([^()]*\)|\.?\n[ \t]*[-*•] |\n[ \t]*(?-i:[a-z])|\.[^\s)]";
    let rest = format!(r"[\s:：]*(?<what>(?:{inside}|[^.\n。；;!！)）])+)");
    let elsewhere = r"(?:^|[.;(]\s*)for\s+(?<elsewhere>[^.\n;]+?),?\s+(?:use|see|prefer)\s[^.\n;]+\sinstead\b";
    let chinese_when = "(?:不要|请勿)在(?<when>[^。；，\n]+?)时?使用";
    let pattern = format!(
        r"(?i)(?:\b(?:{verb}{object}{link}|{unfit}|{other})|{skip}|{limit}|{chinese}){rest}|{elsewhere}|{chinese_when}"
    );
    // ASCII word boundaries keep the regex on its fast engine in Chinese text.
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid")
});

/// The description without its warnings, and what they warn against.
pub(crate) fn split(description: &str) -> (String, Vec<String>) {
    let what = |found: regex::Captures| Some(found.iter().skip(1).flatten().next()?.as_str().trim().to_owned());
    let description = description.replace("**", "");
    let mut warnings: Vec<String> = NEGATION.captures_iter(&description).filter_map(what).collect();
    // "It does not need a key" rules nothing out.
    warnings.retain(|warning| !["need ", "require "].iter().any(|verb| warning.starts_with(verb)));
    (NEGATION.replace_all(&description, " ").trim().to_owned(), warnings)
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
            ("Edits PDFs. Never for pictures, e.g. scans. Fast.", "scans", "pictures, e.g. scans"),
            ("Edits files (not for scans) such as PDFs", "scans", "scans"),
            ("Do not use for:\n- photos\n- scans\nEdits PDFs.", "scans", "- photos\n- scans"),
            ("Edits PDFs. Do not use for\nphotos or\nscans.", "scans", "photos or\nscans"),
            ("Edits PDFs. For scans, use the ocr skill instead.", "scans", "scans"),
            ("编辑 PDF。不要在处理扫描件时使用。", "扫描", "处理扫描件"),
            ("Edits PDFs; it does not read scans.", "scans", "read scans"),
            ("Edits PDFs. **Do NOT use** for scans.", "scans", "scans"),
            ("编辑 PDF。不适用于扫描件。", "扫描", "扫描件"),
        ];
        for (description, gone, warning) in cases {
            let (kept, warnings) = split(description);
            assert!(kept.contains("PDF") && !kept.contains(gone), "{kept}");
            assert_eq!(warnings, [warning]);
        }
        assert_eq!(split("Edits PDFs. Does not need a key.").1, [""; 0]);
        assert_eq!(split("Use even if the user does not say PDF").1, [""; 0]);
    }
}
