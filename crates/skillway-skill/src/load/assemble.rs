//! Makes one skill from what was written about it: a manifest's entry, a sidecar and front matter.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use unicode_normalization::UnicodeNormalization;

use super::repair::Repair;
use super::{Loaded, check, front_matter, keys};
use crate::yaml::{Members, Mistake, Node, nearest};
use crate::{Contract, FileProblem, Location, Object, Severity, Skill};

/// In characters. Hosts cut or refuse longer descriptions.
pub const DESCRIPTION_LIMIT: usize = 1024;

/// The keys from one file.
pub struct Layer {
    pub path: PathBuf,
    /// Where its keys start.
    pub line: usize,
    pub members: Members,
    pub is_sidecar: bool,
    pub repairs: Vec<Repair>,
}

/// A skill as written, before its keys are interpreted.
#[derive(Default)]
pub struct Draft {
    /// Where two have the same key, the earlier counts.
    pub layers: Vec<Layer>,
    pub body: String,
    pub folder: Option<PathBuf>,
    pub common: Option<PathBuf>,
    pub manual_only: bool,
    /// What runs, when no layer is to say so.
    pub run: Option<crate::contract::Run>,
    pub problems: Vec<FileProblem>,
}

impl Draft {
    /// The skill's `id` is left for the caller to set.
    pub fn assemble(mut self, location: Location) -> Loaded {
        let mut problems = std::mem::take(&mut self.problems);
        let contract = self.contract(&mut problems);
        let (name, description) = self.identity(&mut problems);
        if problems.iter().any(|problem| problem.severity == Severity::Error) {
            // The error comes first, for callers that show only one.
            problems.sort_by_key(|problem| std::cmp::Reverse(problem.severity));
            return Loaded { skills: Vec::new(), problems };
        }
        let switched_off =
            ["disable-model-invocation", "disable_model_invocation"].map(|key| self.inline(key)?.1.flag());
        let skill = Skill {
            id: String::new(),
            name,
            description,
            location,
            front_matter: self.front_matter(),
            contract,
            manual_only: self.manual_only || switched_off.contains(&Some(true)),
            body: self.body,
            folder: self.folder,
            common: self.common,
        };
        Loaded { skills: vec![skill], problems }
    }

    fn inline_layers(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.layers.iter().filter(|layer| !layer.is_sidecar)
    }

    fn inline(&self, key: &str) -> Option<(&Layer, &Node)> {
        self.inline_layers().find_map(|layer| Some((layer, layer.members.get(key)?)))
    }

    fn identity(&self, problems: &mut Vec<FileProblem>) -> (String, String) {
        let text = |key| Some(self.inline(key)?.1.text()?.trim()).filter(|text| !text.is_empty());
        let at = |key, message: &str| {
            let (layer, line) = match self.inline(key) {
                Some((layer, node)) => (layer, node.line),
                None => self.inline_layers().next_back().map(|layer| (layer, layer.line))?,
            };
            Some(Mistake::new(line, message).in_file(&layer.path))
        };
        let name = match (text("name"), self.folder.as_deref().and_then(Path::file_name)) {
            (Some(name), _) => name.split_whitespace().collect::<Vec<_>>().join(" "),
            (None, Some(folder)) => {
                problems
                    .extend(at("name", "there is no `name`, so the folder's is used").map(FileProblem::into_warning));
                folder.to_string_lossy().into_owned()
            }
            (None, None) => {
                problems.extend(at("name", "the entry needs a `name`, as text"));
                String::new()
            }
        };
        // Scopes and overrides take a name or an id, so a name must not pass for a release's id.
        if crate::released_name(&name).is_some() {
            problems.extend(at("name", "a name cannot begin with `@released#`, as the ids of releases do"));
        } else if crate::function_name(&name).is_some() {
            problems.extend(at("name", "a name cannot begin with `@function#`, as the ids of functions do"));
        }
        let (description, warning) = match text("description") {
            Some(text) if text.len() > DESCRIPTION_LIMIT && text.chars().count() > DESCRIPTION_LIMIT => {
                (text.to_owned(), Some("the description is over 1,024 characters, which some hosts refuse"))
            }
            Some(text) => (text.to_owned(), None),
            None => match front_matter::summary(&self.body) {
                Some(summary) => (summary, Some("there is no `description`, so the first paragraph is used")),
                None => (String::new(), Some("there is no `description`")),
            },
        };
        problems.extend(warning.and_then(|message| at("description", message)).map(FileProblem::into_warning));
        // macOS stores `é` in a folder's name as two characters, which no one types in a config or a flow.
        (if name.is_ascii() { name } else { name.nfc().collect() }, description)
    }

    fn front_matter(&self) -> Object {
        let as_written = |node: &Node| node.text().map_or_else(|| node.to_json(), Into::into);
        let mut object = Object::new();
        for (key, node) in self.inline_layers().rev().flat_map(|layer| &layer.members) {
            let mut value = if matches!(key.as_str(), "name" | "description" | "version") {
                as_written(node)
            } else {
                node.to_json()
            };
            if let Some(version) = node.get("version").filter(|_| key == "metadata") {
                value["version"] = as_written(version);
            }
            object.insert(key.clone(), value);
        }
        object
    }

    fn is_executable(&self) -> bool {
        self.run.is_some()
            || self.layers.iter().any(|layer| {
                let counts =
                    |key, node: &Node| keys::makes_executable(key, node) || layer.is_sidecar && !node.is_null();
                ["run", "steps"].into_iter().any(|key| layer.members.get(key).is_some_and(|node| counts(key, node)))
            })
    }

    fn contract(&self, problems: &mut Vec<FileProblem>) -> Contract {
        let is_executable = self.is_executable();
        let mut contract = Contract { run: self.run.clone(), ..Contract::default() };
        let mut origins: IndexMap<&str, (&Layer, &Node)> = IndexMap::new();
        for layer in &self.layers {
            let is_strict = layer.is_sidecar || is_executable;
            let warning = |mistake: Mistake| mistake.in_file(&layer.path).into_warning();
            for Repair { mistake, touches_execution } in &layer.repairs {
                problems.push(if is_executable && *touches_execution {
                    let cause = mistake.message.rsplit_once("; ").map_or(mistake.message.as_str(), |(cause, _)| cause);
                    Mistake::new(mistake.line, format!("{cause}; a contract that runs is never guessed at"))
                        .in_file(&layer.path)
                } else {
                    warning(mistake.clone())
                });
            }
            for (written, node) in &layer.members {
                let key = match keys::canonical(written) {
                    Some(_) if node.is_null() => continue,
                    Some(key) if is_strict || !keys::governs_execution(key) => key,
                    None if layer.is_sidecar => written,
                    None if is_executable => {
                        problems.extend(misspelling(written, node).map(warning));
                        continue;
                    }
                    _ => continue,
                };
                let read = match origins.get(key).filter(|_| key != "triggers") {
                    Some((earlier, _)) if is_strict && std::ptr::eq(*earlier, layer) => {
                        Err(Mistake::new(node.line, format!("`{key}` is given twice, under two names")))
                    }
                    Some(_) => continue,
                    None => match node.slip(key).filter(|_| keys::canonical(key).is_some()) {
                        Some(slip) if is_strict => Err(slip),
                        slip => keys::read(&mut contract, key, node)
                            .inspect(|()| problems.extend(slip.map(|slip| warning(slip.under(written))))),
                    },
                };
                match read {
                    Ok(()) => _ = origins.entry(key).or_insert((layer, node)),
                    Err(mistake) if keys::canonical(key).is_none() => problems.push(mistake.in_file(&layer.path)),
                    Err(mistake) if is_strict => problems.push(mistake.under(written).in_file(&layer.path)),
                    Err(mistake) if is_surely_ours(written, node) => {
                        problems
                            .push(warning(Mistake::new(mistake.line, format!("`{written}` is ignored: {mistake}"))));
                    }
                    Err(_) => {}
                }
            }
        }
        // Which marks in an example are spans depends on the input's fields, and those may have come later.
        if let Some((_, node)) = origins.get("examples").filter(|_| contract.input_schema.is_some()) {
            keys::read(&mut contract, "examples", node).expect("it has been read once");
        }
        if contract.triggers.len() > 1 {
            contract.triggers = contract.triggers.drain(..).collect::<indexmap::IndexSet<_>>().into_iter().collect();
        }
        if contract.version.is_none() {
            contract.version =
                self.inline("metadata").and_then(|(_, all)| Some(all.get("version")?.text()?.to_owned()));
        }

        // A key that failed to read would make its references look wrong too.
        if !origins.is_empty() && problems.iter().all(|problem| problem.severity == Severity::Warning) {
            for finding in check::check(&mut contract) {
                let Some((layer, node)) = origins.get(finding.path[0].as_str()) else { continue };
                let mistake = Mistake::new(node.line_of(&finding.path[1..]), finding.message).under(&finding.path[0]);
                let severity = if layer.is_sidecar || is_executable { finding.severity } else { Severity::Warning };
                problems.push(FileProblem { severity, ..mistake.in_file(&layer.path) });
            }
        }
        contract
    }

    pub fn line_of(&self, path: &[impl AsRef<str>]) -> Option<(PathBuf, usize)> {
        let (first, rest) = path.split_first()?;
        let same = |written: &str| written == first.as_ref() || keys::canonical(written) == Some(first.as_ref());
        self.layers.iter().find_map(|layer| {
            let (_, node) = layer.members.iter().find(|(written, _)| same(written))?;
            // A field is at the top of a map of fields, and under `properties` in a JSON Schema.
            let fields = node.get("properties").filter(|_| first.as_ref().ends_with("_schema") && !rest.is_empty());
            Some((layer.path.clone(), fields.unwrap_or(node).line_of(rest)))
        })
    }
}

/// Other tools use most of our key names too, and a value of theirs deserves no warning.
fn is_surely_ours(key: &str, node: &Node) -> bool {
    matches!(key, "input_schema" | "not_for")
        || key == "rules" && node.items().iter().any(|rule| rule.get("regex").is_some())
}

fn misspelling(key: &str, node: &Node) -> Option<Mistake> {
    let (_, near) = nearest(key, keys::all()).filter(|&(distance, _)| distance <= (key.len() / 5).min(2))?;
    Some(Mistake::new(node.line, format!("`{key}` does nothing; did you mean `{near}`?")))
}
