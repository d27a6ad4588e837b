//! The changes that `setup` makes inside one settings file, and how each is taken back.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::Document;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A key's value. One that the user has since changed is theirs, and stays.
    Setting,
    /// An item of a list.
    Item,
    /// The MCP server's entry. The user's own keys in it stay for as long as the entry does.
    Server,
    /// The handler that runs `skillway hook`, in whichever of the event's groups it is.
    Hook,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub kind: Kind,
    pub place: Vec<String>,
    pub value: Value,
    /// What it replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Value>,
}

/// The edits that a file holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    pub edits: Vec<Edit>,
    /// The objects and lists that were made for them.
    created: BTreeSet<Vec<String>>,
}

impl Edit {
    pub fn new(kind: Kind, place: &[&str], value: Value) -> Self {
        Self { kind, place: place.iter().map(|&key| key.to_owned()).collect(), value, previous: None }
    }

    /// Equal for an edit and the one that a later `setup` makes in its place.
    fn identity(&self) -> (Vec<String>, Option<Value>) {
        (self.place.clone(), (self.kind == Kind::Item).then(|| self.value.clone()))
    }

    fn below(&self, keys: &[&str]) -> Vec<String> {
        self.place.iter().cloned().chain(keys.iter().map(|&key| key.to_owned())).collect()
    }

    fn blocked(&self) -> String {
        format!("`{}` cannot be changed, because a value of another type is in the way", self.place.join("."))
    }

    /// The place of the handler that runs the hook, be it ours or one that the user wrote.
    fn find_hook(&self, settings: &Value) -> Option<Vec<String>> {
        let groups = at(settings, &self.place)?.as_array()?;
        groups.iter().enumerate().find_map(|(number, group)| {
            let is_hook = |handler: &Value| handler["command"] == self.value["command"] || runs_hook(handler);
            let handler = group["hooks"].as_array()?.iter().position(is_hook)?;
            Some(self.below(&[&number.to_string(), "hooks", &handler.to_string()]))
        })
    }
}

fn runs_hook(handler: &Value) -> bool {
    let words = handler["command"].as_str().and_then(shlex::split).unwrap_or_default();
    // A command line that also does something else is the user's own work.
    words.first().is_some_and(|program| Path::new(program).ends_with("skillway"))
        && words.iter().any(|word| word == "hook")
        && !words.iter().any(|word| ["&&", "|", ";"].contains(&word.as_str()) || word.ends_with(';'))
}

fn at<'a>(settings: &'a Value, place: &[String]) -> Option<&'a Value> {
    place.iter().try_fold(settings, |value, key| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)))
}

/// Each list's items by position, so that a thousand edits do not each search a thousand items.
fn positions<'a>(settings: &'a Value, edits: &'a [Edit]) -> HashMap<(&'a [String], &'a Value), usize> {
    let lists: HashSet<&[String]> =
        edits.iter().filter(|edit| edit.kind == Kind::Item).map(|edit| edit.place.as_slice()).collect();
    let items = |place: &'a [String]| {
        let list = at(settings, place).and_then(Value::as_array).into_iter().flatten();
        list.enumerate().map(move |(position, item)| ((place, item), position))
    };
    lists.into_iter().flat_map(items).collect()
}

/// Our keys over those that the user added, such as the variables that their skills need.
fn merged_server(present: Option<&Value>, ours: &Value, earlier: Option<&Value>) -> Value {
    let Some(Value::Object(mut server)) = present.filter(|server| server.get("command").is_some()).cloned() else {
        return ours.clone();
    };
    let variables = |server: Option<&Value>| server.and_then(|server| server["env"].as_object().cloned());
    let (mut environment, stale) = (variables(present).unwrap_or_default(), variables(earlier).unwrap_or_default());
    environment.retain(|name, _| !stale.contains_key(name));
    environment.extend(variables(Some(ours)).unwrap_or_default());
    server.extend(ours.as_object().cloned().unwrap_or_default());
    if server.contains_key("env") {
        server["env"] = Value::Object(environment);
    }
    Value::Object(server)
}

impl Applied {
    /// Brings a document that holds these edits to hold `wanted` instead.
    pub fn update(&self, document: &mut Document, wanted: &[Edit]) -> Result<Self, String> {
        let identities: HashSet<_> = wanted.iter().map(Edit::identity).collect();
        let (kept, dropped): (Vec<Edit>, Vec<Edit>) =
            self.edits.iter().cloned().partition(|edit| identities.contains(&edit.identity()));
        revert(document, &dropped)?;
        self.prune(document);

        let kept: HashMap<_, _> = kept.iter().map(|edit| (edit.identity(), edit)).collect();
        let settings = document.value();
        let items = positions(&settings, wanted);
        let mut applied = Self { edits: Vec::new(), created: self.created.clone() };
        for edit in wanted {
            let earlier = kept.get(&edit.identity()).copied();
            let (place, value) = match edit.kind {
                Kind::Setting => (Some(edit.place.clone()), edit.value.clone()),
                Kind::Server => {
                    let earlier = earlier.map(|earlier| &earlier.value);
                    (Some(edit.place.clone()), merged_server(at(&settings, &edit.place), &edit.value, earlier))
                }
                Kind::Item => {
                    let position = items.get(&(&edit.place, &edit.value));
                    (position.map(|position| edit.below(&[&position.to_string()])), edit.value.clone())
                }
                Kind::Hook => match edit.find_hook(&settings).or_else(|| earlier?.find_hook(&settings)) {
                    Some(handler) => (Some([handler, vec!["command".into()]].concat()), edit.value["command"].clone()),
                    None => (None, json!({"hooks": [edit.value]})),
                },
            };
            let present = place.as_ref().and_then(|place| at(&settings, place));
            match &place {
                Some(place) => document.replace(place, present, &value),
                None => document.push(&edit.place, &value),
            }
            .ok_or_else(|| edit.blocked())?;
            if earlier.is_some() || present != Some(&value) {
                let previous = earlier.map_or(present.cloned(), |earlier| earlier.previous.clone());
                applied.edits.push(Edit { previous, ..edit.clone() });
            }
            let containers = edit.place.len() - usize::from(place.is_some());
            let above = (1..=containers).map(|depth| &edit.place[..depth]);
            applied.created.extend(above.filter(|place| at(&settings, place).is_none()).map(<[String]>::to_vec));
        }
        Ok(applied)
    }

    /// Removes what was made for the edits and is empty again, innermost first.
    fn prune(&self, document: &mut Document) {
        for place in self.created.iter().rev() {
            let is_empty = |value: &Value| *value == json!({}) || *value == json!([]);
            if at(&document.value(), place).is_some_and(is_empty) {
                document.remove(place);
            }
        }
    }
}

fn revert(document: &mut Document, edits: &[Edit]) -> Result<(), String> {
    let settings = document.value();
    let items = positions(&settings, edits);
    let mut removals = Vec::new();
    for edit in edits {
        let place = match edit.kind {
            Kind::Setting => Some(edit.place.clone()).filter(|place| at(&settings, place) == Some(&edit.value)),
            Kind::Server => Some(edit.place.clone()).filter(|place| at(&settings, place).is_some()),
            Kind::Item => {
                removals.extend(items.get(&(&edit.place, &edit.value)).map(|position| (*position, edit)));
                None
            }
            Kind::Hook => edit.find_hook(&settings).map(|mut handler| {
                let siblings = at(&settings, &handler[..handler.len() - 1]).and_then(Value::as_array);
                if edit.previous.is_some() {
                    handler.push("command".into());
                } else if siblings.is_some_and(|siblings| siblings.len() == 1) {
                    handler.truncate(handler.len() - 2);
                }
                handler
            }),
        };
        let Some(place) = place else { continue };
        match &edit.previous {
            Some(previous) => document.replace(&place, at(&settings, &place), previous),
            None => document.remove(&place),
        }
        .ok_or_else(|| edit.blocked())?;
    }
    // From the end, so that the positions still to come stay true.
    removals.sort_by_key(|(position, _)| std::cmp::Reverse(*position));
    removals.into_iter().try_for_each(|(position, edit)| {
        document.remove(&edit.below(&[&position.to_string()])).ok_or_else(|| edit.blocked())
    })
}
