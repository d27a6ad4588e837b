//! Finds programs, and the files that interpreters need, without running anything.
//!
//! A version manager's shim is never started: it is slow, needs the home folder, and obeys files in the working folder
//! that a skill may have written. Its folder on `PATH` is replaced by that of the version that the user chose globally.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

/// Where package managers install for the whole machine.
pub(crate) const SYSTEM_PREFIXES: [&str; 4] = ["/usr/local", "/usr", "/opt/homebrew", "/home/linuxbrew/.linuxbrew"];
const STANDARD_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
const INTERPRETERS: [&str; 3] = ["python3", "python", "node"];

pub(crate) static TOOLS: LazyLock<Tools> = LazyLock::new(|| Tools::discover(&|name| env::var(name).ok()));

/// The file that a command naming `name` would start: the first on `PATH`, seen through pyenv, nodenv, asdf and mise.
pub fn find_program(name: &str) -> Option<PathBuf> {
    find_in(&TOOLS.search, name)
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) struct Tools {
    search: Vec<PathBuf>,
    /// `PATH` inside the sandbox: the folders of `search` whose programs can start there.
    pub path: Vec<PathBuf>,
    /// The interpreters' own files, by their real paths.
    pub readable: Vec<PathBuf>,
    /// Where `pip install --user` put packages, if it has.
    pub python_user_base: Option<PathBuf>,
}

impl Tools {
    fn discover(variable: Variables) -> Self {
        let home = PathBuf::from(variable("HOME").unwrap_or_else(|| "/".into()));
        let mut search = Vec::new();
        let host_path = variable("PATH").unwrap_or_default();
        // A relative entry would let the working folder supply a program.
        for entry in env::split_paths(&host_path).chain(STANDARD_PATH.map(PathBuf::from)).filter(|e| e.is_absolute()) {
            for folder in see_through_shims(entry, &home, variable) {
                if !search.contains(&folder) {
                    search.push(folder);
                }
            }
        }
        let interpreters: Vec<_> = INTERPRETERS.iter().filter_map(|name| find_in(&search, name)).collect();
        let starts_inside = |folder: &&PathBuf| {
            *folder == Path::new("/bin")
                || SYSTEM_PREFIXES.iter().any(|prefix| **folder == Path::new(prefix).join("bin"))
                || folder.canonicalize().is_ok_and(|real| real.starts_with("/nix/store"))
                || interpreters.iter().any(|interpreter| interpreter.parent() == Some(folder))
        };
        let path = search.iter().filter(starts_inside).cloned().collect();
        let user_base = home.join(".local");
        let mut readable: Vec<_> = python_folders(&user_base).collect();
        let python_user_base = (!readable.is_empty()).then_some(user_base);

        // Debian keeps a part of its Python's library in, say, /etc/python3.11.
        let system_python = fs::read_link("/usr/bin/python3").ok().filter(|name| name.is_relative());
        readable.extend(system_python.map(|name| Path::new("/etc").join(name).join("sitecustomize.py")));
        let mut readable: Vec<_> = readable.iter().filter_map(|path| path.canonicalize().ok()).collect();
        readable.extend(interpreters.iter().flat_map(|interpreter| files_of(interpreter)));
        readable.sort();
        readable.dedup();
        Self { search, path, readable, python_user_base }
    }
}

fn find_in(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    if name.contains('/') {
        return Some(PathBuf::from(name)).filter(|path| path.is_absolute() && is_executable(path));
    }
    folders.iter().map(|folder| folder.join(name)).find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 == 0 {
            return false;
        }
        metadata.is_file()
    })
}

fn see_through_shims(folder: PathBuf, home: &Path, variable: Variables) -> Vec<PathBuf> {
    let Some(root) = folder.parent().filter(|_| folder.ends_with("shims")) else { return vec![folder] };
    let read = |path: PathBuf| fs::read_to_string(path).unwrap_or_default();
    let mut folders = Vec::new();
    let mut choose = |installed: PathBuf, versions: &str| {
        let versions = versions.lines().flat_map(|line| line.split('#').next()).flat_map(|l| l.split([' ', '\t', ':']));
        folders.extend(versions.filter_map(|version| newest(&installed, version)).map(|prefix| prefix.join("bin")));
    };
    // pyenv and its relatives: ~/.pyenv obeys PYENV_VERSION, then ~/.pyenv/version.
    let manager = root.file_name().unwrap_or_default().to_string_lossy().trim_start_matches('.').to_uppercase();
    let chosen = variable(&format!("{manager}_VERSION")).filter(|version| !version.is_empty());
    choose(root.join("versions"), &chosen.unwrap_or_else(|| read(root.join("version"))));
    // asdf and mise.
    let (tool_versions, mise) = (read(home.join(".tool-versions")), read(home.join(".config/mise/config.toml")));
    for tool in ["python", "nodejs", "node"] {
        let listed = tool_versions.lines().chain(mise.lines()).find_map(|line| {
            line.trim().strip_prefix(tool).filter(|rest| rest.starts_with([' ', '\t', '='])).map(str::to_owned)
        });
        let versions = variable(&format!("ASDF_{}_VERSION", tool.to_uppercase())).or(listed).unwrap_or_default();
        choose(root.join("installs").join(tool), &versions.replace(['=', '"', '\'', '[', ']', ','], " "));
    }
    folders
}

/// The installed version that `wanted` means: `3.12` is the highest `3.12.N`.
fn newest(installed: &Path, wanted: &str) -> Option<PathBuf> {
    if wanted.is_empty() {
        return None;
    }
    let exact = installed.join(wanted);
    if exact.is_dir() {
        return Some(exact);
    }
    let numbered = fs::read_dir(installed).ok()?.flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let rest = name.strip_prefix(wanted)?.strip_prefix('.')?;
        Some((rest.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u32>>>()?, entry.path()))
    });
    numbered.max().map(|(_, path)| path)
}

/// What a program on the user's `PATH` needs to read: itself, its virtual environment and its installation.
pub(crate) fn files_of(program: &Path) -> Vec<PathBuf> {
    let mut files = installation_of(program);
    files.extend(program.canonicalize());
    if let Some(environment) = program.ancestors().nth(2)
        && let Ok(settings) = fs::read_to_string(environment.join("pyvenv.cfg"))
    {
        // Not the whole folder: `python -m venv .` puts an environment among a project's other files.
        let real = environment.canonicalize();
        files.extend(real.iter().flat_map(|real| parts_of(real, &["pyvenv.cfg", "bin", "lib", "lib64"])));
        let base = settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "home");
        files.extend(base.into_iter().flat_map(|(_, bin)| installation_of(&Path::new(bin.trim()).join("python3"))));
    }
    files
}

/// The code of the Python or Node installation that `program` leads to. A skill can aim a link anywhere, so this holds
/// nothing unless the target really is part of one.
pub(crate) fn installation_of(program: &Path) -> Vec<PathBuf> {
    let Ok(real) = program.canonicalize() else { return Vec::new() };
    let Some(prefix) = real.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent) else {
        return Vec::new();
    };
    if SYSTEM_PREFIXES.iter().any(|system| prefix == Path::new(system)) {
        return Vec::new();
    }
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    let is_python = name.starts_with("python") && python_folders(prefix).any(|folder| folder.join("os.py").is_file());
    let is_node = name == "node" && prefix.join("include/node").is_dir();
    let parts = ["bin", "lib", "lib64", "ssl/cacert.pem", "ssl/cert.pem", "ssl/openssl.cnf", "share/zoneinfo"];
    if is_python || is_node { parts_of(prefix, &parts) } else { Vec::new() }
}

/// The real paths of those `parts` that exist and do not lead out of `prefix`, which a skill may have built.
fn parts_of(prefix: &Path, parts: &[&str]) -> Vec<PathBuf> {
    let real = parts.iter().filter_map(|part| prefix.join(part).canonicalize().ok());
    real.filter(|path| parts.iter().any(|part| path.starts_with(prefix.join(part)))).collect()
}

fn python_folders(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("python")).map(|entry| entry.path())
}

#[cfg(all(test, unix))]
mod tests;
