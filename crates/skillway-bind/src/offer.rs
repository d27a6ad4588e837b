//! Answers that point at something offered, or decline, instead of stating a value.

use jiff::ZonedDateTime;
use serde_json::Value;
use skillway_skill::{Contract, Object};

use crate::find::Request;
use crate::slot::{Slot, Want};
use crate::text::{Text, Tokens};
use crate::{Binding, Doubts, Evidence, How, Reason, bind_answer};

const LEADS: &str = "i mean|i meant|i want|i'd like|i'll take|let's|go with|use|take|pick|choose|it's|it is|just|please|\
    yes|ok|,|the|in|option|number|no.|#|我要|我选|请|就|用|使用|选择|选|要|是";
const TAILS: &str = "please|thanks|one|option|skill|date|reading|,|.|!|那个|这个|技能|吧|的|。";
const POSITIONS: [&str; 5] = [
    "first|1st|former|第一个|第1个|第一种|第一|前者|前一个",
    "second|2nd|第二个|第2个|第二种|第二",
    "third|3rd|第三个|第3个|第三种|第三",
    "fourth|4th|第四个|第4个|第四种|第四",
    "fifth|5th|第五个|第5个|第五种|第五",
];
const LAST: &str = "last|latter|最后一个|最后|后者|后一个";
const MONTHS: [&str; 12] = [
    "january|jan|1月|一月",
    "february|feb|2月|二月",
    "march|mar|3月|三月",
    "april|apr|4月|四月",
    "may|5月|五月",
    "june|jun|6月|六月",
    "july|jul|7月|七月",
    "august|aug|8月|八月",
    "september|sep|9月|九月",
    "october|oct|10月|十月",
    "november|nov|11月|十一月",
    "december|dec|12月|十二月",
];
const DECLINES: &str = "skip it|skip that|skip|never mind|nevermind|leave it out|leave it blank|leave it empty|leave it|\
    forget it|default|no preference|it doesn't matter|doesn't matter|does not matter|i don't care|don't care|not needed|\
    whatever|跳过|算了|随便|无所谓|默认值|默认|不用填|不填|留空";
/// These are values for a flag.
const REFUSALS: &str = "no thanks|no need|none|no|any|不用了|不用|不需要|不要|没有";

/// Whether the answer is one of these phrases, apart from words of courtesy.
fn says(text: &Text, list: &str) -> bool {
    let starts = std::iter::successors(Some(0), |&at| text.phrase(at, LEADS));
    let reaches_end = |end| std::iter::successors(Some(end), |&at| text.phrase(at, TAILS)).any(|at| at == text.len());
    starts.take(8).any(|at| list.split('|').filter_map(|phrase| text.phrase(at, phrase.trim())).any(reaches_end))
}

fn position(text: &Text, count: usize, by_digit: bool) -> Option<usize> {
    let is_said = |at: &usize| {
        POSITIONS.get(*at).is_some_and(|words| says(text, words)) || by_digit && says(text, &(at + 1).to_string())
    };
    (0..count).find(is_said).or_else(|| count.checked_sub(1).filter(|_| says(text, LAST)))
}

fn only<T>(mut found: impl Iterator<Item = T>) -> Option<T> {
    found.next().filter(|_| found.next().is_none())
}

/// Which of the names an answer chooses: "the first", "2", "use merge-b", "not merge-a, merge-b".
pub fn choose(answer: &str, names: &[&str], now: &ZonedDateTime) -> Option<usize> {
    let request = Request::read(answer, now);
    let text = &request.text;
    let is_inner = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let (lowered, mut found) = (answer.to_ascii_lowercase(), Vec::<(usize, Tokens)>::new());
    for (index, name) in names.iter().map(|name| name.to_ascii_lowercase()).enumerate() {
        for spelling in [name.replace(['-', '_'], " "), name] {
            let places = lowered.match_indices(&spelling).map(|(at, _)| at..at + spelling.len());
            let whole = places
                .filter(|at| !lowered[..at.start].ends_with(is_inner) && !lowered[at.end..].starts_with(is_inner));
            found.extend(whole.filter(|at| !at.is_empty()).map(|bytes| (index, text.covering(&bytes))));
        }
    }
    let is_inside_another =
        |own: &Tokens| found.iter().any(|(_, other)| other != own && other.start <= own.start && own.end <= other.end);
    let is_meant = |own: &Tokens| request.negated.get(own.start) == Some(&false) && !is_inside_another(own);
    let named = (0..names.len()).filter(|&index| found.iter().any(|(at, own)| *at == index && is_meant(own)));
    only(named).or_else(|| position(text, names.len(), true))
}

/// The readings that a question about these doubts shows, by field.
pub fn offered(contract: &Contract, doubts: &Doubts) -> Object {
    let is_secret =
        |name: &str| contract.input_schema.iter().any(|all| all.field(name).is_some_and(|f| f.is_sensitive()));
    let shown = doubts.iter().filter(|(name, doubt)| {
        matches!(doubt.reason, Reason::SeveralReadings | Reason::SeveralValues) && !is_secret(name)
    });
    shown.map(|(name, doubt)| (name.clone(), doubt.readings.clone().into())).collect()
}

enum Pointed {
    At(Value),
    Away,
}

/// As [`bind_answer`], but the answer may also pick one of the `offered` readings or decline an optional field.
pub fn bind_reply(
    answer: &str,
    contract: &Contract,
    known: &Object,
    (asked, offered): (&[String], &Object),
    now: &ZonedDateTime,
) -> Binding {
    let slots = Slot::all(contract);
    let read = |name: &String, words: &str| {
        let slot = slots.iter().find(|slot| slot.name == name)?;
        pointed(&Text::new(words), slot, offered.get(name).and_then(Value::as_array).map(Vec::as_slice), now)
    };
    let parts: Vec<&str> = answer.split([',', '，', ';', '；']).map(str::trim).collect();
    let (settled, rest): (Vec<_>, Vec<&str>) = if asked.len() > 1 && parts.len() == asked.len() {
        let pairs = || asked.iter().zip(parts.iter().copied());
        let settled = pairs().filter_map(|(name, words)| Some((name, words, read(name, words)?)));
        (settled.collect(), pairs().filter(|(name, words)| read(name, words).is_none()).map(|pair| pair.1).collect())
    } else {
        (
            only(asked.iter().filter_map(|name| Some((name, answer, read(name, answer)?)))).into_iter().collect(),
            Vec::new(),
        )
    };
    if settled.is_empty() {
        return bind_answer(answer, contract, known, asked, now);
    }
    let open: Vec<String> = asked.iter().filter(|name| settled.iter().all(|done| done.0 != *name)).cloned().collect();
    let (mut known, mut sources) = (known.clone(), Vec::new());
    for (name, words, pointed) in settled {
        if let Pointed::At(value) = pointed {
            known.insert(name.clone(), value);
            sources.push((name.clone(), Evidence { words: words.to_owned(), how: How::Answer }));
        }
    }
    let mut binding = if rest.is_empty() {
        Binding { input: known, missing: open, ..Binding::default() }
    } else {
        bind_answer(&rest.join(", "), contract, &known, &open, now)
    };
    binding.sources.extend(sources);
    binding
}

fn pointed(text: &Text, slot: &Slot, readings: Option<&[Value]>, now: &ZonedDateTime) -> Option<Pointed> {
    let is_named = |option: &Value| option.as_str().is_some_and(|name| says(text, &name.to_lowercase()));
    if slot.options().iter().any(is_named) {
        return None;
    }
    if !slot.needed && (says(text, DECLINES) || slot.want != Want::Boolean && says(text, REFUSALS)) {
        return Some(Pointed::Away);
    }
    let values = readings.unwrap_or(slot.options());
    let is_numeric = matches!(slot.want, Want::Integer | Want::Number | Want::Time | Want::DateTime)
        || values.iter().any(|value| value.as_str().is_none_or(|text| text.parse::<f64>().is_ok()));
    let by_position = position(text, values.len(), !is_numeric).map(|at| &values[at]);
    let value = by_position.or_else(|| only(values.iter().filter(|value| tells_apart(text, value, now))))?;
    Some(Pointed::At(if slot.is_list && !value.is_array() { vec![value.clone()].into() } else { value.clone() }))
        .filter(|_| !slot.is_list || readings.is_none())
}

/// Whether the answer gives this reading's year, month or half of the day.
fn tells_apart(text: &Text, reading: &Value, now: &ZonedDateTime) -> bool {
    let written = reading.as_str().unwrap_or_default();
    let date = written.get(..10).and_then(|day| day.parse::<jiff::civil::Date>().ok());
    let by_date = date.is_some_and(|date| {
        let relative = match date.year() - now.year() {
            -1 => "|last year|去年",
            0 => "|this year|今年",
            1 => "|next year|明年",
            _ => "",
        };
        let year = date.year();
        says(text, &format!("{year}|{year}年{relative}")) || says(text, MONTHS[date.month() as usize - 1])
    });
    let clock = written.rsplit(['T', ' ']).next().and_then(|clock| clock.split_once(':'));
    let hour = clock.and_then(|(hour, _)| hour.parse::<u8>().ok());
    let half = |hour| {
        if hour < 12 { "am|morning|上午|早上|早晨" } else { "pm|afternoon|evening|at night|下午|晚上" }
    };
    by_date || hour.is_some_and(|hour| says(text, half(hour)))
}
