//! Reads the reply to a question.

use jiff::ZonedDateTime;
use skillway_skill::{Contract, Object};

use crate::assign::{Assignment, Candidate, ENOUGH};
use crate::convert::{known, split};
use crate::find::Request;
use crate::slot::{Slot, Topic, Want};
use crate::text::Tokens;
use crate::{Binding, How};

/// Reads the reply to a [`question`](crate::question) about the `asked` fields.
///
/// The result's `input` includes what was `known`, which an answer never changes; its `sources` are the answer's.
pub fn bind_answer(
    answer: &str,
    contract: &Contract,
    known: &Object,
    asked: &[String],
    now: &ZonedDateTime,
) -> Binding {
    let mut slots = Slot::all(contract);

    let needed: Vec<_> = slots.iter().filter(|slot| slot.needed).map(|slot| slot.name).collect();
    let position = |name: &String| slots.iter().position(|slot| slot.name == name && !known.contains_key(name));
    let open: Vec<_> = asked.iter().filter_map(position).collect();
    for (index, slot) in slots.iter_mut().enumerate() {
        slot.needed = open.contains(&index);
    }
    let mut request = Request::read(answer, now);
    request.prefer_this_year();
    let mut assignment = Assignment::new(&request, &slots, known.clone());
    match open[..] {
        // A message is taken whole, whatever it seems to say about other fields.
        [only] if slots[only].topic == Topic::Prose && slots[only].want == Want::Text && !slots[only].is_list => {
            take(&mut assignment, only, 0..request.text.len());
        }
        _ => read(&mut assignment, &open),
    }
    // A question that got no answer stands, so that an optional field does not slip back to its default.
    for &index in open.iter().filter(|&&index| !needed.contains(&slots[index].name)) {
        if assignment.is_open(index) {
            assignment.accept(&Candidate::new(index, 0..request.text.len(), Vec::new(), ENOUGH, How::Answer));
        }
    }
    let mut binding = assignment.finish();
    binding.missing = needed.into_iter().filter(|&name| !binding.input.contains_key(name)).map(Into::into).collect();
    binding
}

fn read(assignment: &mut Assignment, open: &[usize]) {
    let (request, slots) = (assignment.request, assignment.slots);
    let text = &request.text;
    let mut found = assignment.candidates();
    // A field that was not asked about takes a value only by its label. So does text, which is otherwise the
    // whole answer and not a name that it holds.
    found.retain(|found| {
        let slot = &slots[found.slot];
        found.how == How::Label || slot.needed && (slot.want != Want::Text || open.len() > 1)
    });
    let known_before = assignment.binding.input.len();
    assignment.settle(found);
    if text.phrase(0, "i don't know|i do not know|not sure|no idea|不知道|不清楚|我不知道").is_some() {
        return;
    }
    let whole = text.trim(text.skip(0, "it's|it is|use|就用|就是")..text.len());
    let whole = whole.start..text.phrase_before(whole.end, "please|, please|吧").unwrap_or(whole.end).max(whole.start);
    let is_untouched = assignment.binding.input.len() == known_before && assignment.binding.doubts.is_empty();
    let parts = if open.len() > 1 || !is_untouched { split(request, &whole) } else { vec![whole] };
    let parts: Vec<_> = parts.into_iter().filter(|part| assignment.is_unspent(part)).collect();
    let left: Vec<_> = open.iter().copied().filter(|&index| assignment.is_open(index)).collect();
    if parts.len() == left.len() && assignment.binding.doubts.is_empty() {
        for (index, tokens) in left.into_iter().zip(parts) {
            let is_negated = tokens.clone().any(|at| request.negated[at]) && slots[index].want != Want::Boolean;
            if !is_negated {
                take(assignment, index, tokens);
            }
        }
    }
}

fn take(assignment: &mut Assignment, index: usize, tokens: Tokens) {
    let tokens = tokens.start..assignment.request.text.phrase_before(tokens.end, "\n").unwrap_or(tokens.end);
    if !tokens.is_empty() {
        let (request, slot) = (assignment.request, &assignment.slots[index]);
        let readings = known(request, &tokens, slot);
        assignment.accept(&Candidate::new(index, tokens, readings, ENOUGH, How::Answer));
    }
}
