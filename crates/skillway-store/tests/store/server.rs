//! What only PostgreSQL has: locks, outages, and being moved into.

use std::time::Duration;

use skillway_skill::Code;
use skillway_store::{Address, Store};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::place::{Database, Place, Sample, at, at_once, execute};
use crate::records::{event, lesson, release};

#[derive(Clone, Copy, PartialEq)]
enum Line {
    Up,
    /// Connections are closed, as when the server stops.
    Cut,
    /// Connections stay open and carry nothing, and never will again.
    Silent,
}

/// The database's address behind a line that can be broken.
async fn behind_line(database: &Database) -> (Address, watch::Sender<Line>) {
    let (listener, (line, state)) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::channel(Line::Up));
    let (mut url, server) = (database.url.clone(), database.url.socket_addrs(|| Some(5432)).unwrap()[0]);
    url.set_ip_host([127, 0, 0, 1].into()).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut state = state.clone();
            tokio::spawn(async move {
                let carry =
                    async { tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await };
                let is_silent = tokio::select! {
                    biased;
                    broken = state.wait_for(|line| *line != Line::Up) => broken.is_ok_and(|line| *line == Line::Silent),
                    _ = carry => false,
                };
                if is_silent {
                    std::future::pending::<()>().await;
                }
            });
        }
    });
    (url.as_str().parse().unwrap(), line)
}

async fn eventually(holds: impl AsyncFn() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), wait).await.unwrap();
}

#[tokio::test]
async fn a_lock_has_one_holder_and_needs_no_connection_of_its_own() {
    let Some(place) = Place::postgres().await else { return };
    let nodes = place.nodes().await;
    let locks = at_once(&nodes, 2400, async |store, number| store.try_lock(&format!("{}", number / 4)).await).await;
    assert!(locks.chunks(4).all(|rivals| rivals.iter().flatten().count() == 1));
    drop(locks);
    eventually(async || nodes[0].try_lock("599").await.unwrap().is_some()).await;
}

#[tokio::test]
async fn an_outage_is_a_retryable_error_and_leaves_nothing_behind() {
    let Some(database) = Database::create().await else { return };
    let ((address, line), rival) = (behind_line(&database).await, database.open().await);
    let store = [Store::connect(&address, 6).await.unwrap()];
    for (round, outage) in [(0, Line::Cut), (100, Line::Silent)] {
        let write = async |store: &Store, n: usize| store.append(Sample::new(n as i64, "tell", "ann").append()).await;
        at_once(&store, 10, async |store, n| write(store, round + n).await).await;
        let _held = store[0].try_lock("held").await.unwrap().unwrap();

        line.send_replace(outage);
        let calls = at_once(&store, 20, async |store, n| match n % 2 {
            0 => Ok(write(store, round + 50 + n).await),
            _ => Ok(store.try_lock(&format!("{n}")).await.map(drop)),
        });
        // Far above what it takes, and below the wait for a server that is only busy.
        for outcome in tokio::time::timeout(Duration::from_secs(20), calls).await.unwrap() {
            assert!(outcome.is_err_and(|problem| problem.is(Code::Unavailable) && problem.retryable));
        }

        line.send_replace(Line::Up);
        at_once(&store, 10, async |store, n| write(store, round + 20 + n).await).await;
        assert!(store[0].try_lock("1").await.unwrap().is_some());
        assert!(rival.try_lock("held").await.unwrap().is_none());
    }
    assert_eq!(rival.totals().await.unwrap()[0].count, 40);
}

#[tokio::test]
async fn a_slow_statement_is_no_outage() {
    let Some(database) = Database::create().await else { return };
    let store = database.open().await;
    let hold = execute(database.url.as_str(), "BEGIN; LOCK TABLE feedback; SELECT pg_sleep(4.5); COMMIT".into());
    let teach = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        store.add_feedback(lesson("wait")).await
    };
    assert_eq!(tokio::join!(hold, teach).1.unwrap().request, "wait");
}

#[tokio::test]
async fn a_copy_is_whole_and_happens_once() {
    let Some(database) = Database::create().await else { return };
    let (place, target) = (Place::sqlite(), database.open().await);
    let source = place.open().await;
    let mut run = Sample::new(1, "tell", "a\0b");
    run.entries.resize(2500, run.entries[1].clone());
    let (run, archive) = (run.write(&source).await, [0, 200].repeat(5 << 20));
    source.put_release(&release(), Some((&archive, "sum".into())), &event(0)).await.unwrap();
    source.add_feedback(lesson("a\0b")).await.unwrap();

    assert_eq!(source.copy_to(&target).await.unwrap()["events"], 2500);
    assert_eq!(target.journal(run.id()).await.unwrap(), run.entries);
    assert_eq!(target.runs(&Default::default()).await.unwrap(), [run.summary]);
    assert_eq!(target.feedback().await.unwrap(), source.feedback().await.unwrap());
    assert_eq!(target.call_tallies(at(0)).await.unwrap()[0].cost, 0.5);
    assert!(target.package("digest").await.unwrap() == archive);
    assert_ne!(database.open().await.identity(), source.identity());
    assert!(source.copy_to(&target).await.unwrap_err().is(Code::Conflict));
}

#[tokio::test]
async fn a_copy_that_would_miss_a_write_leaves_the_target_empty() {
    let Some(database) = Database::create().await else { return };
    let (place, target) = (Place::sqlite(), database.open().await);
    let (source, writer) = (place.open().await, place.open().await);
    let keep_writing = async { while writer.add_feedback(lesson("more")).await.is_ok() {} };
    let problem = tokio::select! {
        copied = source.copy_to(&target) => copied.unwrap_err(),
        () = keep_writing => panic!("the copy got in the writer's way"),
    };
    assert!(problem.is(Code::Conflict), "{problem}");
    assert_eq!(target.feedback().await.unwrap(), []);
}

#[test]
fn no_address_shows_its_password() {
    for (url, is_valid) in [
        ("postgres://ann:hunter2@db:5432/state?password=hunter2&sslmode=require", true),
        ("postgres://ann:12/hunter2@db/state", false),
        ("postgres://ann:12?hunter2@db/state", false),
        ("postgres://ann:hunter2@db:port/state", false),
        ("postgres://db/state?password=a&hunter2", false),
        ("mysql://ann:hunter2@db/state", false),
    ] {
        let address = url.parse::<Address>();
        assert_eq!((address.is_ok(), format!("{address:?}").contains("hunter2")), (is_valid, false), "{url}");
    }
}
