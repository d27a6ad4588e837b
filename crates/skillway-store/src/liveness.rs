//! Tells a slow statement from a server that is gone, by asking for a new connection whenever one takes long.

use std::io;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use sqlx::any::AnyConnectOptions;
use sqlx::pool::PoolConnectionMetadata;
use sqlx::{AnyConnection, Connection, Error, Result};
use tokio::time::{Instant, sleep, timeout};

/// A wait this long is a reason to ask whether the server is there.
const SUSPICIOUS: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_millis(1800);
/// No server restarts in less, so a connection that answered this lately is used without a test.
const JUST_USED: Duration = Duration::from_millis(50);
const TOO_MANY_CONNECTIONS: &str = "53300";

pub(crate) struct Liveness {
    address: AnyConnectOptions,
    seen: Mutex<Seen>,
    /// When the last probe ended, and why it failed. All who wait share one probe.
    probed: tokio::sync::Mutex<Option<(Instant, Option<String>)>>,
}

#[derive(Default)]
struct Seen {
    answer: Option<Instant>,
    silence: Option<Instant>,
}

impl Liveness {
    pub fn new(address: AnyConnectOptions) -> Self {
        Self { address, seen: Mutex::default(), probed: tokio::sync::Mutex::default() }
    }

    pub async fn watch<T>(&self, work: impl Future<Output = Result<T>>, patience: Duration) -> Result<T> {
        tokio::select! {
            biased;
            done = timeout(patience, work) => {
                done.unwrap_or_else(|_| Err(silent())).inspect(|_| self.seen().answer = Some(Instant::now()))
            }
            why = self.outage() => Err(Error::Io(io::Error::other(why))),
        }
    }

    /// Fails for a pooled connection that the server may have forgotten, which is then replaced.
    pub async fn check(&self, connection: &mut AnyConnection, history: PoolConnectionMetadata) -> Result<()> {
        // Testing each in turn would take a second apiece when their packets go nowhere.
        if self.seen().silence.is_some_and(|silence| silence.elapsed() < history.idle_for) {
            return Err(silent());
        }
        if history.idle_for < JUST_USED {
            return Ok(());
        }
        timeout(SUSPICIOUS, connection.ping()).await.unwrap_or_else(|_| {
            self.seen().silence = Some(Instant::now());
            Err(silent())
        })
    }

    async fn outage(&self) -> String {
        loop {
            sleep(SUSPICIOUS).await;
            let asked = Instant::now();
            let mut probed = self.probed.lock().await;
            let failure = match &*probed {
                Some((at, failure)) if *at >= asked => failure.clone(),
                _ if self.seen().answer.is_some_and(|answer| answer.elapsed() < SUSPICIOUS / 2) => None,
                _ => {
                    let failure = Box::pin(self.probe()).await;
                    probed.insert((Instant::now(), failure)).1.clone()
                }
            };
            if let Some(why) = failure.filter(|_| self.seen().answer.is_none_or(|answer| answer < asked)) {
                return why;
            }
        }
    }

    async fn probe(&self) -> Option<String> {
        let connect = async { AnyConnection::connect_with(&self.address).await?.close().await };
        match timeout(PROBE_TIMEOUT, connect).await.unwrap_or_else(|_| Err(silent())) {
            Err(Error::Database(error)) if error.code().as_deref() == Some(TOO_MANY_CONNECTIONS) => None,
            outcome => outcome.err().map(|error| crate::cause(&error)),
        }
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock()
    }
}

fn silent() -> Error {
    Error::Io(io::Error::new(io::ErrorKind::TimedOut, "the server does not answer"))
}
