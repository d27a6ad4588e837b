//! Checks a value that someone else read out of a request.

use jiff::ZonedDateTime;
use serde_json::Value;
use skillway_skill::Field;

use crate::convert::{NO, typed};
use crate::find::{Kind, Request, Span};
use crate::mention::mentions;
use crate::slot::{Slot, Want};
use crate::text::{Class, Tokens};

/// Whether these words of a request mean this value for a field with this schema.
///
/// Words with several readings, such as `03/04/2027`, support none of them, and negated words support nothing but a
/// flag that is off. The caller checks that the words are in the request and that the value meets the schema.
pub fn supports(quote: &str, value: &Value, field_schema: &Value, now: &ZonedDateTime) -> bool {
    holds(&Request::read(quote, now), value, "", field_schema)
}

fn holds(quote: &Request, value: &Value, name: &str, schema: &Value) -> bool {
    let slot = Slot::new(Field { name, schema, required: true });
    match value {
        Value::Array(items) => !items.is_empty() && items.iter().all(|item| holds(quote, item, name, slot.schema)),
        Value::Object(fields) => {
            let properties = &slot.schema["properties"];
            !fields.is_empty() && fields.iter().all(|(name, value)| holds(quote, value, name, &properties[name]))
        }
        Value::Null => false,
        // Which words mean a flag is the reader's judgement; whether they affirm or deny it is checked.
        &Value::Bool(flag) => {
            let denies = |at| quote.negated[at] || quote.text.phrase(at, NO).is_some();
            quote.text.len() > 0 && flag != (0..quote.text.len()).any(denies)
        }
        Value::Number(_) if !matches!(slot.want, Want::Integer | Want::Number) => is_written(quote, value),
        Value::String(_) if matches!(slot.want, Want::Text | Want::Path) => {
            // A date may be wanted by a field whose schema does not say so.
            is_written(quote, value) || is_read(quote, value, &Slot { want: Want::Date, ..slot })
        }
        _ => {
            is_read(quote, value, &slot)
                || slot.schema["format"].is_null() && value.is_string() && is_written(quote, value)
        }
    }
}

/// The value stands in the words as it is, apart from case, and not as part of a longer word or number.
fn is_written(quote: &Request, value: &Value) -> bool {
    let text = &quote.text;
    let Some(written) = value.as_str() else {
        return mentions(quote, 0..text.len(), std::slice::from_ref(value))
            .iter()
            .any(|found| !quote.negated[found.0.start]);
    };
    let own = crate::text::Text::new(written);
    let stands_at = |at: usize| {
        (0..own.len()).all(|offset| {
            own.word(offset) == text.word(at + offset) && (offset == 0 || own.glued(offset) == text.glued(at + offset))
        })
    };
    let is_whole = |at: usize| {
        (at == 0 || text.is_edge(at) && text.is_edge(at - 1) || !text.glued(at)) && text.is_edge(at + own.len())
    };
    own.len() > 0 && (0..text.len()).any(|at| !quote.negated[at] && stands_at(at) && is_whole(at))
}

fn is_read(quote: &Request, value: &Value, slot: &Slot) -> bool {
    typed(quote, &(0..quote.text.len()), slot).iter().any(|readings| match (&readings[..], value) {
        ([Value::Number(a)], Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        ([Value::String(a)], Value::String(b)) if slot.want == Want::Expression => {
            a.replace(' ', "") == b.replace(' ', "")
        }
        (readings, _) => readings == std::slice::from_ref(value),
    })
}

/// The request's own spelling of `quote`, if it stands there and means this value in its place.
///
/// A quote can leave out the "not" before it, the "or" after it or half of a date, so its surroundings are read too.
pub(crate) fn cited<'a>(request: &Request<'a>, quote: &str, value: &Value, field: Field) -> Option<&'a str> {
    const OR: &str = "or|, or|或|或者|还是";
    let (text, own) = (&request.text, crate::text::Text::new(quote));
    let slot = Slot::new(field);
    let is_match = |at: &usize| (0..own.len()).all(|offset| own.word(offset) == text.word(at + offset));
    let supports_here = |tokens: &Tokens| {
        let is_cut = |edge: usize| {
            let is_whole =
                |kind: &Kind| !matches!(kind, Kind::Quoted | Kind::Json(_) | Kind::Name | Kind::Address | Kind::Words);
            let splits = |span: &Span| span.tokens.start < edge && edge < span.tokens.end && is_whole(&span.kind);
            // "3" may be taken from "3 days" or "3-5", but not from a date or a code.
            let is_plain_number = request.exactly(tokens).any(|span| matches!(span.kind, Kind::Number(_)));
            let frees = |span: &Span| {
                is_plain_number && matches!(span.kind, Kind::Expression(_) | Kind::Duration(..) | Kind::Period)
            };
            request.spans.iter().any(|span| splits(span) && !frees(span))
                || edge > 0 && text.glued(edge) && text.is(edge - 1, Class::Word) && text.is(edge, Class::Word)
        };
        let has_rival =
            !slot.is_list && (text.phrase(tokens.end, OR).is_some() || text.phrase_before(tokens.start, OR).is_some());
        let mut alone = Request::read(text.raw(tokens), request.now);
        for (negated, in_context) in alone.negated.iter_mut().zip(&request.negated[tokens.clone()]) {
            *negated |= *in_context;
        }
        let offers_several =
            !slot.is_list && slot.want != Want::Text && tokens.clone().any(|at| text.phrase(at, OR).is_some());
        let is_ruled_out = !value.is_boolean() && !slot.excludes() && request.negated[tokens.start];
        !is_cut(tokens.start)
            && !is_cut(tokens.end)
            && !has_rival
            && !offers_several
            && !is_ruled_out
            && holds(&alone, value, field.name, field.schema)
    };
    let places = (0..(text.len() + 1).saturating_sub(own.len())).filter(|_| own.len() > 0).filter(is_match);
    places.take(20).map(|at| at..at + own.len()).find(supports_here).map(|tokens| text.raw(&tokens))
}
