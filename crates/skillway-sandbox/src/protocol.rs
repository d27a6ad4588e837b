//! What the runtime and a supervisor say to each other, as a line of JSON each: a [`Request`]; then
//! `Result<(), Error>` once the command has started; then a [`Report`]. The runtime cancels by closing its side.

use std::{collections::BTreeMap, env, io, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    Ending, Error, Job, Policy, find_program,
    programs::{TOOLS, files_of, installation_of},
};

/// Variables that name a company's own certificate authorities, without which TLS would fail behind its proxy.
const TRUST_VARIABLES: [&str; 5] =
    ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"];

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    pub timeout: Duration,
    /// With every path absolute.
    pub policy: Policy,
    /// The real paths of interpreters and the like: readable, unless they lie within `never`.
    pub tools: Vec<PathBuf>,
    /// Where to make the scratch folder.
    pub temporary: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub ending: Ending,
    pub refused_hosts: Vec<String>,
}

impl Request {
    pub fn new(job: Job, policy: &Policy) -> Result<Self, Error> {
        let cwd = std::path::absolute(&job.cwd)?;
        if !cwd.is_dir() {
            return Err(Error::Start(format!("{} is not a folder", cwd.display())));
        }
        if job.args.iter().chain(job.env.iter().flat_map(|(name, value)| [name, value])).any(|t| t.contains('\0')) {
            return Err(Error::Start("an argument or variable contains a NUL character".into()));
        }
        let by_path = job.program.contains('/');
        let program = if by_path {
            Some(cwd.join(&job.program)).filter(|path| path.is_file())
        } else {
            find_program(&job.program)
        };
        let program = program.ok_or(Error::ProgramNotFound(job.program))?;
        let mut tools = if by_path { installation_of(&program) } else { files_of(&program) };
        tools.extend(TOOLS.readable.iter().cloned());

        let mut env = base_environment();
        for name in TRUST_VARIABLES.into_iter().filter(|_| !policy.network.is_empty()) {
            if let Some(file) = env::var(name).ok().filter(|file| file.starts_with('/')) {
                tools.extend(std::fs::canonicalize(&file));
                env.insert(name.into(), file);
            }
        }
        env.extend(job.env);

        let mut policy = policy.clone();
        for path in [&mut policy.read, &mut policy.write, &mut policy.never, &mut policy.exempt].into_iter().flatten() {
            *path = std::path::absolute(&*path)?;
        }
        let temporary = std::path::absolute(env::temp_dir())?;
        Ok(Self { program, args: job.args, cwd, env, timeout: job.timeout, policy, tools, temporary })
    }
}

fn base_environment() -> BTreeMap<String, String> {
    let path = TOOLS.path.iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>().join(":");
    let locale = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };
    // The machine's git settings can hold credentials, and git stops at a file that it sees but cannot read.
    let fixed = [("PATH", path.as_str()), ("LANG", locale), ("GIT_CONFIG_NOSYSTEM", "1")];
    let mut env = BTreeMap::from(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
    env.extend(TOOLS.python_user_base.iter().map(|base| ("PYTHONUSERBASE".into(), base.display().to_string())));
    env
}

pub(crate) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
