//! A field as the binder sees it: the kind of value that it wants, and the words that point to it.

use serde_json::Value;
use skillway_skill::{Contract, Field};

use crate::find::TimeUnit;
use crate::text::{Class, Text, is_han, listed};
use crate::words::{is_common, name_words, stem, synonyms};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    Choice,
    Boolean,
    Integer,
    Number,
    Date,
    Time,
    DateTime,
    Duration,
    Expression,
    Url,
    Email,
    Ip,
    Path,
    Text,
    Object,
}

/// Which end of a range or a journey a field is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    From,
    To,
}

/// What a text field names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Id,
    Place,
    Person,
    /// A sentence or more, of which a name or a code would be only a part.
    Prose,
    Other,
}

pub struct Slot<'a> {
    pub name: &'a str,
    /// Required and without a default.
    pub needed: bool,
    pub default: Option<&'a Value>,
    pub is_list: bool,
    /// The schema of the value, or of each item of a list.
    pub schema: &'a Value,
    pub want: Want,
    pub role: Option<Role>,
    pub topic: Topic,
    pub unit: Option<TimeUnit>,
    /// The telling words of the name.
    pub words: Vec<String>,
    /// Other ways to say them, as a word list.
    pub synonyms: String,
    /// In lower case.
    pub description: String,
    /// The stems of the description's first sentence.
    pub stems: Vec<String>,
    /// Values that the schema shows as examples.
    pub samples: Vec<&'a str>,
    /// Compiled on first use.
    pub pattern: std::cell::OnceCell<Option<regex::Regex>>,
}

/// The one type that a schema allows besides null.
fn plain(schema: &Value) -> (&Value, &str) {
    let branches = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
    let schema = branches.and_then(|all| all.iter().find(|branch| branch["type"] != "null")).unwrap_or(schema);
    let listed = schema["type"].as_array().and_then(|all| all.iter().find(|name| *name != "null"));
    (schema, listed.unwrap_or(&schema["type"]).as_str().unwrap_or("string"))
}

impl<'a> Slot<'a> {
    /// The fields that a request may fill.
    pub fn all(contract: &'a Contract) -> Vec<Self> {
        let fields = contract.input_schema.iter().flat_map(|schema| schema.fields());
        fields.filter(|field| field.context_key().is_none()).map(Self::new).collect()
    }

    pub fn new(field: Field<'a>) -> Self {
        let (outer, outer_type) = plain(field.schema);
        let is_list = outer_type == "array";
        let (schema, type_name) = if is_list { plain(&outer["items"]) } else { (outer, outer_type) };
        let written = field.description().or(field.schema["title"].as_str()).unwrap_or_default();
        let description = written.to_lowercase();
        let names = name_words(field.name);
        let named = |list: &str| names.iter().any(|word| listed(list, word));
        let ends_in = |list: &str| names.last().is_some_and(|word| listed(list, word));
        let text = Text::new(&description);
        let opening = (0..text.len()).find(|&at| text.ends_clause(at) || text.word(at) == "(").unwrap_or(text.len());
        let opens_with = |list: &str| (0..opening.min(8)).any(|at| text.phrase(at, list).is_some());

        let says = |part: &str| description.contains(part);
        let has_clock = says("hh:mm") || ends_in("time") && says("24-hour");
        let want = match (type_name, schema["format"].as_str().unwrap_or_default()) {
            _ if schema["enum"].is_array() && type_name != "boolean" => Want::Choice,
            ("boolean", _) => Want::Boolean,
            ("integer", _) => Want::Integer,
            ("number", _) => Want::Number,
            ("object" | "array", _) => Want::Object,
            (_, "date") => Want::Date,
            (_, "time") => Want::Time,
            (_, "date-time") => Want::DateTime,
            (_, "duration") => Want::Duration,
            (_, "expression") => Want::Expression,
            (_, "uri" | "url" | "iri" | "uri-reference") => Want::Url,
            (_, "email" | "idn-email") => Want::Email,
            (_, "ipv4" | "ipv6") => Want::Ip,
            (_, "path") => Want::Path,
            _ if has_clock && (says("-dd hh") || says("-ddthh")) || ends_in("datetime|timestamp") => Want::DateTime,
            _ if says("yyyy") && says("dd") || ends_in("date") && !says("yyyy") => Want::Date,
            _ if has_clock => Want::Time,
            _ if ends_in("expression") && (says("math") || says("arithmetic")) => Want::Expression,
            _ if ends_in("url|uri|link|website") => Want::Url,
            _ if ends_in("email") || named("email") && ends_in("address") => Want::Email,
            _ if ends_in("ip") || named("ip") && ends_in("address") => Want::Ip,
            _ if ends_in("path|filename|filepath|file") || field.name.ends_with("路径") => Want::Path,
            _ => Want::Text,
        };
        let role = if named(
            "start|from|begin|since|origin|source|src|min|minimum|after|departure|pickup|checkin|in|old|lower",
        ) {
            Some(Role::From)
        } else if named(
            "end|to|until|destination|dest|dst|tgt|target|max|maximum|before|return|arrival|dropoff|checkout|out|upper|receiver|recipient",
        ) {
            Some(Role::To)
        } else if opens_with("minimum|lowest|earliest|最低|最小") {
            Some(Role::From)
        } else {
            opens_with("maximum|highest|最高|最大").then_some(Role::To)
        };
        const PLACES: &str =
            "city|location|loc|place|address|town|country|region|destination|origin|airport|where|area";
        let topic = if ends_in("id|ids|identifier|uuid|code|key|token|number|no|sku|version") {
            Topic::Id
        } else if named(
            "query|text|message|content|prompt|body|description|question|comment|command|note|notes|summary|answer",
        ) {
            Topic::Prose
        } else if named(PLACES) || opens_with("city|location") {
            Topic::Place
        } else if named(
            "author|artist|director|directed|receiver|recipient|person|owner|assignee|contact|actor|cast|starring",
        ) {
            Topic::Person
        } else {
            Topic::Other
        };
        let unit_at = |text: &Text, at| text.lookup(at, TimeUnit::NAMES).map(|found| found.0);
        let in_name = names.iter().filter(|word| word.ends_with('s')).find_map(|word| unit_at(&Text::new(word), 0));
        let unit = in_name.or_else(|| {
            let follows = |at| text.phrase_before(at, "in|number of|many|单位为|单位是|单位:|以|(").is_some();
            (0..text.len()).filter(|&at| follows(at) || text.word(at + 1) == "数").find_map(|at| unit_at(&text, at))
        });

        let sentence =
            (0..text.len()).find(|&at| text.ends_sentence(at) || text.phrase(at, "such as|e.g|for example").is_some());
        let stems = (0..sentence.unwrap_or(text.len()))
            .filter(|&at| text.is(at, Class::Word) && !is_common(text.word(at)))
            .map(|at| stem(text.word(at)).to_owned())
            .collect();
        let synonyms = names
            .iter()
            .map(|word| synonyms(word))
            .chain([field.name].into_iter().filter(|name| name.contains(is_han)));
        let synonyms = synonyms.filter(|list| !list.is_empty()).collect::<Vec<_>>().join("|");
        let mut words: Vec<_> =
            names.iter().filter(|word| !is_common(word) && !listed("num|n", word)).cloned().collect();
        if words.len() > 1 {
            words.retain(|word| word != "number" || topic == Topic::Id && want == Want::Text);
        }
        let mut samples = samples(written);
        samples.extend(schema["examples"].as_array().into_iter().flatten().filter_map(Value::as_str));
        let (default, name) = (field.default(), field.name);
        let needed = field.required && default.is_none();
        Self {
            name,
            needed,
            default,
            is_list,
            schema,
            want,
            role,
            topic,
            unit,
            words,
            synonyms,
            description,
            stems,
            samples,
            pattern: Default::default(),
        }
    }

    pub fn options(&self) -> &'a [Value] {
        self.schema["enum"].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn says(&self, list: &str) -> bool {
        list.split('|').any(|part| self.description.contains(part))
    }

    /// Whether the field holds what is not wanted, so that a negated value is its value.
    pub fn excludes(&self) -> bool {
        self.is_named("exclude|excluded|ignore|skip|except|without|avoid")
    }

    pub fn is_named(&self, list: &str) -> bool {
        self.words.iter().any(|word| listed(list, word))
    }

    /// Whether the value is within the schema's bounds. Patterns are compiled only when a value gets this far.
    pub fn allows(&self, value: &Value) -> bool {
        let bound = |key: &str, holds: &dyn Fn(f64) -> bool| self.schema[key].as_f64().is_none_or(holds);
        match value {
            Value::Number(number) => {
                let number = number.as_f64().unwrap_or_default();
                bound("minimum", &|limit| number >= limit)
                    && bound("maximum", &|limit| number <= limit)
                    && bound("exclusiveMinimum", &|limit| number > limit)
                    && bound("exclusiveMaximum", &|limit| number < limit)
                    && (self.want != Want::Integer || number.fract() == 0.0)
            }
            Value::String(text) => {
                bound("minLength", &|limit| text.chars().count() as f64 >= limit)
                    && bound("maxLength", &|limit| text.chars().count() as f64 <= limit)
                    && self.pattern().is_none_or(|pattern| pattern.is_match(text))
            }
            _ => true,
        }
    }

    fn pattern(&self) -> Option<&regex::Regex> {
        self.pattern.get_or_init(|| regex::Regex::new(self.schema["pattern"].as_str()?).ok()).as_ref()
    }
}

/// The quoted values after "such as" or "e.g." in a description.
fn samples(description: &str) -> Vec<&str> {
    let start = ["such as", "e.g", "E.g", "xample", "like ", "例如", "，如", "（如"]
        .iter()
        .filter_map(|lead| description.find(lead))
        .min();
    let rest = start.map_or("", |start| &description[start..]);
    let rest = ["efault", "Use '", ". If"].iter().fold(rest, |rest, stop| rest.split(stop).next().unwrap_or(rest));
    if !rest.is_ascii() && !rest.contains(['\'', '"']) {
        let rest =
            rest.split_once('如').map_or("", |found| found.1).split(['。', '）', '等']).next().unwrap_or_default();
        return rest
            .split(['：', ':', '、', '，', ',', '“', '”', '‘', '’', '或', '和'])
            .map(str::trim)
            .filter(|s| !s.is_empty())
            .collect();
    }
    rest.split(['\'', '"']).skip(1).step_by(2).filter(|sample| !sample.is_empty()).collect()
}
