//! Reads one revision of a git repository without checking it out, so that no hook or filter runs.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use skillway_skill::{Code, Problem, Result};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::package::{MOST_BYTES, too_large};
use super::{invalid, scratch};

const PATIENCE: Duration = Duration::from_secs(300);
/// Outranks the repository's own attributes, which could name a filter, or hide or rewrite files.
const PLAIN_BYTES: &str = "* -filter -text -ident -export-subst -export-ignore -working-tree-encoding\n";

/// The commit that `revision` names, and its files (or those under `path`) as a tar archive.
pub(crate) async fn export(url: &str, revision: &str, path: Option<&Path>) -> Result<(String, Vec<u8>)> {
    let bare = scratch()?;
    let folder = bare.path();
    git(folder, &["init", "--quiet", "--bare", "--template="]).await?;
    let attributes = folder.join("info/attributes");
    let written = std::fs::create_dir_all(folder.join("info")).and_then(|()| std::fs::write(&attributes, PLAIN_BYTES));
    written.map_err(|error| Problem::io("write", &attributes, error))?;
    git(
        folder,
        &["--git-dir=.", "fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, revision],
    )
    .await?;
    let commit = text(git(folder, &["--git-dir=.", "rev-parse", "FETCH_HEAD^{commit}"]).await?);
    let path = path.map_or(".".into(), Path::to_string_lossy);
    let archive =
        git(folder, &["--git-dir=.", "--literal-pathspecs", "archive", "--format=tar", &commit, "--", &path]).await?;
    Ok((commit, archive))
}

pub(crate) fn text(output: Vec<u8>) -> String {
    String::from_utf8_lossy(&output).trim().to_owned()
}

pub(crate) async fn git(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let mut command = tokio::process::Command::new("git");
    command.args(["-c", "core.hooksPath=/dev/null", "-c", "protocol.ext.allow=never", "-c", "tar.umask=022"]);
    command.args(arguments).current_dir(folder).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").kill_on_drop(true);
    let mut child = (command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn())
        .map_err(|error| Problem::new(Code::MissingDependency, format!("git did not start: {error}")))?;
    let run = async {
        let (output, complaint) = tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
        let status = child.wait().await.map_err(|error| invalid(format!("git: {error}")))?;
        if status.success() { Ok(output) } else { Err(invalid(format!("git failed: {}", text(complaint)))) }
    };
    tokio::time::timeout(PATIENCE, run).await.map_err(|_| Problem::new(Code::Timeout, "git took over five minutes"))?
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MOST_BYTES + 1).read_to_end(&mut bytes).await.map_err(|error| invalid(format!("git: {error}")))?;
    }
    if bytes.len() as u64 > MOST_BYTES { Err(too_large().context("the repository")) } else { Ok(bytes) }
}
