//! Groups requests that ask for the same thing.

use foldhash::HashMap;
use rayon::prelude::*;
use skillway_encoder::matrix::MatrixWriter;
use skillway_encoder::vector::add_scaled;

use crate::index::vectors::Vectors;
use crate::text::terms::{self, Kind};
use crate::{RouteOptions, Router, is_foreign};

const MAX_TOKENS: usize = 64;
const TEXTS_PER_BATCH: usize = 32;
/// The part of likeness that comes from shared words, when there is an encoder.
const KEYWORD_SHARE: f32 = 0.2;
/// Two groups merge while their requests are on average this alike.
const ALIKE: f32 = 0.35;
const ALIKE_IN_KEYWORDS: f32 = 0.25;
/// From this cosine with a group's centre on, a skill is about the same thing as the group.
const COVERS: f32 = 0.7;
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
        let mut vectors = Vec::new();
        if let Some(Vectors { encoder, .. }) = library {
            let encode = |batch: &[&str]| encoder.encode(batch, MAX_TOKENS);
            vectors = requests.par_chunks(TEXTS_PER_BATCH).flat_map_iter(encode).collect();
            let mut matrix = MatrixWriter::new(encoder.dimensions());
            vectors.chunks_exact(encoder.dimensions()).for_each(|vector| matrix.push(vector));
            let keywords = std::mem::replace(&mut likeness, vec![0.0; count * count]);
            add_scaled(&mut likeness, &keywords, KEYWORD_SHARE);
            add_scaled(&mut likeness, &matrix.matrix().dot(&vectors), 1.0 - KEYWORD_SHARE);
        }
        let group = |members: Vec<usize>| {
            let typical = |one: usize| members.iter().map(|&other| likeness[one * count + other]).sum::<f32>();
            let mut ranked: Vec<(f32, usize)> = members.iter().map(|&one| (typical(one), one)).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            Group {
                is_novel: library.is_some_and(|library| self.is_novel(library, &vectors, &members, options)),
                members: ranked.into_iter().map(|(_, one)| one).collect(),
            }
        };
        let least = if library.is_some() { ALIKE } else { ALIKE_IN_KEYWORDS };
        let groups = merge(likeness.clone(), count, least).into_iter().map(group).collect();
        Clusters { groups, encoder: library.is_some() }
    }

    fn is_novel(&self, library: &Vectors, vectors: &[f32], members: &[usize], options: &RouteOptions) -> bool {
        if members.len() < 2 {
            return false;
        }
        let (index, width, count) = (self.index(), library.encoder.dimensions(), members.len() as f32);
        let mut mean = vec![0.0; width];
        members.iter().for_each(|&member| add_scaled(&mut mean, &vectors[member * width..][..width], 1.0 / count));
        // The mean of a few vectors still holds their own noise. Their cosines with each other do not.
        let cohesion = (mean.iter().map(|value| value * value).sum::<f32>() * count - 1.0) / (count - 1.0);
        let least = COVERS * cohesion.max(0.0).sqrt();
        !library.segments.iter().zip(&index.starts).any(|(segment, &start)| {
            (start..).zip(segment.skills().dot(&mean)).any(|(slot, cosine)| {
                cosine >= least && index.ranked[slot as usize] && options.allows(&index.entry(slot))
            })
        })
    }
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
