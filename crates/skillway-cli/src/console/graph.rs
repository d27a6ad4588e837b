//! Steps as a graph that reads from left to right.

use std::collections::HashMap;

use maud::{Markup, html};
use unicode_width::UnicodeWidthChar;

use super::parts::count;

const MOST_NODES: usize = 60;
const WIDTH: usize = 204;
const HEIGHT: usize = 52;
const COLUMN: usize = WIDTH + 52;
const ROW: usize = HEIGHT + 20;
const MARGIN: usize = 8;

pub struct Node {
    pub id: String,
    pub label: String,
    pub note: String,
    pub tone: &'static str,
    /// The ids of those that it waits for.
    pub after: Vec<String>,
}

/// SVG text does not wrap or clip by itself.
fn fit(text: &str, columns: usize) -> String {
    let mut used = 0;
    let fits = |letter: &char| {
        used += letter.width().unwrap_or(0);
        used <= columns
    };
    let shown: String = text.chars().take_while(fits).collect();
    if shown.len() < text.len() { shown + "…" } else { shown }
}

/// The top left corner of each node, in a column after all those that it waits for.
fn corners(nodes: usize, edges: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let mut columns = vec![0; nodes];
    for &(from, to) in (0..nodes).flat_map(|_| edges) {
        columns[to] = columns[to].max(columns[from] + 1);
    }
    let mut rows: HashMap<usize, usize> = HashMap::new();
    let corner = |column: usize| {
        let row = rows.entry(column).and_modify(|row| *row += 1).or_default();
        (MARGIN + column * COLUMN, MARGIN + *row * ROW)
    };
    columns.into_iter().map(corner).collect()
}

/// An edge that skips columns runs in the gap under its first row, and so behind no node.
fn edge(from: (usize, usize), to: (usize, usize)) -> String {
    let bend = |x: usize, y: usize, to_y: usize| {
        let (middle, end) = (x + (COLUMN - WIDTH) / 2, x + COLUMN - WIDTH);
        format!("C{middle} {y} {middle} {to_y} {end} {to_y}")
    };
    let (x, y, to_y, gap) = (from.0 + WIDTH, from.1 + HEIGHT / 2, to.1 + HEIGHT / 2, from.1 + (HEIGHT + ROW) / 2);
    let last = to.0.saturating_sub(COLUMN - WIDTH);
    let way = if last > x { format!("{}H{last}{}", bend(x, y, gap), bend(last, gap, to_y)) } else { bend(x, y, to_y) };
    format!("M{x} {y}{way}m-6 -4l6 4l-6 4")
}

pub fn draw(all: &[Node]) -> Markup {
    let nodes = &all[..all.len().min(MOST_NODES)];
    let place = |id: &String| nodes.iter().position(|node| node.id == *id);
    let edges: Vec<(usize, usize)> = (nodes.iter().enumerate())
        .flat_map(|(to, node)| node.after.iter().filter_map(place).map(move |from| (from, to)))
        .collect();
    let corners = corners(nodes.len(), &edges);
    let (right, bottom) = corners.iter().fold((0, 0), |(right, bottom), &(x, y)| (x.max(right), y.max(bottom)));
    html! {
        div.graph tabindex="0" role="group" aria-label="The steps and what each waits for" {
            svg width=(right + WIDTH + MARGIN) height=(bottom + ROW) {
                @for &(from, to) in &edges { path.edge d=(edge(corners[from], corners[to])) {} }
                @for (node, &(x, y)) in nodes.iter().zip(&corners) {
                    g.node.(node.tone) {
                        title {
                            (node.label) ": " (node.note)
                            @if !node.after.is_empty() { ", after " (node.after.join(", ")) }
                        }
                        rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="8" {}
                        circle cx=(x + 16) cy=(y + 18) r="4" {}
                        text x=(x + 27) y=(y + 22) { (fit(&node.label, 19)) }
                        text.note x=(x + 12) y=(y + 40) { (fit(&node.note, 27)) }
                    }
                }
            }
        }
        @if all.len() > nodes.len() { p.muted { "And " (count(all.len() - nodes.len(), "more step")) "." } }
    }
}
