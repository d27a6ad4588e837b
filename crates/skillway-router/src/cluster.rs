//! Groups requests that ask for the same thing.

use std::iter::repeat;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use skillway_encoder::matrix::{Matrix, MatrixWriter};
use skillway_encoder::vector::add_scaled;

use crate::index::vectors::Vectors;
use crate::text::terms::{self, Kind};
use crate::{RouteOptions, Router, is_foreign};

const MAX_TOKENS: usize = 64;
const TEXTS_PER_BATCH: usize = 32;
/// The part of likeness that comes from shared words, when there is an encoder.
const KEYWORD_SHARE: f32 = 0.2;
/// Two groups merge while their requests are on average this alike.
const ALIKE: f32 = 0.33;
const ALIKE_IN_KEYWORDS: f32 = 0.25;
/// A group wins a request with a cosine of at least this, and this much above that of any skill.
const NEAR: f32 = 0.4;
const MARGIN: f32 = 0.12;
/// Favours the larger of two groups, so that pieces of one topic run together.
const PULL: f32 = 0.02;
const ROUNDS: usize = 5;
const STOP_WORD_WEIGHT: f32 = 0.4;

#[derive(Clone, Debug, Default)]
pub struct Clusters {
    pub groups: Vec<Group>,
    /// Whether meaning had a part, rather than keywords alone.
    pub encoder: bool,
}

#[derive(Clone, Debug)]
pub struct Group {
    /// Places among the requests, the most typical first.
    pub members: Vec<usize>,
    /// Its requests have more in common with each other than with any skill. Only the encoder can tell.
    pub is_novel: bool,
}

impl Router {
    /// Time and memory grow with the square of the number of requests, so give it a sample of a few thousand at most.
    /// Their vectors are not kept.
    pub fn cluster(&self, requests: &[&str], options: &RouteOptions) -> Clusters {
        let count = requests.len();
        if count == 0 {
            return Clusters::default();
        }
        let many_foreign = requests.iter().filter(|request| is_foreign(request)).count() * 10 > count;
        let library = self.vectors(self.language(many_foreign), options.wait).ok();
        let mut likeness = keyword_likeness(requests);
        let (novel, mut others) = match library {
            None => (Vec::new(), merge(likeness.clone(), count, ALIKE_IN_KEYWORDS)),
            Some(library) => {
                let (encoder, width) = (&library.encoder, library.encoder.dimensions());
                let encode = |batch: &[&str]| encoder.encode(batch, MAX_TOKENS);
                let vectors: Vec<f32> = requests.par_chunks(TEXTS_PER_BATCH).flat_map_iter(encode).collect();
                let mut matrix = MatrixWriter::new(width);
                vectors.chunks_exact(width).for_each(|vector| matrix.push(vector));
                let keywords = std::mem::replace(&mut likeness, vec![0.0; count * count]);
                add_scaled(&mut likeness, &keywords, KEYWORD_SHARE);
                add_scaled(&mut likeness, &matrix.matrix().dot(&vectors), 1.0 - KEYWORD_SHARE);

                let (groups, held) =
                    (merge(likeness.clone(), count, ALIKE), self.nearest_skills(library, &vectors, options));
                let round = |groups: Vec<Vec<usize>>, _| compete(&groups, &vectors, &matrix.matrix(), &held);
                ((0..ROUNDS).fold(groups.clone(), round), groups)
            }
        };
        let taken: HashSet<usize> = novel.iter().flatten().copied().collect();
        others.iter_mut().for_each(|members| members.retain(|member| !taken.contains(member)));
        let group = |(members, is_novel): (Vec<usize>, bool)| {
            let typical = |one: usize| members.iter().map(|&other| likeness[one * count + other]).sum::<f32>();
            let mut ranked: Vec<(f32, usize)> = members.iter().map(|&one| (typical(one), one)).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            (!ranked.is_empty()).then(|| Group { members: ranked.into_iter().map(|(_, one)| one).collect(), is_novel })
        };
        let groups = novel.into_iter().zip(repeat(true)).chain(others.into_iter().zip(repeat(false)));
        Clusters { groups: groups.filter_map(group).collect(), encoder: library.is_some() }
    }

    /// Each vector's cosine with the skill that is nearest to it.
    fn nearest_skills(&self, library: &Vectors, vectors: &[f32], options: &RouteOptions) -> Vec<f32> {
        let index = self.index();
        let nearest = |vector: &[f32]| {
            let segments = library.segments.iter().zip(&index.starts);
            let cosines = segments.flat_map(|(segment, &start)| (start..).zip(segment.skills().dot(vector)));
            cosines.fold(0.0, |best, (slot, cosine)| {
                let wins = cosine > best && index.ranked[slot as usize] && options.allows(&index.entry(slot));
                if wins { cosine } else { best }
            })
        };
        vectors.par_chunks_exact(library.encoder.dimensions()).map(nearest).collect()
    }
}

/// Treats each group as a skill that might be written, and gives the requests that each would win. `held` is how close
/// each request is to a skill that exists.
fn compete(groups: &[Vec<usize>], vectors: &[f32], matrix: &Matrix, held: &[f32]) -> Vec<Vec<usize>> {
    let width = vectors.len() / held.len();
    let mut winners: Vec<(f32, Option<usize>)> = held.iter().map(|held| (NEAR.max(held + MARGIN), None)).collect();
    for (number, members) in groups.iter().enumerate().filter(|(_, members)| members.len() > 1) {
        let mut sum = vec![0.0; width];
        members.iter().for_each(|&member| add_scaled(&mut sum, &vectors[member * width..][..width], 1.0));
        let (square, products) = (sum.iter().map(|value| value * value).sum::<f32>(), matrix.dot(&sum));
        let mut cosines: Vec<f32> = products.iter().map(|product| product / square.sqrt()).collect();
        let pull = PULL * (members.len() as f32 / 2.0).ln();
        // A member is compared with the others alone, or it would always find itself there.
        for &member in members {
            cosines[member] = (products[member] - 1.0) / (square - 2.0 * products[member] + 1.0).max(1e-6).sqrt();
        }
        for (winner, cosine) in winners.iter_mut().zip(cosines) {
            if cosine + pull > winner.0 {
                *winner = (cosine + pull, Some(number));
            }
        }
    }
    let mut won = vec![Vec::new(); groups.len()];
    for (request, (_, winner)) in winners.into_iter().enumerate() {
        winner.into_iter().for_each(|number| won[number].push(request));
    }
    won.retain(|members| members.len() > 1);
    won
}

/// The cosine of every pair's words, where rare ones count for more.
fn keyword_likeness(requests: &[&str]) -> Vec<f32> {
    let count = requests.len();
    let (mut places, mut words) = (HashMap::default(), Vec::<(f32, Vec<usize>)>::new());
    for (number, request) in requests.iter().enumerate() {
        terms::each(request, |term| {
            let weight = match term.kind {
                Kind::Pair => return,
                Kind::Stop | Kind::Character => STOP_WORD_WEIGHT,
                Kind::Word => 1.0,
            };
            let place = *places.entry(term.key).or_insert_with(|| {
                words.push((weight, Vec::new()));
                words.len() - 1
            });
            if words[place].1.last() != Some(&number) {
                words[place].1.push(number);
            }
        });
    }
    let mut squares = vec![0.0f32; count];
    for (weight, holders) in &mut words {
        // A word that few requests have is most likely a value, and must not outweigh what they share.
        *weight = (*weight * (count as f32 / holders.len().max(3) as f32).ln_1p()).powi(2);
        holders.iter().for_each(|&holder| squares[holder] += *weight);
    }
    let lengths: Vec<f32> = squares.into_iter().map(f32::sqrt).collect();
    let mut likeness = vec![0.0; count * count];
    for (weight, holders) in &words {
        for &one in holders {
            holders.iter().for_each(|&other| likeness[one * count + other] += weight / (lengths[one] * lengths[other]));
        }
    }
    likeness
}

/// Average linkage, by following a chain of nearest neighbours until two are each other's nearest.
fn merge(mut likeness: Vec<f32>, count: usize, least: f32) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = (0..count).map(|one| vec![one]).collect();
    let (mut open, mut chain): (Vec<usize>, Vec<usize>) = ((0..count).collect(), Vec::new());
    while let Some(&last) = chain.last().or(open.first()) {
        chain.pop();
        let row = &likeness[last * count..][..count];
        let nearest = open.iter().copied().filter(|&other| other != last).max_by(|&a, &b| row[a].total_cmp(&row[b]));
        match nearest.filter(|&nearest| row[nearest] >= least) {
            // Merging others only averages their likeness to this one, so it can never rise again.
            None => open.retain(|&other| other != last),
            // Ties and rounding can lead further back than one link.
            Some(nearest) if chain.contains(&nearest) => {
                chain.retain(|&link| link != nearest);
                open.retain(|&other| other != last);
                let share = groups[last].len() as f32 / (groups[last].len() + groups[nearest].len()) as f32;
                for &other in &open {
                    let mean =
                        share * likeness[last * count + other] + (1.0 - share) * likeness[nearest * count + other];
                    (likeness[nearest * count + other], likeness[other * count + nearest]) = (mean, mean);
                }
                let members = std::mem::take(&mut groups[last]);
                groups[nearest].extend(members);
            }
            Some(nearest) => chain.extend([last, nearest]),
        }
    }
    groups.retain(|group| !group.is_empty());
    groups
}
