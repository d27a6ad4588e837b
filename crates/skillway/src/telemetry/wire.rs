//! OTLP's messages, in its two encodings. Each field carries its protobuf number and its JSON name.

use jiff::Timestamp;
use prost::encoding as proto;
use serde_json::{Value, json};

pub(super) struct Message(pub Vec<(u32, &'static str, Field)>);

pub(super) enum Field {
    Text(String),
    Id(Vec<u8>),
    Time(Timestamp),
    Enum(i32),
    Integer(i64),
    Double(f64),
    Flag(bool),
    One(Message),
    Many(Vec<Message>),
}

fn nanoseconds(time: Timestamp) -> u64 {
    time.as_nanosecond().try_into().unwrap_or_default()
}

impl Message {
    /// An `ExportTraceServiceRequest`.
    pub fn export(resource: Vec<(String, Value)>, spans: Vec<Self>) -> Self {
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let scope = Self(vec![(1, "name", Field::Text("skillway".into())), (2, "version", Field::Text(version))]);
        let scoped = Self(vec![(1, "scope", Field::One(scope)), (2, "spans", Field::Many(spans))]);
        let resource = Self(vec![(1, "attributes", Self::attributes(resource))]);
        let all = Self(vec![(1, "resource", Field::One(resource)), (2, "scopeSpans", Field::Many(vec![scoped]))]);
        Self(vec![(1, "resourceSpans", Field::Many(vec![all]))])
    }

    /// Leaves out those that are `null`.
    pub fn attributes(pairs: impl IntoIterator<Item = (String, Value)>) -> Field {
        let pair = |(key, value)| Self(vec![(1, "key", Field::Text(key)), (2, "value", Field::One(Self::any(value)))]);
        Field::Many(pairs.into_iter().filter(|(_, value)| !value.is_null()).map(pair).collect())
    }

    fn any(value: Value) -> Self {
        Self(vec![match value {
            Value::String(text) => (1, "stringValue", Field::Text(text)),
            Value::Bool(flag) => (2, "boolValue", Field::Flag(flag)),
            Value::Number(number) => match number.as_i64() {
                Some(integer) => (3, "intValue", Field::Integer(integer)),
                None => (4, "doubleValue", Field::Double(number.as_f64().unwrap_or_default())),
            },
            Value::Array(items) => {
                let values = Field::Many(items.into_iter().map(Self::any).collect());
                (5, "arrayValue", Field::One(Self(vec![(1, "values", values)])))
            }
            other => (1, "stringValue", Field::Text(other.to_string())),
        }])
    }

    pub fn protobuf(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (number, _, field) in &self.0 {
            let (number, out) = (*number, &mut bytes);
            match field {
                Field::Text(text) => proto::string::encode(number, text, out),
                Field::Id(id) => proto::bytes::encode(number, id, out),
                Field::Time(time) => proto::fixed64::encode(number, &nanoseconds(*time), out),
                Field::Enum(value) => proto::int32::encode(number, value, out),
                Field::Integer(value) => proto::int64::encode(number, value, out),
                Field::Double(value) => proto::double::encode(number, value, out),
                Field::Flag(value) => proto::bool::encode(number, value, out),
                Field::One(inner) => proto::bytes::encode(number, &inner.protobuf(), out),
                Field::Many(all) => all.iter().for_each(|inner| proto::bytes::encode(number, &inner.protobuf(), out)),
            }
        }
        bytes
    }

    pub fn json(&self) -> Value {
        let value = |field: &Field| match field {
            Field::Text(text) => json!(text),
            Field::Id(id) => json!(hex::encode(id)),
            Field::Time(time) => json!(nanoseconds(*time).to_string()),
            Field::Enum(value) => json!(value),
            Field::Integer(value) => json!(value.to_string()),
            Field::Double(value) => json!(value),
            Field::Flag(value) => json!(value),
            Field::One(inner) => inner.json(),
            Field::Many(all) => all.iter().map(Self::json).collect(),
        };
        self.0.iter().map(|(_, name, field)| (*name, value(field))).collect()
    }
}
