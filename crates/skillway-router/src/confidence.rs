//! How likely it is that a ranking's leader fits, on one scale for any library and with or without a model.

use crate::index::Index;
use crate::rank::query::{Query, QueryTerm};
use crate::rank::{Ranking, Scored};
use crate::text::terms::{self, Kind};

/// The leader is judged against this many runners-up.
const RIVALS: usize = 9;
/// Among fewer skills than this, a chance fit is rarer than the rivals alone can tell.
const USUAL_FIELD: f32 = 150.0;
/// Among fewer skills than this, even an everyday word is in only one of them, and so looks telling.
const TINY_FIELD: usize = 40;
/// Below this cosine, a request's meaning does not bear out a shared word.
const RELATED: f32 = 0.35;
/// The most confidence that such a word gives: enough to suggest a skill, not to run it.
const LONE_WORD: f32 = 0.5;

/// The skill that fits a span best.
pub(crate) fn leader(ranking: &Ranking, span: usize) -> Option<usize> {
    let score = |at: &usize| ranking.skills[*at].fits[span] + ranking.skills[*at].standing;
    (0..ranking.skills.len())
        .max_by(|a, b| if span == 0 { b.cmp(a) } else { score(a).total_cmp(&score(b)).then(b.cmp(a)) })
}

/// A logistic curve over how well the leader fits, less what it may owe to chance.
pub(crate) fn confidence(index: &Index, ranking: &Ranking, query: &Query, span: usize) -> f32 {
    let Some(leader) = leader(ranking, span).map(|first| &ranking.skills[first]) else { return 0.0 };
    let (fit, objection) = (leader.fits[span], leader.objections[span]);
    if fit <= 0.0 {
        return 0.0;
    }
    // The more skills there are, the better the best one fits by chance, and its rivals rise with it.
    let others = ranking.skills.iter().filter(|other| other.slot != leader.slot);
    let mut rivals: Vec<f32> = others.map(|other| other.fits[span].max(0.0)).collect();
    rivals.sort_by(|a, b| b.total_cmp(a));
    let rivals = rivals.iter().take(RIVALS).sum::<f32>() / RIVALS as f32;
    let fewness = (USUAL_FIELD / ranking.field as f32).ln().max(0.0);

    let is_of = |term: usize, kinds: &[Kind]| kinds.contains(&query.terms[term].kind) && query.terms[term].is_in(span);
    let content = || (0..query.terms.len()).filter(|&term| is_of(term, &[Kind::Word, Kind::Character]));
    let count = content().count().max(1) as f32;
    // A request for something else brings words that none of the nearest skills has.
    let unknown = 1.0 - content().filter(|&term| ranking.known[term]).count() as f32 / count;
    // Any two Chinese texts have some single characters in common.
    let characters = leader.overlap.terms.iter().filter(|(term, _)| is_of(*term, &[Kind::Character]));
    let characters = characters.map(|(_, value)| value).sum::<f32>() / count.sqrt();

    let odds = match leader.cosines.get(span) {
        // One shared word or phrase makes a good fit, so the meaning of the whole has to agree.
        Some(cosine) => {
            // The multilingual model gives unrelated texts a higher cosine.
            let base = if ranking.multilingual { -3.3 } else { -2.9 };
            let evidence = 4.8 * fit + 5.4 * (cosine - objection) + 0.17 * fewness;
            base + evidence - 2.8 * rivals - 1.1 * leader.head_start - 0.9 * unknown - 1.5 * characters
        }
        None => {
            let evidence = 16.0 * fit - 8.0 * objection + 0.28 * fewness;
            -0.95 + evidence - 6.0 * rivals - 2.0 * leader.head_start - 1.7 * unknown - 4.8 * characters
        }
    };
    let confidence = 1.0 / (1.0 + (-odds).exp());
    let is_chance = ranking.field < TINY_FIELD && rests_on_a_lone_word(index, leader, query, span);
    if is_chance { confidence.min(LONE_WORD) } else { confidence }
}

/// Whether the skill has just one of a request's several words, not in its name, and nothing else speaks for it.
fn rests_on_a_lone_word(index: &Index, skill: &Scored, query: &Query, span: usize) -> bool {
    let is_word = |term: &&QueryTerm| term.kind == Kind::Word && term.is_in(span);
    let shared: Vec<_> = skill.overlap.terms.iter().map(|(term, _)| &query.terms[*term]).filter(is_word).collect();
    let [only] = shared[..] else { return false };
    query.terms.iter().filter(is_word).any(|term| term.key != only.key && term.text.contains(char::is_alphabetic))
        && skill.cosines.get(span).is_none_or(|cosine| cosine.max(skill.example) < RELATED)
        && !terms::content(index.entry(skill.slot).name()).contains(&only.key)
}
