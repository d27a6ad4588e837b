//! Feedback and the operator's `not_for`. Ranking sees a copy of each taught skill with them written in, so they
//! work exactly as the author's own `examples` and `not_for` do.

use foldhash::HashMap;
use skillway_skill::Result;
use skillway_skill::contract::Example;

use super::segment::Parsed;
use super::shelf::{Shelf, Wanted};
use super::{Index, Slot};
use crate::text::loose_key;
use crate::{RouterOptions, hash};

#[derive(Hash)]
struct Teaching<'a> {
    examples: Vec<&'a str>,
    not_for: &'a [String],
}

pub(super) fn apply(index: &mut Index, options: &RouterOptions, shelf: &Shelf) -> Result<()> {
    if options.lessons.is_empty() && options.not_for.is_empty() {
        return Ok(());
    }
    let latest: HashMap<u64, usize> =
        options.lessons.iter().map(|lesson| loose_key(&lesson.request)).zip(0..).collect();
    let mut examples: HashMap<u64, Vec<&str>> = HashMap::default();
    for (number, lesson) in options.lessons.iter().enumerate() {
        if let Some(skill) = lesson.skill.as_deref().filter(|_| latest[&loose_key(&lesson.request)] == number) {
            examples.entry(hash(skill)).or_default().push(&lesson.request);
        }
    }
    let not_for: HashMap<u64, &[String]> =
        options.not_for.iter().map(|(name, texts)| (hash(name.as_str()), &texts[..])).collect();
    let teaching = |slot: Slot| {
        let row = index.row(slot);
        let examples: Vec<&str> =
            [row.id, row.name].iter().filter_map(|key| examples.get(key)).flatten().copied().collect();
        let not_for = not_for.get(&row.name).copied().unwrap_or_default();
        (!examples.is_empty() || !not_for.is_empty()).then_some((slot, Teaching { examples, not_for }))
    };
    let taught: Vec<(Slot, Teaching)> = index.ranked_slots().filter_map(teaching).collect();
    let want = |(slot, teaching): &(Slot, Teaching)| {
        let entry = index.entry(*slot);
        Wanted { key: hash(&(entry.revision(), teaching)), origin: entry.row().id }
    };
    let wanted: Vec<Wanted> = taught.iter().map(want).collect();
    let read = |at: usize| {
        let (slot, teaching) = &taught[at];
        let skill = index.entry(*slot).load().ok().map(|mut skill| {
            let example = |text: &&str| Example { text: (*text).to_owned(), spans: Vec::new() };
            skill.contract.examples.extend(teaching.examples.iter().map(example));
            skill.contract.not_for.extend_from_slice(teaching.not_for);
            skill
        });
        Parsed {
            key: wanted[at].key,
            origin: wanted[at].origin,
            skills: skill.into_iter().collect(),
            problems: Vec::new(),
        }
    };
    let stock = shelf.stock(&wanted, |_| 1, read)?;
    index.behind |= stock.behind;
    for ((original, _), place) in taught.iter().zip(index.adopt(&stock)) {
        if let Some((place, row)) = place.and_then(|place| Some((place, index.unit(place).rows().next()?))) {
            index.ranked[*original as usize] = false;
            index.ranked[index.starts[place.segment as usize] as usize + row] = true;
        }
    }
    Ok(())
}
