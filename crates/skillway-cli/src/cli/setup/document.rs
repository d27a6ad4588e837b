//! A JSON or TOML settings file that can be changed in one place, leaving every other byte as it was.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, TableLike};

const BOM: &str = "\u{feff}";
/// Comments are the only liberty that any host's reader takes.
const JSON: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A place is a list of keys, in which a number stands for a position in a list. A change gives `None` when something
/// of another type is in the way.
pub struct Document {
    tree: Tree,
    has_bom: bool,
    has_crlf: bool,
}

enum Tree {
    Json(CstRootNode),
    Toml(DocumentMut),
}

impl Document {
    pub fn parse(file: &Path, text: &str) -> Result<Self, String> {
        let bare = text.strip_prefix(BOM).unwrap_or(text);
        let tree = if file.extension().is_some_and(|extension| extension == "toml") {
            Tree::Toml(bare.parse().map_err(|error: toml_edit::TomlError| {
                let line = error.span().map_or(1, |span| 1 + bare[..span.start].matches('\n').count());
                format!("{} on line {line}", error.message())
            })?)
        } else {
            let root = CstRootNode::parse(bare, &JSON).map_err(|error| error.to_string())?;
            root.object_value_or_create().ok_or("it is not a JSON object")?;
            Tree::Json(root)
        };
        Ok(Self { tree, has_bom: text.starts_with(BOM), has_crlf: text.contains("\r\n") })
    }

    pub fn text(&self) -> String {
        let text = match &self.tree {
            Tree::Json(root) => root.to_string(),
            Tree::Toml(root) if self.has_crlf => root.to_string().replace("\r\n", "\n").replace('\n', "\r\n"),
            Tree::Toml(root) => root.to_string(),
        };
        if self.has_bom { format!("{BOM}{text}") } else { text }
    }

    pub fn value(&self) -> Value {
        match &self.tree {
            Tree::Json(root) => root.to_serde_value(),
            Tree::Toml(root) => toml::from_str(&root.to_string()).ok(),
        }
        .unwrap_or_default()
    }

    /// Makes `place` hold `new` in place of `old`, touching only the keys that differ.
    pub fn replace(&mut self, place: &[String], old: Option<&Value>, new: &Value) -> Option<()> {
        let below = |key: &String| [place, std::slice::from_ref(key)].concat();
        match (old, new) {
            (Some(old), new) if old == new => Some(()),
            (Some(Value::Object(old)), Value::Object(new)) => {
                old.keys().filter(|key| !new.contains_key(*key)).try_for_each(|key| self.remove(&below(key)))?;
                new.iter().try_for_each(|(key, value)| self.replace(&below(key), old.get(key), value))
            }
            _ => self.put(place, new),
        }
    }

    fn put(&mut self, place: &[String], value: &Value) -> Option<()> {
        let (key, above) = place.split_last()?;
        match &mut self.tree {
            Tree::Json(root) => match property(&json_node(root, above)?.as_object()?, key) {
                Some(property) => property.set_value(json_value(value)),
                None => append(root, above, Some(key), value)?,
            },
            Tree::Toml(root) => {
                let parent = toml_item(root, above)?;
                let item = match toml_value(value)? {
                    toml_edit::Value::InlineTable(table) if parent.is_table() => Item::Table(table.into_table()),
                    value => Item::Value(value),
                };
                *parent.as_table_like_mut()?.entry(key).or_insert(Item::None) = item;
            }
        }
        Some(())
    }

    pub fn push(&mut self, place: &[String], value: &Value) -> Option<()> {
        let (key, above) = place.split_last()?;
        match &mut self.tree {
            Tree::Json(root) => {
                if property(&json_node(root, above)?.as_object()?, key).is_none() {
                    append(root, above, Some(key), &json!([]))?;
                }
                append(root, place, None, value)?;
            }
            Tree::Toml(root) => {
                let parent = toml_item(root, above)?;
                let empty = if parent.is_table() { toml_edit::array() } else { toml_edit::Array::new().into() };
                match (parent.as_table_like_mut()?.entry(key).or_insert(empty), toml_value(value)?) {
                    (Item::ArrayOfTables(list), toml_edit::Value::InlineTable(table)) => list.push(table.into_table()),
                    (list, value) => list.as_array_mut()?.push(value),
                }
            }
        }
        Some(())
    }

    pub fn remove(&mut self, place: &[String]) -> Option<()> {
        let (key, above) = place.split_last()?;
        match &mut self.tree {
            Tree::Json(root) => {
                let parent = json_node(root, above)?;
                match parent.as_object() {
                    Some(object) => property(&object, key)?.remove(),
                    None => element(&parent, key)?.remove(),
                }
            }
            Tree::Toml(root) => {
                let removed = match toml_item(root, above)? {
                    Item::ArrayOfTables(list) => Item::Table(list.remove(key.parse().ok()?)),
                    Item::Value(toml_edit::Value::Array(list)) => Item::Value(list.remove(key.parse().ok()?)),
                    table => table.as_table_like_mut()?.remove(key)?,
                };
                keep_comments(root, &removed);
            }
        }
        Some(())
    }
}

/// Of two with one name, hosts read the last.
fn property(object: &CstObject, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(key))
}

fn element(list: &CstNode, position: &str) -> Option<CstNode> {
    list.as_array()?.elements().into_iter().nth(position.parse().ok()?)
}

/// Creates the objects that are missing on the way.
fn json_node(root: &mut CstRootNode, place: &[String]) -> Option<CstNode> {
    let Some((key, above)) = place.split_last() else { return root.value() };
    let parent = json_node(root, above)?;
    let Some(object) = parent.as_object() else { return element(&parent, key) };
    if let Some(property) = property(&object, key) {
        return property.value();
    }
    append(root, above, Some(key), &json!({}))?;
    json_node(root, place)
}

/// Adds a member to an object, or with no key an item to a list. What was written on one line stays on it.
fn append(root: &mut CstRootNode, place: &[String], key: Option<&str>, value: &Value) -> Option<()> {
    let node = json_node(root, place)?;
    let is_empty = match key {
        Some(_) => node.as_object()?.properties().is_empty(),
        None => node.as_array()?.elements().is_empty(),
    };
    // An empty one has no layout of its own, so it follows what holds it.
    let model =
        if is_empty { place.split_last().and_then(|(_, above)| json_node(root, above)) } else { Some(node.clone()) };
    if model.is_none_or(|model| model.to_string().contains(['\n', '\r'])) {
        match key {
            Some(key) => drop(node.as_object()?.append(key, json_value(value))),
            None => drop(node.as_array().inspect(|list| list.ensure_multiline())?.append(json_value(value))),
        }
        return Some(());
    }
    let text = node.to_string();
    let (members, end) = text.split_at(text[..text.len() - 1].trim_end().len());
    let (comma, key) = (if is_empty { "" } else { ", " }, key.map_or(String::new(), |key| format!("{}: ", json!(key))));
    // The parser's own `append` would give each member a line. A number is the one value that it writes as given.
    let verbatim = CstInputValue::Number(format!("{members}{comma}{key}{value}{end}"));
    match node.as_object() {
        Some(object) => object.replace_with(verbatim),
        None => node.as_array()?.replace_with(verbatim),
    }?;
    *root = CstRootNode::parse(&root.to_string(), &JSON).ok()?;
    Some(())
}

fn json_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(list) => CstInputValue::Array(list.iter().map(json_value).collect()),
        Value::Object(object) => {
            CstInputValue::Object(object.iter().map(|(key, value)| (key.clone(), json_value(value))).collect())
        }
    }
}

/// Creates the tables that are missing on the way, with no header of their own.
fn toml_item<'a>(root: &'a mut DocumentMut, place: &[String]) -> Option<&'a mut Item> {
    place.iter().try_fold(root.as_item_mut(), |item, key| {
        let mut table = toml_edit::Table::new();
        table.set_implicit(true);
        let empty = if item.is_table() { Item::Table(table) } else { toml_edit::InlineTable::new().into() };
        item.as_table_like_mut().map(|table: &mut dyn TableLike| table.entry(key).or_insert(empty))
    })
}

fn toml_value(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?,
        Value::String(text) => text.into(),
        Value::Array(list) => list.iter().map(toml_value).collect::<Option<_>>()?,
        Value::Object(object) => {
            object.iter().map(|(key, value)| Some((key.as_str(), toml_value(value)?))).collect::<Option<_>>()?
        }
    })
}

/// TOML ties a comment to the header below it, but one above a table that `setup` added is still the user's.
fn keep_comments(root: &mut DocumentMut, removed: &Item) {
    let above = removed.as_table().and_then(|table| table.decor().prefix()?.as_str()).unwrap_or_default();
    if above.contains('#') {
        let trailing = format!("{}\n{}", above.trim_end(), root.trailing().as_str().unwrap_or_default());
        root.set_trailing(trailing);
    }
}
