//! Connections. Every statement passes through here, to be given its dialect's text and a bound on waiting.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions, AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo};
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyPool, Either, Error, Execute, Executor, Result, SqlStr};

use crate::dialect::Dialect;
use crate::liveness::Liveness;

/// For a connection or a statement, from a server that otherwise answers.
const PATIENCE: Duration = Duration::from_secs(60);

type Answer = Either<AnyQueryResult, AnyRow>;

#[derive(Clone)]
pub(crate) struct Pool {
    connections: AnyPool,
    pub dialect: Dialect,
    /// `None` for SQLite, which cannot go away.
    server: Option<Arc<Liveness>>,
    patience: Duration,
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dialect.fmt(formatter)
    }
}

impl Pool {
    /// Connects when it is first used.
    pub fn new(dialect: Dialect, url: &str, connections: u32) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let address: AnyConnectOptions = url.parse()?;
        let server = (dialect == Dialect::Postgres).then(|| Arc::new(Liveness::new(address.clone())));
        let mut options = AnyPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(PATIENCE)
            .test_before_acquire(false)
            .idle_timeout(None)
            .max_lifetime(None)
            .after_connect(move |connection, _| {
                // The pool would try again for a minute, and hide the cause. Only SQLite's last setting reads the file,
                // and its default is the safer one, so the first statement is left to say what is wrong.
                let forgive = move |set: Result<_>| if dialect == Dialect::Sqlite { Ok(()) } else { set.map(drop) };
                connection.execute(dialect.settings()).map(forgive).boxed()
            });
        if let Some(server) = server.clone() {
            options = options.before_acquire(move |connection, history| {
                let server = Arc::clone(&server);
                async move { server.check(connection, history).await.map(|()| true) }.boxed()
            });
        }
        Ok(Self { connections: options.connect_lazy_with(address), dialect, server, patience: PATIENCE })
    }

    /// The same connections, for statements that may take this long.
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    pub async fn acquire(&self) -> Result<Box<Session>> {
        let connection = Some(self.watch(self.connections.acquire()).await?);
        Ok(Box::new(Session { connection, pool: self.clone(), is_waiting: false, is_reusable: true }))
    }

    /// The transaction is rolled back when it is dropped.
    pub async fn begin(&self) -> Result<Box<Session>> {
        let mut session = self.acquire().await?;
        session.begin().await?;
        Ok(session)
    }

    async fn watch<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match &self.server {
            Some(server) => server.watch(work, self.patience).await,
            None => work.await,
        }
    }
}

/// One connection, until it is dropped.
#[derive(Debug)]
pub(crate) struct Session {
    connection: Option<PoolConnection<Any>>,
    pool: Pool,
    /// A server has not answered the last statement, and perhaps never will.
    is_waiting: bool,
    is_reusable: bool,
}

impl Session {
    pub fn dialect(&self) -> Dialect {
        self.pool.dialect
    }

    pub async fn begin(&mut self) -> Result<()> {
        self.close_on_drop();
        self.execute("BEGIN").await.map(drop)
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT").await?;
        self.is_reusable = true;
        Ok(())
    }

    /// Closing ends whatever transaction and locks it has.
    pub fn close_on_drop(&mut self) {
        self.is_reusable = false;
    }

    /// Reads to the end, since a lone statement commits only then.
    async fn run<'q>(&mut self, mut query: impl Execute<'q, Any>) -> Result<Vec<Answer>> {
        let (arguments, is_persistent) = (query.take_arguments().map_err(Error::Encode)?, query.persistent());
        let (dialect, connection) = (self.pool.dialect, &mut **self.connection.as_mut().ok_or(Error::PoolClosed)?);
        let answers = match arguments {
            Some(mut arguments) => {
                dialect.escape(&mut arguments);
                connection.fetch_many(sqlx::query_with(query.sql(), arguments).persistent(is_persistent))
            }
            None => connection.fetch_many(sqlx::raw_sql(query.sql())),
        };
        self.is_waiting = self.pool.server.is_some();
        let mut answers: Vec<Answer> = self.pool.watch(answers.try_collect()).await?;
        self.is_waiting = false;
        answers.iter_mut().filter_map(|answer| answer.as_mut().right()).for_each(|row| dialect.unescape(row));
        Ok(answers)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.is_waiting || !self.is_reusable {
            drop(self.connection.take().map(PoolConnection::detach));
        }
    }
}

impl Pool {
    async fn run<'q>(&self, query: impl Execute<'q, Any>) -> Result<Vec<Answer>> {
        self.acquire().await?.run(query).await
    }
}

macro_rules! executor {
    ($target:ty) => {
        impl<'c> Executor<'c> for $target {
            type Database = Any;

            fn fetch_many<'e, 'q: 'e, E: 'q + Execute<'q, Any>>(self, query: E) -> BoxStream<'e, Result<Answer>>
            where
                'c: 'e,
            {
                self.run(query).map_ok(|answers| stream::iter(answers).map(Ok)).try_flatten_stream().boxed()
            }

            fn fetch_optional<'e, 'q: 'e, E: 'q + Execute<'q, Any>>(
                self,
                query: E,
            ) -> BoxFuture<'e, Result<Option<AnyRow>>>
            where
                'c: 'e,
            {
                self.run(query).map_ok(|answers| answers.into_iter().find_map(Either::right)).boxed()
            }

            fn prepare_with<'e>(self, _: SqlStr, _: &'e [AnyTypeInfo]) -> BoxFuture<'e, Result<AnyStatement>>
            where
                'c: 'e,
            {
                async { Err(Error::InvalidArgument("statements are prepared as they are run".to_owned())) }.boxed()
            }
        }
    };
}

executor!(&'c Pool);
executor!(&'c mut Session);
