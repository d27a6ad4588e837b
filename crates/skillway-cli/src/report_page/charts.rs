//! Inline SVG. Sizes are attributes, since a strict content security policy forbids inline styles.

use maud::{Markup, html};
use skillway::report::Day;

use super::words::count;

/// Of a chart's own units; the style sheet stretches it to fit.
const HEIGHT: u64 = 100;
const STEP: usize = 10;

/// Anything above nothing stays visible.
fn scaled(value: u64, most: u64) -> u64 {
    (value * HEIGHT).div_ceil(most.max(1))
}

fn columns(class: &str, label: &str, count: usize, bars: Markup) -> Markup {
    html! {
        svg class=(class) role="img" aria-label=(label) viewBox={ "0 0 " (count * STEP) " " (HEIGHT) } preserveAspectRatio="none" {
            (bars)
        }
    }
}

fn column(class: &str, place: usize, height: u64) -> Markup {
    html! {
        @if height > 0 {
            rect class=(class) x=(place * STEP + 1) y=(HEIGHT - height) width=(STEP - 2) height=(height) {}
        }
    }
}

pub fn days(days: &[Day]) -> Markup {
    let most = days.iter().map(|day| day.calls).max().unwrap_or(0);
    let bars = html! {
        @for (place, day) in days.iter().enumerate() {
            g {
                title { (day.date) ": " (count(day.calls, "call")) ", " (day.failed) " failed" }
                (column("fill", place, scaled(day.calls, most)))
                (column("failed", place, scaled(day.failed, most)))
            }
        }
    };
    html! {
        figure {
            figcaption.ends {
                span { "Calls a day, up to " (most) }
                span { span.key {} "all " span.key.failed {} "failed" }
            }
            (columns("days", "Calls and failures for each day", days.len(), bars))
            div.ends { @for day in days.first().into_iter().chain(days.last()) { span { (day.date) } } }
        }
    }
}

pub fn spark(daily: &[u64]) -> Markup {
    let most = daily.iter().copied().max().unwrap_or(0);
    let bar = |(place, &calls): (usize, &u64)| {
        (calls > 0).then(|| format!("M{} {HEIGHT}v-{}h{}V{HEIGHT}z", place * STEP + 1, scaled(calls, most), STEP - 2))
    };
    let path: String = daily.iter().enumerate().filter_map(bar).collect();
    columns("spark", "Calls for each day", daily.len(), html! { path.fill d=(path) {} })
}

pub fn bar(value: u64, most: u64) -> Markup {
    html! {
        svg.length aria-hidden="true" { rect.fill width={ (scaled(value, most)) "%" } height="100%" rx="3" {} }
    }
}
