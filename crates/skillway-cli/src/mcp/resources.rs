//! The Skills extension: each skill in its portable form, with its files as `skill://` resources.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::model::{
    DIRECTORY_MIME_TYPE, ListResourcesResult, ListSkillsResult, ReadResourceResult, Resource, ResourceContents,
    SKILL_MD, Skill, SkillFrontmatter, SkillResource, SkillResources,
};
use skillway::{Caller, Code, PortablePlace, PortableSkill, Problem, Result};

use super::Server;

const SCHEME: &str = "skill://";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Each skill on a page has all its files read for their digests.
const SKILLS_PER_PAGE: usize = 100;
const RESOURCES_PER_PAGE: usize = 1000;
/// The extension's limits for a list of files. A larger skill is `dynamic`, and is explored by folder.
const MOST_FILES: usize = 512;
const MOST_BYTES: u64 = 16 << 20;
const CURSOR: &str = "after:";

impl Server {
    pub(super) async fn resources(&self, caller: &Caller, cursor: Option<String>) -> Result<ListResourcesResult> {
        let (places, next_cursor) = self.page(caller, cursor, RESOURCES_PER_PAGE).await?;
        let resource = |place: PortablePlace| {
            let resource = Resource::new(uri(&place.folder, SKILL_MD), place.name);
            resource.with_description(place.description).with_mime_type(media_type(SKILL_MD))
        };
        let resources = places.into_iter().map(resource).collect();
        Ok(ListResourcesResult { next_cursor, ..ListResourcesResult::with_all_items(resources) })
    }

    pub(super) async fn skills(&self, caller: &Caller, cursor: Option<String>) -> Result<ListSkillsResult> {
        let (places, next_cursor) = self.page(caller, cursor, SKILLS_PER_PAGE).await?;
        let mut found = Vec::new();
        for place in places {
            // One that was removed or renamed a moment ago is left out, and does not hide the rest.
            let skill = self.runtime().portable_skill(caller, &place.id).await.ok();
            found.extend(skill.filter(|skill| skill.form.name == place.name).map(|skill| (place.folder, skill)));
        }
        let skills = on_disk(move || Ok(found.iter().map(|(folder, skill)| manifest(folder, skill)).collect())).await?;
        Ok(ListSkillsResult { next_cursor, ..ListSkillsResult::with_all_items(skills) })
    }

    pub(super) async fn skill(&self, caller: &Caller, address: &str) -> Result<Skill> {
        match self.locate(caller, address).await? {
            (folder, skill, path) if path == SKILL_MD => on_disk(move || Ok(manifest(&folder, &skill))).await,
            _ => Err(unknown(address)),
        }
    }

    pub(super) async fn resource(&self, caller: &Caller, address: &str) -> Result<ReadResourceResult> {
        let (_, skill, path) = self.locate(caller, address).await?;
        let kind = media_type(&path);
        let contents = match String::from_utf8(on_disk(move || skill.read(&path)).await?) {
            Ok(text) => ResourceContents::text(text, address).with_mime_type(kind),
            Err(binary) => ResourceContents::blob(BASE64_STANDARD.encode(binary.as_bytes()), address)
                .with_mime_type(if kind == "text/plain" { "application/octet-stream" } else { kind }),
        };
        Ok(ReadResourceResult::new(vec![contents]))
    }

    pub(super) async fn directory(&self, caller: &Caller, address: &str) -> Result<ListResourcesResult> {
        let (folder, skill, path) = self.locate(caller, address).await?;
        let inside = if path.is_empty() { path } else { format!("{}/", path.trim_end_matches('/')) };
        let files = on_disk(move || skill.files()).await?;
        let below = files.iter().filter_map(|file| file.strip_prefix(&inside));
        let children: BTreeMap<&str, &str> = below
            .map(|rest| rest.split_once('/').map_or((rest, media_type(rest)), |(name, _)| (name, DIRECTORY_MIME_TYPE)))
            .collect();
        if children.is_empty() {
            return Err(Problem::new(Code::NotFound, format!("there is no folder at {address}")));
        }
        let resource =
            |(name, kind)| Resource::new(uri(&folder, &format!("{inside}{name}")), name).with_mime_type(kind);
        Ok(ListResourcesResult::with_all_items(children.into_iter().map(resource).collect()))
    }

    /// A cursor names the last skill of its page, so that edits between pages skip no other skill.
    async fn page(
        &self,
        caller: &Caller,
        cursor: Option<String>,
        size: usize,
    ) -> Result<(Vec<PortablePlace>, Option<String>)> {
        let after = cursor.as_deref().map_or(Some(""), |cursor| cursor.strip_prefix(CURSOR));
        let after =
            after.ok_or_else(|| Problem::new(Code::InvalidRequest, "the cursor is not one of this server's"))?;
        let mut places = self.runtime().portable_places(caller).await?;
        places.retain(|place| place.folder.as_str() > after);
        let next = (places.len() > size).then(|| format!("{CURSOR}{}", places[size - 1].folder));
        places.truncate(size);
        Ok((places, next))
    }

    /// The skill's folder, the skill, and the path inside it.
    async fn locate(&self, caller: &Caller, address: &str) -> Result<(String, PortableSkill, String)> {
        let path = address.strip_prefix(SCHEME).and_then(|path| percent_decode_str(path).decode_utf8().ok());
        let path = path.ok_or_else(|| unknown(address))?;
        let inside = |place: PortablePlace| {
            let rest = path.strip_prefix(&place.folder)?;
            Some((place, if rest.is_empty() { rest } else { rest.strip_prefix('/')? }))
        };
        let places = self.runtime().portable_places(caller).await?;
        let (place, rest) = places.into_iter().find_map(inside).ok_or_else(|| unknown(address))?;
        Ok((place.folder, self.runtime().portable_skill(caller, &place.id).await?, rest.to_owned()))
    }
}

fn unknown(address: &str) -> Problem {
    Problem::new(Code::NotFound, format!("there is no skill at {address}"))
}

fn uri(folder: &str, path: &str) -> String {
    format!("{SCHEME}{folder}/{}", utf8_percent_encode(path, ESCAPED))
}

async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Problem::new(Code::Internal, error.to_string()))?
}

fn manifest(folder: &str, skill: &PortableSkill) -> Skill {
    let mut room = MOST_BYTES;
    let digest = |path: &String| {
        let file = SkillResource::from_bytes(uri(folder, path), &skill.read(path).ok()?);
        room = room.checked_sub(file.size)?;
        Some(file)
    };
    let files = skill.files().ok().filter(|files| files.len() <= MOST_FILES);
    let files = files.and_then(|files| files.iter().map(digest).collect());

    let mut extra = skill.form.front_matter.clone();
    let mut take =
        |key: &str| extra.shift_remove(key).and_then(|text| Some(text.as_str()?.to_owned())).unwrap_or_default();
    let mut front_matter = SkillFrontmatter::new(take("name"), take("description"));
    front_matter.extra = extra;
    Skill::new(uri(folder, SKILL_MD), front_matter, files.map_or(SkillResources::Dynamic, SkillResources::Files))
}

pub fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "md" => "text/markdown",
        "json" => "application/json",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        _ => "text/plain",
    }
}
