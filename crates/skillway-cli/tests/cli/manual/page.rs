//! A page of the manual, taken apart.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::harness::repository;

#[derive(Default)]
pub struct Page {
    /// From the top of the repository.
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// These two have each one's line.
    pub links: Vec<(usize, String)>,
    pub inline_code: Vec<(usize, String)>,
    pub anchors: Vec<String>,
}

pub struct Block {
    /// Of the opening fence.
    pub line: usize,
    pub language: String,
    pub text: String,
    pub mark: Option<Mark>,
}

/// A comment right above a block.
#[derive(PartialEq)]
pub enum Mark {
    /// `<!-- not run: REASON -->`
    NotRun,
    /// `<!-- file: PATH -->`: the reader saves the block there.
    File(String),
}

impl Mark {
    fn parse(html: &str) -> Option<Self> {
        let (kind, rest) = html.trim().strip_prefix("<!--")?.strip_suffix("-->")?.split_once(':')?;
        match (kind.trim(), rest.trim()) {
            (_, "") => None,
            ("not run", _) => Some(Self::NotRun),
            ("file", path) => Some(Self::File(path.to_owned())),
            _ => None,
        }
    }
}

pub fn pages() -> Vec<Page> {
    let root = repository();
    let files = ["", "docs", "docs/reference"].iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let mut paths: Vec<PathBuf> = files.map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.sort();
    paths
        .iter()
        .map(|path| Page::parse(path.strip_prefix(&root).unwrap(), &fs::read_to_string(path).unwrap()))
        .collect()
}

impl Page {
    pub fn parse(path: &Path, text: &str) -> Self {
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        let (mut mark, mut words) = (None, String::new());
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
            let line = 1 + line_ends.partition_point(|&end| end < range.start);
            match event {
                Event::Html(html) => mark = Mark::parse(&html),
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language =
                        if let CodeBlockKind::Fenced(name) = kind { name.to_string() } else { String::new() };
                    page.blocks.push(Block { line, language, text: String::new(), mark: mark.take() });
                    words.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().text = std::mem::take(&mut words),
                Event::Start(Tag::Heading { .. } | Tag::Paragraph) => (mark, words) = (None, String::new()),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&words)),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push((line, dest_url.to_string()));
                }
                Event::Code(code) => {
                    words.push_str(&code);
                    page.inline_code.push((line, code.to_string()));
                }
                Event::Text(more) => words.push_str(&more),
                _ => {}
            }
        }
        page
    }

    pub fn fault(&self, line: usize, what: impl std::fmt::Display) -> String {
        format!("{}:{line}: {what}", self.path.display())
    }
}

/// As GitHub makes it from a heading.
pub fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}
