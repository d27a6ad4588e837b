//! What the templates of a contract read, which gives a composite skill its order.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::contract::{Contract, Run, Step};
use crate::{Code, Condition, Problem, Result, Template, TemplateTree};

/// A variable and the members read from it: `steps['look-up'].code` is `["steps", "look-up", "code"]`.
pub type Reference = Vec<String>;

/// One template or condition, and the keys that lead to it.
pub(crate) struct Site<'a> {
    pub path: Vec<String>,
    pub source: &'a mut String,
    pub is_condition: bool,
}

/// MiniJinja recurses once for each operator in a chain, and an overflowing stack would end the process.
const LONGEST_CHAIN: usize = 400;

static SUBSCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u:\b)(steps|input|output|secrets|context) *\[ *(?:'([^']*)'|"([^"]*)") *\]"#).unwrap()
});
static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}|\{%.*?%\}").unwrap());
static DOTTED_STEP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"'[^']*'|"[^"]*"|[\w.]*steps\.[\w-]+"#).unwrap());

impl Site<'_> {
    /// Fails on a syntax error.
    pub fn references(&self) -> Result<BTreeSet<Reference>> {
        if self.longest_chain() > LONGEST_CHAIN {
            let message = format!("an expression has more than the limit of {LONGEST_CHAIN} words and symbols");
            return Err(Problem::new(Code::TooLarge, message));
        }
        // MiniJinja reports `a.b` but not `a['b']`, so each quoted member gets a dotted stand-in.
        const STAND_IN: &str = "__quoted_";
        let mut quoted = Vec::new();
        let mut source = self.source.clone();
        if source.contains('[') {
            let dotted = SUBSCRIPT.replace_all(self.source, |found: &Captures| {
                quoted.push(found.get(2).or(found.get(3)).map_or("", |name| name.as_str()).to_owned());
                format!("{}.{STAND_IN}{}", &found[1], quoted.len() - 1)
            });
            source = dotted.into_owned();
        }
        let read = |source: String| {
            if self.is_condition { Condition(source).references() } else { Template(source).references() }
        };
        let dotted = read(source).or_else(|_| read(self.source.clone()))?;
        let member = |name: &str| {
            let original = name.strip_prefix(STAND_IN).and_then(|number| quoted.get(number.parse::<usize>().ok()?));
            original.map_or(name, String::as_str).to_owned()
        };
        Ok(dotted.iter().map(|path| path.split('.').map(member).collect()).collect())
    }

    /// The most words and symbols in one tag, outside its strings; or the number of `elif`s, which nest too.
    fn longest_chain(&self) -> usize {
        let (mut longest, mut length) = (self.source.matches("elif").count(), 0);
        let (mut braces, mut quote, mut previous) = (usize::from(self.is_condition), None, ' ');
        let mut characters = self.source.chars().peekable();
        while let Some(character) = characters.next() {
            match (character, quote) {
                ('\\', Some(_)) => _ = characters.next(),
                (_, Some(open)) => quote = quote.filter(|_| character != open),
                ('{', _) if braces == 0 && matches!(characters.peek(), Some('{' | '%')) => (braces, length) = (1, 0),
                _ if braces == 0 => {}
                ('{', _) => braces += 1,
                ('}', _) => braces -= 1,
                ('"' | '\'', _) => quote = Some(character),
                _ if character.is_whitespace() || character.is_alphanumeric() && previous.is_alphanumeric() => {}
                _ => length += 1,
            }
            (longest, previous) = (longest.max(length), character);
        }
        longest
    }

    /// Rewrites `steps.look-up`, which MiniJinja reads as a subtraction, as `steps['look-up']`.
    pub fn quote_steps(&mut self, ids: &BTreeSet<String>) {
        let quote = |code: &str| {
            let quoted = DOTTED_STEP.replace_all(code, |found: &Captures| match found[0].strip_prefix("steps.") {
                Some(id) if ids.contains(id) => format!("steps['{id}']"),
                _ => found[0].to_owned(),
            });
            quoted.into_owned()
        };
        *self.source = match self.is_condition {
            true => quote(self.source),
            false => CODE.replace_all(self.source, |code: &Captures| quote(&code[0])).into_owned(),
        };
    }
}

#[derive(Default)]
struct Sites<'a>(Vec<Site<'a>>);

fn join(path: &[String], key: impl ToString) -> Vec<String> {
    [path, &[key.to_string()]].concat()
}

impl<'a> Sites<'a> {
    fn template(&mut self, path: Vec<String>, source: &'a mut String) {
        if source.contains('{') {
            self.0.push(Site { path, source, is_condition: false });
        }
    }

    fn condition(&mut self, path: Vec<String>, condition: Option<&'a mut Condition>) {
        self.0.extend(condition.map(|condition| Site { path, source: &mut condition.0, is_condition: true }));
    }

    fn tree(&mut self, path: Vec<String>, tree: &'a mut Option<TemplateTree>) {
        if let Some(tree) = tree {
            self.value(path, &mut tree.0);
        }
    }

    fn value(&mut self, path: Vec<String>, value: &'a mut Value) {
        match value {
            Value::String(source) => self.template(path, source),
            Value::Array(items) => {
                items.iter_mut().enumerate().for_each(|(at, item)| self.value(join(&path, at), item))
            }
            Value::Object(members) => members.iter_mut().for_each(|(key, member)| self.value(join(&path, key), member)),
            _ => {}
        }
    }

    fn run(&mut self, path: Vec<String>, run: &'a mut Option<Run>) {
        match run {
            Some(Run::Command(arguments)) => {
                let path = join(&path, "command");
                arguments
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, argument)| self.template(join(&path, at), &mut argument.0));
            }
            Some(Run::Http(http)) => {
                let path = join(&path, "http");
                self.template(join(&path, "url"), &mut http.url.0);
                for (key, pairs) in [("query", &mut http.query), ("headers", &mut http.headers)] {
                    pairs
                        .iter_mut()
                        .for_each(|(name, value)| self.template(join(&join(&path, key), name), &mut value.0));
                }
                self.tree(join(&path, "json"), &mut http.json);
            }
            Some(Run::Mcp(mcp)) => self.tree(join(&join(&path, "mcp"), "input"), &mut mcp.input),
            Some(Run::Prompt(prompt)) => self.template(join(&path, "prompt"), &mut prompt.0),
            Some(Run::Function(_)) | None => {}
        }
    }
}

impl Step {
    /// The ids of the steps that must end first: those in `after`, and those whose output it reads.
    pub fn depends_on(&self) -> BTreeSet<String> {
        let read = self.references().into_iter().filter(|reference| reference[0] == "steps");
        read.filter_map(|reference| reference.into_iter().nth(1)).chain(self.after.iter().cloned()).collect()
    }

    /// Everything that its templates and conditions read.
    pub fn references(&self) -> BTreeSet<Reference> {
        self.clone().sites().iter().flat_map(|site| site.references().unwrap_or_default()).collect()
    }

    /// Paths start at the step.
    pub(crate) fn sites(&mut self) -> Vec<Site<'_>> {
        let mut sites = Sites::default();
        sites.run(join(&[], "run"), &mut self.run);
        sites.tree(join(&[], "input"), &mut self.input);
        sites.condition(join(&[], "when"), self.when.as_mut());
        sites.condition(join(&[], "for_each"), self.for_each.as_mut());
        sites.0
    }
}

impl Contract {
    /// Everything that its templates and conditions read, each with the keys that lead to it.
    pub fn references(&self) -> Vec<(Vec<String>, Reference)> {
        let mut found = Vec::new();
        for site in self.clone().sites() {
            found.extend(site.references().unwrap_or_default().into_iter().map(|read| (site.path.clone(), read)));
        }
        found
    }

    pub(crate) fn sites(&mut self) -> Vec<Site<'_>> {
        let mut sites = Sites::default();
        sites.run(join(&[], "run"), &mut self.run);
        for (position, step) in self.steps.iter_mut().enumerate() {
            let prefix = ["steps".to_owned(), position.to_string()];
            sites
                .0
                .extend(step.sites().into_iter().map(|site| Site { path: [&prefix[..], &site.path].concat(), ..site }));
        }
        sites.tree(join(&[], "result"), &mut self.result);
        for (side, checks) in [("input", &mut self.checks.input), ("output", &mut self.checks.output)] {
            for (position, check) in checks.iter_mut().enumerate() {
                let path = vec!["checks".into(), side.into(), position.to_string(), "assert".into()];
                sites.condition(path, Some(&mut check.assert));
            }
        }
        if let Some(reply) = &mut self.reply {
            sites.template(join(&[], "reply"), &mut reply.0);
        }
        sites.0
    }
}
