//! From a request to a decision: direct picks first, then the ranking and how far to trust it.

use skillway_skill::{Code, Problem, Result};

use crate::confidence::{confidence, leader};
use crate::direct::{self, Direct, Pick};
use crate::index::{Index, Slot};
use crate::models::Language;
use crate::rank::query::Query;
use crate::rank::{self, PARAPHRASE, Ranking, Scored};
use crate::text::terms::Kind;
use crate::text::{head, language, loose_key};
use crate::{Candidate, Chosen, Decision, Entry, MAX_REQUEST_BYTES, Route, RouteOptions, Router, Semantic, Wait};

/// A lead smaller than this share of the leader's score is noise.
const TIE: f32 = 0.015;
/// Between skills that describe themselves alike, so is a lead of this share.
const TWIN_TIE: f32 = 0.12;
/// The share of their words that two descriptions have in common when they are alike.
const TWIN_WORDS: f32 = 0.7;
/// A ratio of keyword scores that the encoder does not overturn. Among 3,000 real skills, the most that it did was 1.17.
const CLEAR_LEAD: f32 = 1.5;
/// Added to the score of a direct pick, which puts it above any ranked one.
const PICKED: f32 = 2.0;

pub(crate) fn check(request: &str) -> Result<&str> {
    if request.len() > MAX_REQUEST_BYTES {
        return Err(Problem::new(
            Code::TooLarge,
            format!("the request is {} bytes, and the limit is 1 MiB", request.len()),
        ));
    }
    let request =
        request.trim_matches(|character: char| character.is_whitespace() || "\u{FEFF}\u{200B}".contains(character));
    if request.is_empty() { Err(Problem::new(Code::InvalidRequest, "the request is empty")) } else { Ok(request) }
}

impl Router {
    /// Fails only for an empty request, or one over [`MAX_REQUEST_BYTES`].
    pub fn route(&self, request: &str, options: &RouteOptions) -> Result<Route> {
        let (request, index) = (check(request)?, self.index());
        let wanted = self.wanted(request, options);
        let options = &RouteOptions { filter: Some(&wanted), ..*options };
        let pick = self.pick(request, options);
        let picked: Vec<Slot> = pick.iter().flat_map(|pick| &pick.slots).map(|(slot, _)| *slot).collect();
        let query = Query::new(request);
        // Once the skill is settled, the runners-up are not worth a download.
        let settled = pick.is_some() && picked.len() <= 1;
        let (mut ranking, encoder) = self.ranking(
            &query,
            &RouteOptions { wait: if settled { Wait::Never } else { options.wait }, ..*options },
            &picked,
        );

        let (confidence, tied) = match &pick {
            Some(pick) => promote(index, &mut ranking.skills, pick),
            None if is_chatter(request, &ranking) => (0.0, false),
            None => (
                confidence(index, &ranking, &query, 0) * unwanted_discount(&ranking),
                is_tied(index, &ranking.skills, 0.0),
            ),
        };
        let confidence = rounded(confidence);
        let settings = &self.options().settings;
        let decision = match confidence as f32 {
            0.0 => Decision::None,
            level if level >= settings.match_threshold && !tied => Decision::Match,
            level if level >= settings.suggest_threshold => Decision::Suggest,
            _ => Decision::None,
        };
        let candidate = |scored: &Scored| {
            let entry = index.entry(scored.slot);
            let direct = pick.iter().flat_map(|pick| &pick.slots).find(|(slot, _)| *slot == scored.slot);
            Candidate {
                id: entry.id().to_owned(),
                name: entry.name().to_owned(),
                score: rounded(scored.score),
                why: direct.map_or_else(|| explain(index, &query, scored), |(_, why)| why.clone()),
                description: entry.description().to_owned(),
            }
        };
        let candidates =
            choose(index, &ranking, &query, options.top, settings.suggest_threshold).map(candidate).collect();
        let (chosen, rest) = pick.map_or((Chosen::Ranked, None), |pick| (pick.chosen, pick.rest));
        let encoder = if settled && encoder == Semantic::Pending { Semantic::Off } else { encoder };
        Ok(Route {
            decision,
            confidence,
            candidates,
            chosen,
            encoder,
            tied,
            request: rest.unwrap_or_else(|| request.to_owned()),
        })
    }

    /// Whether, by keywords alone, its description puts a skill well ahead of every skill of another name. This
    /// takes a small part of the time of [`Router::route`].
    pub fn stands_out(&self, skill: &Entry, options: &RouteOptions) -> bool {
        let ranking = rank::rank(self.index(), &Query::new(skill.description()), None, options, &[]);
        let is_namesake = |scored: &&Scored| self.index().entry(scored.slot).name() == skill.name();
        let best = |of_its_name: bool| ranking.skills.iter().find(|scored| is_namesake(scored) == of_its_name);
        best(true).is_some_and(|own| best(false).is_none_or(|rival| CLEAR_LEAD * rival.score <= own.score))
    }

    /// The caller's filter, less the skills that the request says not to use.
    pub(crate) fn wanted<'a>(
        &self,
        request: &str,
        options: &RouteOptions<'a>,
    ) -> impl Fn(&Entry) -> bool + Sync + use<'a> {
        let (refused, options) = (direct::refused(self.index(), request), *options);
        move |entry: &Entry| !refused.contains(&entry.row().id) && options.allows(entry)
    }

    pub(crate) fn pick(&self, request: &str, options: &RouteOptions) -> Option<Pick> {
        self.0.direct.get_or_init(|| Direct::new(self.index(), &self.options().lessons)).pick(
            self.index(),
            request,
            options,
        )
    }

    fn ranking(&self, query: &Query, options: &RouteOptions, picked: &[Slot]) -> (Ranking, Semantic) {
        let index = self.index();
        let language = self.language(language::is_foreign(&query.text));
        let vectors = self.vectors(language, options.wait);
        let mut ranking = rank::rank(index, query, vectors.ok(), options, picked);
        ranking.multilingual = language == Language::Any;
        // A named skill that has been taught is there twice.
        let is_copy =
            |slot: Slot| picked.iter().any(|&named| named != slot && index.row(named).id == index.row(slot).id);
        ranking.skills.retain(|scored| !is_copy(scored.slot));
        (ranking, vectors.err().unwrap_or(Semantic::Used))
    }
}

fn rounded(value: f32) -> f64 {
    (f64::from(value) * 1e4).round() / 1e4
}

/// Puts the picked skills first, and returns the confidence and whether they are tied.
fn promote(index: &Index, skills: &mut [Scored], pick: &Pick) -> (f32, bool) {
    for scored in skills.iter_mut().filter(|scored| pick.slots.iter().any(|(slot, _)| *slot == scored.slot)) {
        scored.score += PICKED;
    }
    skills.sort_by_key(|scored| !pick.slots.iter().any(|(slot, _)| *slot == scored.slot));
    let several = pick.slots.len() > 1;
    (f32::from(!pick.slots.is_empty()), several && (pick.chosen != Chosen::Rule || is_tied(index, skills, PICKED)))
}

/// Small talk fits nothing, unless a skill has such talk among its examples.
fn is_chatter(request: &str, ranking: &Ranking) -> bool {
    language::is_small_talk(request) && ranking.skills.first().is_none_or(|leader| leader.example < 0.6)
}

/// Falls to zero as the request nears one that feedback said no skill is for, unless an example is nearer still.
fn unwanted_discount(ranking: &Ranking) -> f32 {
    let example = ranking.skills.first().map_or(0.0, |leader| leader.example);
    if ranking.unwanted <= example { 1.0 } else { ((PARAPHRASE + 0.1 - ranking.unwanted) / 0.15).clamp(0.0, 1.0) }
}

fn is_tied(index: &Index, skills: &[Scored], bonus: f32) -> bool {
    let [first, second, ..] = skills else { return false };
    let lead = (first.score - second.score) / (first.score - bonus).max(1e-6);
    let (a, b) = (index.entry(first.slot), index.entry(second.slot));
    // The authors have said which of the two should win a near-tie.
    if a.row().specificity > b.row().specificity || (b.is_deprecated() && !a.is_deprecated()) {
        return false;
    }
    let are_twins = || {
        let words = |text: &str| crate::text::terms::content(head(text, 1000));
        let (ours, theirs) = (words(a.description()), words(b.description()));
        let shared = ours.iter().filter(|word| theirs.binary_search(word).is_ok()).count() as f32;
        shared > TWIN_WORDS * ours.len().max(theirs.len()) as f32
    };
    let are_copies = || !a.description().is_empty() && loose_key(a.description()) == loose_key(b.description());
    lead < TIE || (lead < TWIN_TIE && are_twins()) || (lead < 2.0 * TWIN_TIE && are_copies())
}

/// The best `top`, except that the leader of each part of the request is sure of a place.
fn choose<'a>(
    index: &Index,
    ranking: &'a Ranking,
    query: &Query,
    top: usize,
    threshold: f32,
) -> impl Iterator<Item = &'a Scored> + use<'a> {
    let mut parts: Vec<(f32, usize)> =
        (1..query.spans()).map(|span| (confidence(index, ranking, query, span), span)).collect();
    parts.retain(|(confidence, _)| *confidence >= threshold);
    parts.sort_by(|a, b| b.0.total_cmp(&a.0));
    let leaders: Vec<usize> =
        [0].into_iter().chain(parts.iter().filter_map(|&(_, span)| leader(ranking, span))).collect();
    let mut order: Vec<usize> = (0..ranking.skills.len()).collect();
    order.sort_by_key(|at| leaders.iter().position(|leader| leader == at).unwrap_or(usize::MAX));
    order.truncate(top);
    order.sort_unstable();
    order.into_iter().map(|at| &ranking.skills[at])
}

fn explain(index: &Index, query: &Query, scored: &Scored) -> String {
    let mut reasons = Vec::new();
    if scored.example >= PARAPHRASE {
        reasons.push("close to one of its examples".to_owned());
    }
    reasons.extend(scored.cosines.first().map(|similarity| format!("similarity {similarity:.2}")));
    let mut terms: Vec<_> =
        scored.overlap.terms.iter().filter(|(term, _)| query.terms[*term].kind == Kind::Word).collect();
    terms.sort_by(|a, b| b.1.total_cmp(&a.1));
    let words: Vec<&str> = terms.iter().take(4).map(|(term, _)| query.terms[*term].text.as_str()).collect();
    reasons.push(if words.is_empty() {
        "no keyword in common".to_owned()
    } else {
        format!("keywords: {}", words.join(", "))
    });
    reasons.extend(scored.warning.as_ref().map(|warning| format!("but not for \"{}\"", head(warning, 120))));
    reasons.extend(index.entry(scored.slot).is_deprecated().then(|| "deprecated".to_owned()));
    reasons.join("; ")
}
