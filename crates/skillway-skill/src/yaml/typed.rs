//! Reads Rust types from the tree. The type says what a value means, so `1.10` can be text and `yes` a switch.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, IntoDeserializer, Visitor};
use serde_json::Value;

use super::{Kind, Members, Mistake, Node};

/// Structs that may be written as the value of their first field alone, as in `retry: 2`.
pub const SHORT_FORMS: &[&str] = &["Check", "FailureMode", "Retry"];

/// The known word that is fewest edits from `word`, and how many.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<(usize, &'a str)> {
    let word = word.chars().take(64).collect::<String>().to_lowercase();
    let distance = |known: &str| strsim::osa_distance(&word, &known.to_lowercase());
    known.into_iter().map(|known| (distance(known), known)).min_by_key(|&(distance, _)| distance)
}

/// A message such as "unknown key `timout`; did you mean `timeout`?".
pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let (known, hint): (Vec<&str>, _) = (known.into_iter().collect(), crate::typing_hint(word));
    match nearest(word, known.iter().copied()) {
        _ if !hint.is_empty() => format!("unknown {what} `{word}`{hint}"),
        None => format!("unknown {what} `{word}`; there are none here"),
        Some((distance, near)) if distance <= 2 => format!("unknown {what} `{word}`; did you mean `{near}`?"),
        Some(_) if known.len() <= 10 => format!("unknown {what} `{word}`; expected `{}`", known.join("`, `")),
        Some((_, near)) => format!("unknown {what} `{word}`; the nearest is `{near}`"),
    }
}

impl std::fmt::Display for Mistake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Mistake {}

impl de::Error for Mistake {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::new(0, message.to_string())
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::new(0, unknown("value", variant, expected.iter().copied()))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(0, format!("`{field}` is missing"))
    }
}

impl Node {
    fn located<T>(&self, result: Result<T, Mistake>) -> Result<T, Mistake> {
        result.map_err(|mistake| mistake.or_at(self.line))
    }

    fn only_keys(&self, known: &[&str]) -> Result<(), Mistake> {
        match self.members().into_iter().flatten().find(|(key, _)| !known.contains(&key.as_str())) {
            Some((key, member)) => Err(Mistake::new(member.line, unknown("key", key, known.iter().copied()))),
            None => Ok(()),
        }
    }

    fn visit_number<'de, V: Visitor<'de>>(&self, what: &str, visitor: V) -> Result<V::Value, Mistake> {
        let number = self.text().map(str::trim).and_then(|text| super::number(text.strip_suffix(".0").unwrap_or(text)));
        number.and_then(|number| number.deserialize_any(visitor).ok()).ok_or_else(|| self.expected(what))
    }
}

fn access<'a>(members: &'a Members) -> MapDeserializer<'a, impl Iterator<Item = (&'a str, &'a Node)>, Mistake> {
    MapDeserializer::new(members.iter().map(|(key, member)| (key.as_str(), member)))
}

impl<'de> IntoDeserializer<'de, Mistake> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! numbers {
    ($($what:literal: $($method:ident)*;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
            self.visit_number($what, visitor)
        }
    )*)*};
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match &self.kind {
            Kind::List(_) => self.deserialize_seq(visitor),
            Kind::Map(_) => self.deserialize_map(visitor),
            _ => self.located(Value::deserialize_any(self.to_json(), visitor).map_err(de::Error::custom)),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_bool(self.flag().ok_or_else(|| self.expected("true or false"))?)
    }

    numbers! {
        "a whole number": deserialize_i32 deserialize_i64;
        "a whole number from 0 up": deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64;
        "a number": deserialize_f32 deserialize_f64;
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.located(visitor.visit_str(self.text().ok_or_else(|| self.expected("text"))?))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        if self.is_null() { visitor.visit_none() } else { self.located(visitor.visit_some(self)) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Mistake> {
        self.located(visitor.visit_newtype_struct(self))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.located(visitor.visit_seq(SeqDeserializer::new(self.listed()?.iter())))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.located(match self.members() {
            Some(members) => visitor.visit_map(access(members)),
            None if self.is_null() => visitor.visit_map(MapDeserializer::new(std::iter::empty::<(&str, &Node)>())),
            None => Err(self.expected("a map of keys and values")),
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        if self.text().is_some() && SHORT_FORMS.contains(&name) {
            return self.located(visitor.visit_map(MapDeserializer::new(std::iter::once((fields[0], self)))));
        }
        if self.members().is_none() && !self.is_null() {
            return Err(self.expected(&format!("a map with `{}`", fields.join("`, `"))));
        }
        self.only_keys(fields)?;
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        // `Run::Function` is read from the journal alone, so a file neither gets it nor is offered it.
        let variants = variants.strip_suffix(&["function"]).unwrap_or(variants);
        self.only_keys(variants)?;
        self.located(match (self.members(), self.text()) {
            (Some(members), _) if members.len() == 1 => visitor.visit_enum(MapAccessDeserializer::new(access(members))),
            (_, Some(text)) if variants.contains(&text) => visitor.visit_enum(text.into_deserializer()),
            _ => Err(self.expected(&format!("exactly one of `{}`", variants.join("`, `")))),
        })
    }

    serde::forward_to_deserialize_any! {
        i8 i16 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}
