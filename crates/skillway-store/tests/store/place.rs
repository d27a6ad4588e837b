//! An empty database for one test, and things to put in it.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use skillway_engine::{CallUsage, Caller, Entry, Event, Origin, Routing, Service, Status, Usage};
use skillway_skill::Result;
use skillway_store::{Append, Durability, RunSummary, Store, Total};

pub enum Place {
    Sqlite(tempfile::TempDir),
    #[cfg(feature = "postgres")]
    Postgres(Database),
}

#[cfg(feature = "postgres")]
pub struct Database {
    pub url: url::Url,
    server: String,
}

impl Place {
    pub fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    #[cfg(feature = "postgres")]
    pub async fn postgres() -> Option<Self> {
        Database::create().await.map(Self::Postgres)
    }

    pub async fn open(&self) -> Store {
        match self {
            Self::Sqlite(folder) => Store::open(folder.path()).await.unwrap(),
            #[cfg(feature = "postgres")]
            Self::Postgres(database) => database.open().await,
        }
    }

    /// Three stores that open at the same time, as those of three processes would.
    pub async fn nodes(&self) -> Vec<Store> {
        join_all([self.open(), self.open(), self.open()]).await
    }
}

#[cfg(feature = "postgres")]
impl Database {
    /// Its collation puts `a` before `B`, unlike SQLite's.
    pub async fn create() -> Option<Self> {
        let Ok(server) = std::env::var("SKILLWAY_TEST_POSTGRES") else {
            assert!(std::env::var_os("CI").is_none(), "CI must set SKILLWAY_TEST_POSTGRES");
            let _ = std::io::Write::write_all(&mut std::io::stderr(), b"skipped: SKILLWAY_TEST_POSTGRES is not set\n");
            return None;
        };
        let (name, mut url) = (format!("test_{}", uuid::Uuid::new_v4().simple()), url::Url::parse(&server).unwrap());
        url.set_path(&name);
        let create = format!("CREATE DATABASE {name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'");
        execute(&server, create).await;
        Some(Self { url, server })
    }

    pub async fn open(&self) -> Store {
        Store::connect(&self.url.as_str().parse().unwrap(), 4).await.unwrap()
    }
}

#[cfg(feature = "postgres")]
pub async fn execute(url: &str, sql: String) {
    use sqlx::Connection;
    let mut connection = sqlx::PgConnection::connect(url).await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
}

#[cfg(feature = "postgres")]
impl Drop for Database {
    fn drop(&mut self) {
        let remove = execute(&self.server, format!("DROP DATABASE {} WITH (FORCE)", &self.url.path()[1..]));
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::scope(|scope| drop(scope.spawn(|| runtime().block_on(remove))));
    }
}

/// Calls `each` that many times at once, on the nodes in turn.
pub async fn at_once<T>(nodes: &[Store], times: usize, each: impl AsyncFn(&Store, usize) -> Result<T>) -> Vec<T> {
    let calls = (0..times).map(|number| each(&nodes[number % nodes.len()], number));
    join_all(calls).await.into_iter().map(Result::unwrap).collect()
}

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// Too long for an index, even compressed, and with what PostgreSQL's text cannot hold.
pub fn awkward() -> String {
    (0..400).map(|number| skillway_engine::fingerprint(json!(number))).collect::<String>() + "\0\u{ffff}0"
}

pub fn total(subject: &str, sum: i64) -> Total {
    Total { subject: subject.into(), measure: "calls".into(), label: String::new(), count: 1, sum }
}

/// A run of one call, to be changed and then written.
pub struct Sample {
    pub summary: RunSummary,
    pub entries: Vec<Entry>,
    pub usage: Usage,
    pub totals: Vec<Total>,
}

impl Sample {
    pub fn new(second: i64, skill: &str, caller: &str) -> Self {
        let request = format!("request {second}");
        let origin = Origin {
            node: None,
            caller: Caller::named(caller),
            request: Some(request.clone()),
            yes: false,
            sources: Vec::new(),
            workspace: None,
            timeout: skillway_skill::Duration::from_secs(60),
        };
        let events = [Event::Requested(origin), Event::Routed { request, route: json!({}) }];
        let call = CallUsage {
            skill: skill.into(),
            version: None,
            direct: true,
            succeeded: Some(true),
            error_code: None,
            bad_input: false,
            troubled: false,
            duration: Some(Duration::from_millis(20)),
            expected: None,
            cost: 0.5,
            tokens: 7,
        };
        let routing = Routing { seq: 1, service: Service::Served, skill: Some(skill.into()), tie: None };
        Self {
            summary: RunSummary {
                trace_id: format!("{:012x}{second:020x}", at(second).as_millisecond()),
                skill: Some(skill.into()),
                version: None,
                status: Status::Success,
                error_code: None,
                caller: caller.into(),
                wrote: false,
                ended: true,
                started_at: at(second),
                updated_at: at(second),
            },
            entries: events.map(|event| Entry { at: at(second), event }).into(),
            usage: Usage { began: at(second), session: "session".into(), calls: vec![call], routings: vec![routing] },
            totals: vec![total(skill, 20)],
        }
    }

    pub fn id(&self) -> &str {
        &self.summary.trace_id
    }

    pub fn append(&self) -> Append<'_> {
        Append {
            id: self.id(),
            written: 0,
            entries: &self.entries,
            summary: Some(&self.summary),
            erasure: None,
            usage: Some(&self.usage),
            is_resumed: false,
            totals: &self.totals,
            durability: Durability::Synced,
        }
    }

    pub async fn write(self, store: &Store) -> Self {
        store.append(self.append()).await.unwrap();
        self
    }
}
