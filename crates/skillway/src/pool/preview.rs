//! Cuts JSON down to a size, and says where each cut is.

use serde::Serialize;
use serde_json::Value;
use skillway_skill::Object;

/// A field is not worth showing in less room than this.
const LEAST_SHARE: usize = 200;

/// Where a preview or a page was cut, so that the rest can be asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    /// A JSON Pointer into the envelope.
    pub select: String,
    /// Where the missing part starts. Without it, the whole value is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<usize>,
    /// The whole value's length, in characters, items or fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<usize>,
}

pub fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

pub fn length(value: &Value) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.chars().count()),
        Value::Array(items) => Some(items.len()),
        Value::Object(members) => Some(members.len()),
        _ => None,
    }
}

/// Its bytes as JSON, if they are at most `limit`. Stops counting there.
fn size(value: &(impl Serialize + ?Sized), limit: usize) -> Option<usize> {
    struct Room(usize);
    impl std::io::Write for Room {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(std::io::ErrorKind::StorageFull)?;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut room = Room(limit);
    serde_json::to_writer(&mut room, value).ok().map(|()| limit - room.0)
}

/// The value in about `budget` bytes. An object keeps its small fields whole, and its large ones share the rest.
pub fn shrink(value: &Value, budget: usize, pointer: &str, left_out: &mut Vec<LeftOut>) -> Value {
    if size(value, budget).is_some() {
        return value.clone();
    }
    if let Some(members) = value.as_object()
        && let Some(share) = fair_share(members, budget)
    {
        let shrunk = |(key, member): (&String, _)| (key.clone(), shrink(member, share, &child(pointer, key), left_out));
        return Value::Object(members.iter().map(shrunk).collect());
    }
    let (start, end) = slice(value, 0, budget, pointer, left_out);
    let total = length(value).filter(|&total| end < total);
    left_out.extend(total.map(|_| LeftOut { select: pointer.to_owned(), offset: Some(end), total }));
    start
}

/// The most that any one field may take, if there is useful room for them all.
fn fair_share(members: &Object, budget: usize) -> Option<usize> {
    let mut room = members.keys().try_fold(budget, |room, key| room.checked_sub(size(key, room)? + 2))?;
    let mut sizes: Vec<usize> = members.values().map(|member| size(member, room).unwrap_or(usize::MAX)).collect();
    sizes.sort_unstable();
    for (left, size) in (1..=sizes.len()).rev().zip(sizes) {
        if size > room / left {
            return Some(room / left).filter(|&share| share >= LEAST_SHARE);
        }
        room -= size;
    }
    Some(budget)
}

/// As much from `offset` on as fits, and the offset at which that ends. It always gets further: a first item that is
/// too large by itself is shrunk.
pub fn slice(
    value: &Value,
    offset: usize,
    budget: usize,
    pointer: &str,
    left_out: &mut Vec<LeftOut>,
) -> (Value, usize) {
    let mut room = budget;
    let mut fits =
        |bytes: Option<usize>| bytes.and_then(|bytes| room.checked_sub(bytes)).map(|left| room = left).is_some();
    match value {
        Value::String(text) => {
            let start: String =
                text.chars().skip(offset).take_while(|c| fits(size(c, 8).map(|bytes| bytes - 2))).collect();
            let end = offset + start.chars().count();
            (start.into(), end)
        }
        Value::Array(items) => {
            let rest = items.iter().skip(offset);
            let mut start: Vec<Value> =
                rest.take_while(|item| fits(size(item, budget).map(|bytes| bytes + 1))).cloned().collect();
            if let Some(first) = items.get(offset).filter(|_| start.is_empty()) {
                start.push(shrink(first, budget, &child(pointer, &offset.to_string()), left_out));
            }
            let end = offset + start.len();
            (start.into(), end)
        }
        Value::Object(members) => {
            let whole = members.iter().skip(offset).take_while(|field| fits(size(field, budget)));
            let mut start: Object = whole.map(|(key, member)| (key.clone(), member.clone())).collect();
            if let Some((key, first)) = members.iter().nth(offset).filter(|_| start.is_empty()) {
                start.insert(key.clone(), shrink(first, budget, &child(pointer, key), left_out));
            }
            let end = offset + start.len();
            (start.into(), end)
        }
        _ => (value.clone(), 0),
    }
}
