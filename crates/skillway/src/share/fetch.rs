//! From what a person typed after `install` to a folder of skills.

use std::path::{Path, PathBuf};

use reqwest::Method;
use serde::{Deserialize, Serialize};
use skillway_skill::{Code, Problem, Result};
use tempfile::TempDir;

use super::package::{MOST_BYTES, too_large};
use super::{Server, archive, git, invalid, scratch};

/// Where skills are installed from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Origin {
    /// A folder or an archive on this machine.
    Path {
        /// Where it is.
        path: PathBuf,
    },
    /// An archive to download.
    Archive {
        /// Where it is.
        url: String,
    },
    /// A git repository.
    Git {
        /// As `git` takes it.
        url: String,
        /// A branch, a tag or a commit, in place of the default branch.
        revision: Option<String>,
        /// The one folder of the repository to look in.
        path: Option<PathBuf>,
    },
    /// A site with a well-known index of skills, such as a Skillway server.
    Server {
        /// Its base address.
        url: String,
        /// The key in `$SKILLWAY_KEY` is sent. Only a person can say so, never a lock file, which may be a stranger's.
        #[serde(skip)]
        keyed: bool,
    },
}

pub(super) struct Fetched {
    _scratch: TempDir,
    /// No link may lead out of this.
    pub root: PathBuf,
    /// Skills under this are on offer.
    pub folder: PathBuf,
    pub commit: Option<String>,
    pub dropped_links: Vec<PathBuf>,
}

impl Origin {
    /// A folder, an archive or its URL, a git URL with an optional `#REF`, a `/tree/REF/PATH` page, `owner/repo` on
    /// GitHub, or a site with the well-known index.
    pub async fn parse(source: &str) -> Result<Self> {
        if let Ok(path) = Path::new(source).canonicalize() {
            return Ok(Self::Path { path });
        }
        let (url, revision) =
            source.split_once('#').map_or((source, None), |(url, revision)| (url, Some(revision.to_owned())));
        let is_web = url.starts_with("http://") || url.starts_with("https://");
        let is_word = |word: &str| {
            !word.is_empty()
                && !word.starts_with('.')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if is_web && reqwest::Url::parse(url).is_ok_and(|url| !url.username().is_empty()) {
            return Err(invalid(
                "a URL with a password or token would end up in the lock file; use git's credential helper",
            ));
        }
        if is_web && archive::is_archive(url.split('?').next().unwrap_or(url)) {
            return Ok(Self::Archive { url: url.to_owned() });
        }
        if let Some((repository, page)) = url.split_once("/-/tree/").or(url.split_once("/tree/")).filter(|_| is_web) {
            let (revision, path) =
                page.split_once('/').map_or((page, None), |(revision, path)| (revision, Some(path.into())));
            return Ok(Self::Git { url: repository.to_owned(), revision: Some(revision.to_owned()), path });
        }
        if is_web && revision.is_none() && !url.ends_with(".git") && Server::new(url, None)?.offers(None).await.is_ok()
        {
            return Ok(Self::Server { url: url.to_owned(), keyed: false });
        }
        let url = match url.split_once('/') {
            _ if url.contains(':') => url.to_owned(),
            _ if revision.is_some() && Path::new(url).is_dir() => {
                std::path::absolute(url).unwrap_or_default().display().to_string()
            }
            Some((owner, name)) if is_word(owner) && is_word(name) && !Path::new(owner).exists() => {
                format!("https://github.com/{url}")
            }
            _ => {
                return Err(Problem::new(
                    Code::NotFound,
                    format!("there is no folder or archive at `{source}`, and it is no URL"),
                ));
            }
        };
        Ok(Self::Git { url, revision, path: None })
    }

    /// `commit` holds a repository at that commit. `wanted` spares a server's other skills from being downloaded.
    pub(super) async fn fetch(&self, commit: Option<&str>, wanted: &[String]) -> Result<Fetched> {
        let scratch = scratch()?;
        let root = scratch.path().canonicalize().map_err(|error| Problem::io("open", scratch.path(), error))?;
        // A skill with no `name` is called after its folder, so that must not be a random one.
        let root = make(root.join(self.stem()))?;
        let mut fetched =
            Fetched { _scratch: scratch, folder: root.clone(), root, commit: None, dropped_links: Vec::new() };
        let bytes = match self {
            Self::Path { path } if path.is_dir() => {
                return Ok(Fetched { root: path.clone(), folder: path.clone(), ..fetched });
            }
            Self::Path { path } => match path.metadata().map_err(|error| Problem::io("open", path, error))? {
                metadata if !metadata.is_file() => return Err(Problem::io("read", path, "it is a pipe or a device")),
                metadata if metadata.len() > MOST_BYTES => return Err(too_large().context(path.display())),
                _ => std::fs::read(path).map_err(|error| Problem::io("read", path, error))?,
            },
            Self::Archive { url } => {
                let server = Server::new(url, None)?;
                server.bytes(server.to(Method::GET, server.url().clone())).await?
            }
            Self::Git { url, revision, path } => {
                let (commit, bytes) = git::export(url, commit.or(revision.as_deref()).unwrap_or("HEAD"), None).await?;
                fetched.commit = Some(commit);
                fetched.folder.extend(path);
                bytes
            }
            Self::Server { url, keyed } => {
                download(
                    &Server::new(url, std::env::var("SKILLWAY_KEY").ok().filter(|_| *keyed))?,
                    wanted,
                    &mut fetched,
                )
                .await?;
                return Ok(fetched);
            }
        };
        fetched.dropped_links = archive::unpack(&bytes, &fetched.root)?;
        Ok(fetched)
    }

    fn stem(&self) -> String {
        let last = self.to_string().trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default().to_owned();
        super::install::folder_name(last.split('.').next().unwrap_or_default()).unwrap_or_else(|_| "skill".to_owned())
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Path { path } => write!(f, "{}", path.display()),
            Self::Archive { url } | Self::Git { url, .. } | Self::Server { url, .. } => f.write_str(url),
        }
    }
}

fn make(folder: PathBuf) -> Result<PathBuf> {
    std::fs::create_dir(&folder).map_err(|error| Problem::io("make", &folder, error))?;
    Ok(folder)
}

async fn download(server: &Server, wanted: &[String], fetched: &mut Fetched) -> Result<()> {
    let mut offers = if wanted.is_empty() { server.offers(None).await? } else { Vec::new() };
    for name in wanted {
        offers.extend(server.offers(Some(name)).await?);
    }
    for offer in offers {
        let folder = make(fetched.root.join(super::install::folder_name(&offer.name)?))?;
        let bytes = server.download(&offer).await?;
        if offer.kind == "skill-md" {
            std::fs::write(folder.join("SKILL.md"), bytes).map_err(|error| Problem::io("write", &folder, error))?;
        } else {
            fetched.dropped_links.extend(archive::unpack(&bytes, &folder)?);
        }
    }
    Ok(())
}
