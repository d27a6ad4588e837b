//! Which database holds the state, the locks that go with it, and moving from one to the other.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_engine::{Caller, Run, Status};
use skillway_skill::{Code, Problem, Result};
use skillway_store::{Address, Store};
use tokio::sync::Mutex;

use crate::Runtime;
use crate::state::Lock;

const CONNECTIONS: u32 = 10;
const LETTING_GO: Duration = Duration::from_millis(500);

/// The config's `[store]` table.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(!try_from, deny_unknown_fields)]
pub struct StoreSettings {
    /// A PostgreSQL database that exists and whose encoding is UTF-8. Its user must be allowed to create tables.
    /// Default: SQLite in the state folder.
    #[schemars(with = "Option<String>")]
    url: Option<Address>,
    /// The environment variable that holds the URL, in place of `url`.
    url_env: Option<String>,
    /// The most connections that one process keeps open, from 2 to 1000. Default: 10.
    connections: Option<u32>,
}

/// Read by hand, since serde's messages quote the value, which may hold a password.
impl TryFrom<Value> for StoreSettings {
    type Error = String;

    fn try_from(table: Value) -> Result<Self, String> {
        let mut settings = Self::default();
        let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        for (key, value) in table.as_object().ok_or("`store` must be a table: write [store], and `url` under it")? {
            match key.as_str() {
                "url" => {
                    let url = value.as_str().ok_or("store.url must be a string")?;
                    settings.url = Some(url.parse().map_err(|problem: Problem| problem.to_string())?);
                }
                "url_env" => {
                    let name = value.as_str().filter(is_name).ok_or("store.url_env must be the name of a variable")?;
                    settings.url_env = Some(name.to_owned());
                }
                "connections" => {
                    let count = value.as_u64().filter(|count| (2..=1000).contains(count));
                    settings.connections = Some(count.ok_or("store.connections must be from 2 to 1000")? as u32);
                }
                _ => return Err(format!("unknown field `{key}`, expected `url`, `url_env` or `connections`")),
            }
        }
        match (&settings.url, &settings.url_env) {
            (Some(_), Some(_)) => Err("give store.url or store.url_env, not both".to_owned()),
            _ if settings.is_shared() && cfg!(not(feature = "postgres")) => {
                Err("this build cannot use PostgreSQL for [store]; build Skillway with `--features cluster`".to_owned())
            }
            _ => settings.address().map(|_| settings).map_err(|problem| problem.to_string()),
        }
    }
}

impl StoreSettings {
    /// The state is in PostgreSQL, where other machines may use it too.
    pub fn is_shared(&self) -> bool {
        self.url.is_some() || self.url_env.is_some()
    }

    /// `None` for SQLite.
    pub(crate) fn address(&self) -> Result<Option<Address>> {
        let Some(name) = &self.url_env else { return Ok(self.url.clone()) };
        let unset = || Problem::new(Code::InvalidConfig, format!("store.url_env names ${name}, which is not set"));
        std::env::var(name).ok().filter(|url| !url.is_empty()).ok_or_else(unset)?.parse().map(Some)
    }
}

/// What was copied from SQLite into PostgreSQL.
#[derive(Clone, Debug, Serialize)]
pub struct Moved {
    /// Without its password.
    pub to: String,
    /// Rows, by table.
    pub tables: BTreeMap<String, u64>,
}

/// When and why the store last failed to open.
pub(crate) type LastFailure = Mutex<Option<(Instant, Problem)>>;

impl Runtime {
    /// Those who have waited for another's attempt since `asked` share its failure, so that their waits do not add up.
    pub(crate) async fn open_store(&self, asked: Instant) -> Result<Store> {
        let mut last_failure = self.0.store_failure.lock().await;
        if let Some((_, problem)) = last_failure.as_ref().filter(|(at, _)| *at > asked) {
            return Err(problem.clone());
        }
        self.connect().await.inspect_err(|problem| *last_failure = Some((Instant::now(), problem.clone())))
    }

    async fn connect(&self) -> Result<Store> {
        let settings = &self.0.config.store;
        match settings.address()? {
            Some(address) => Store::connect(&address, settings.connections.unwrap_or(CONNECTIONS)).await,
            None => Store::open(&self.0.state).await,
        }
    }

    /// False when nothing was ever stored, so that a command which only reads need not create the database.
    pub(crate) fn has_store(&self) -> bool {
        self.0.config.store.is_shared() || Store::file(&self.0.state).exists()
    }

    /// Excludes every process that uses the same store. `None` when someone holds it.
    pub(crate) async fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        match self.0.config.store.is_shared() {
            true => Ok(self.store().await?.try_lock(name).await?.map(|lock| Lock::Shared { _lock: lock })),
            false => Lock::try_take(&self.0.state, name),
        }
    }

    /// Waits for its turn, however long that takes.
    pub(crate) async fn wait_for_lock(&self, name: &str, poll: Duration) -> Result<Lock> {
        loop {
            if let Some(lock) = self.try_lock(name).await? {
                return Ok(lock);
            }
            tokio::time::sleep(poll).await;
        }
    }

    /// A run shows as stopped a moment before the server hears that its driver has let go, so that much is waited out.
    pub(crate) async fn try_lock_run(&self, run: &Run) -> Result<Option<Lock>> {
        let asked = Instant::now();
        loop {
            let lock = self.try_lock(run.id()).await?;
            let may_wait = lock.is_none() && self.0.config.store.is_shared() && asked.elapsed() < LETTING_GO;
            if !may_wait || run.envelope().status == Status::Running {
                return Ok(lock);
            }
            tokio::time::sleep(LETTING_GO / 50).await;
        }
    }

    /// Copies the state folder's SQLite database into the PostgreSQL database at `to`, or else the config's.
    pub async fn move_store(&self, caller: &Caller, to: Option<&str>) -> Result<Moved> {
        if caller.own_runs_only || caller.is_model {
            return Err(Problem::new(Code::PermissionDenied, "only the operator may move the store"));
        }
        let address = to.map_or_else(|| self.0.config.store.address(), |url| url.parse().map(Some))?;
        let nowhere = "there is nowhere to move to; set `url` under [store] in the config, or give --to";
        let address = address.ok_or_else(|| Problem::new(Code::InvalidConfig, nowhere))?;
        let state = &self.0.state;
        if !Store::file(state).exists() {
            return Err(Problem::new(Code::NotFound, format!("there is no {} to move", Store::file(state).display())));
        }
        let source = Store::open(state).await?;
        // The end of a call that is under way would be recorded in the old database only.
        for id in source.unfinished_ids().await? {
            let busy = || Problem::new(Code::Conflict, format!("run {id} is still running; wait for it, or cancel it"));
            Lock::try_take(state, &id)?.ok_or_else(busy)?;
        }
        let tables = source.copy_to(&Store::connect(&address, 2).await?).await?;
        Ok(Moved { to: address.to_string(), tables })
    }
}
