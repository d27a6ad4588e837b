//! The store's tests. Those made with `on_both!` run on SQLite and on PostgreSQL.

/// Each body gets a place with an empty database, which it may open as often as it wants processes.
macro_rules! on_both {
    ($(async fn $name:ident($place:ident) $body:block)*) => {$(
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            async fn check($place: &crate::place::Place) $body

            #[tokio::test]
            async fn sqlite() {
                check(&crate::place::Place::sqlite()).await;
            }

            #[cfg(feature = "postgres")]
            #[tokio::test]
            async fn postgres() {
                if let Some(place) = crate::place::Place::postgres().await {
                    check(&place).await;
                }
            }
        }
    )*};
}

mod counters;
mod journal;
mod place;
mod records;
#[cfg(feature = "postgres")]
mod server;
