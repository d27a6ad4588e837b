//! Every rule: its stable name, how much it matters, and the way to fix what it finds.

use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::Severity;

macro_rules! rules {
    ($($variant:ident = $name:literal, $severity:ident, $fix:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule { $(#[doc = $fix] $variant),* }

        impl Rule {
            pub const ALL: &[Rule] = &[$(Rule::$variant),*];
            pub fn name(self) -> &'static str { match self { $(Rule::$variant => $name),* } }
            pub fn severity(self) -> Severity { match self { $(Rule::$variant => Severity::$severity),* } }
            pub fn fix(self) -> &'static str { match self { $(Rule::$variant => $fix),* } }
        }
    };
}

rules! {
    InvalidSkill = "invalid-skill", Error, "Correct the file; until then the skill does not load.";
    Repaired = "repaired", Warning, "Correct the file, since other hosts may not read it as Skillway does.";
    SpecFrontMatter = "spec-front-matter", Error, "Start a UTF-8 file called SKILL.md with front matter between `---` lines.";
    SpecYaml = "spec-yaml", Error, "Put the value in double quotes, or after `>-` on lines of its own.";
    SpecStrictYaml = "spec-strict-yaml", Warning, "Write lists and maps one item a line, and quote text that starts with a bracket.";
    SpecKey = "spec-key", Warning, "Move contract keys to skillway.yaml and others under `metadata`; `skillway export` does both.";
    SpecName = "spec-name", Error, "Use up to 64 lower-case letters, digits and single inner hyphens.";
    SpecFolder = "spec-folder", Error, "Give the folder and the skill the same name.";
    SpecDescription = "spec-description", Error, "Say in 1 to 1,024 characters what the skill does and when to use it.";
    SpecCompatibility = "spec-compatibility", Error, "Make `compatibility` one text of up to 500 characters.";
    BrokenLink = "broken-link", Warning, "Add the file or correct the link, which starts at the skill's folder.";
    DescriptionVague = "description-vague", Warning, "Name the things that it works on and what it does to them.";
    DescriptionShort = "description-short", Warning, "Say what it does and when to use it, in the words that a request would use.";
    DescriptionLong = "description-long", Warning, "Move detail to the body, and sample requests to `examples`.";
    DescriptionWhen = "description-when", Warning, "Add a sentence that starts with \"Use when\", or give `triggers`.";
    Abbreviation = "abbreviation", Warning, "Spell it out once, with the abbreviation in brackets.";
    TooManyTriggers = "too-many-triggers", Warning, "Split the skill, or move sample requests to `examples`.";
    TooManyParameters = "too-many-parameters", Warning, "Fill some from `context`, drop some, or split the skill.";
    FieldDescription = "field-description", Warning, "Give the field a `description`; binding and models both read it.";
    DateFormat = "date-format", Warning, "Add `format: date` or `date-time`, or an example in its description.";
    NoTests = "no-tests", Warning, "Add tests/cases.yaml.";
    InvalidCases = "invalid-cases", Error, "Correct the file; until then `skillway test` fails.";
    BodyTooLong = "body-too-long", Warning, "Move reference material to other files, and link to them.";
    Changelog = "changelog", Warning, "Say what changed in CHANGELOG.md, under the version's number.";
    HiddenUnicode = "hidden-unicode", Error, "Remove it: a model reads it, and a reviewer cannot see it.";
    Secret = "secret", Error, "Revoke the key, remove it, and ask for it under `permissions.secrets`.";
    Glossary = "glossary", Warning, "Rename the field, so that `needs` and fallbacks can feed it.";
    DuplicateName = "duplicate-name", Error, "Rename or remove one of them.";
    HiddenSkill = "hidden-skill", Warning, "Rename or remove one of them.";
    ConfusableName = "confusable-name", Warning, "Choose names that differ in a whole word.";
    LookAlike = "look-alike", Warning, "Merge them, or say how they differ in the descriptions and `not_for`.";
    ExampleMisrouted = "example-misrouted", Error, "Reword the example, or add `not_for` to the skill that takes it.";
    SkillReference = "skill-reference", Error, "Correct the name or field, or add the other skill's library with --skills.";
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown = || crate::yaml::unknown("rule", name, Self::ALL.iter().map(|rule| rule.name()));
        Self::ALL.iter().copied().find(|rule| rule.name() == name).ok_or_else(unknown)
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
