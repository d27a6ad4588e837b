//! `report` and `feedback --corrected`.

mod chains;
mod figures;
mod lookups;
mod unserved;

use serde_json::Value;

/// One field of every item of a list.
fn each(items: &Value, key: &str) -> Value {
    items.as_array().unwrap_or_else(|| panic!("not a list: {items}")).iter().map(|item| item[key].clone()).collect()
}
