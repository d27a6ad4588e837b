//! Accepts connections, and lets the work on them finish when the process is told to stop.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures::FutureExt;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use skillway::{Code, Problem, Result, Runtime};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Semaphore;

use super::{Server, upkeep};
use crate::cli::terminal;

/// Most connections are idle, and some must be left over for telling clients that the server is full.
const CONNECTIONS_PER_REQUEST: usize = 8;
const BACKLOG: u32 = 1024;
const LARGEST_HEAD: usize = 64 << 10;
const OPEN_FILES: u64 = 1 << 16;
/// For the result of an MCP call to reach its stream once its run has stopped.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// What a node of a cluster does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum NodeRole {
    /// Answer requests and run calls
    All,
    /// Answer requests, and leave every call to other nodes
    Api,
    /// Run calls, and answer only /healthz and /readyz
    Worker,
}

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    terminate: Signal,
    interrupt: Signal,
}

impl Listener {
    pub async fn bind(address: &str) -> Result<Self> {
        let bind = async {
            let address = tokio::net::lookup_host(address).await?.next().ok_or(std::io::ErrorKind::NotFound)?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let socket = socket.listen(BACKLOG)?;
            let (terminate, interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
            Ok(Self { address: socket.local_addr()?, socket, terminate, interrupt })
        };
        bind.await
            .map_err(|error: std::io::Error| Problem::new(Code::Io, format!("cannot listen on `{address}`: {error}")))
    }

    /// Serves until SIGTERM or Ctrl-C, and then until what was accepted has ended.
    pub async fn serve(self, runtime: Runtime, role: NodeRole) {
        let Self { socket, mut terminate, mut interrupt, .. } = self;
        let mut stop = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        allow_more_open_files();
        let (server, connections) = (Server::new(runtime), GracefulShutdown::new());
        let (routes, end_streams) = server.routes();
        let routes = if role == NodeRole::Worker { server.probes() } else { routes };
        let stop_working = start_working(&server.runtime, role);
        tokio::select! {
            () = accept(socket, routes, &server, &connections) => {}
            () = upkeep::keep_up(&server, role) => {}
            () = stop() => {}
        }
        terminal::note("Stopping once the calls under way have ended.");
        let answered = async {
            server.requests.drain().await;
            server.runs.drain().await;
        };
        let work = async {
            // This may be the only node that can finish its callers' runs, so it goes on working for a while.
            let answered = answered.shared();
            tokio::time::timeout(server.limits.drain_timeout.0 / 2, answered.clone()).await.unwrap_or_default();
            tokio::join!(stop_working, answered);
            tokio::time::sleep(LAST_WORDS).await;
            end_streams();
        };
        let drained = async {
            tokio::join!(connections.shutdown(), work);
        };
        tokio::select! {
            () = drained => return,
            () = tokio::time::sleep(server.limits.drain_timeout.0) => {}
            () = stop() => {}
        }
        terminal::warn("stopped before every call had ended; the next start, or another node, goes on with their runs");
    }
}

/// Awaiting the result stops the work, once the calls under way have ended.
#[cfg(feature = "cluster")]
fn start_working(runtime: &Runtime, role: NodeRole) -> impl Future<Output = ()> + use<> {
    let worker = (role != NodeRole::Api).then(|| skillway_temporal::Worker::start(runtime, terminal::warn)).flatten();
    async {
        if let Some(worker) = worker {
            worker.stop().await;
        }
    }
}

#[cfg(not(feature = "cluster"))]
fn start_working(_: &Runtime, _: NodeRole) -> impl Future<Output = ()> + use<> {
    std::future::ready(())
}

async fn accept(socket: TcpListener, routes: Router, server: &Server, connections: &GracefulShutdown) {
    let (service, patience) = (TowerToHyperService::new(routes), server.limits.client_timeout.0);
    let mut protocol = http1::Builder::new();
    protocol.timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(LARGEST_HEAD);
    let room = Arc::new(Semaphore::new(server.requests.count as usize * CONNECTIONS_PER_REQUEST));
    while let Ok(place) = Arc::clone(&room).acquire_owned().await {
        match socket.accept().await.and_then(|(stream, _)| tune(stream, patience)) {
            Ok(stream) => {
                let connection = connections.watch(protocol.serve_connection(TokioIo::new(stream), service.clone()));
                // A connection fails when its client leaves or is too slow, and there is nobody to tell.
                tokio::spawn(async move { drop((connection.await, place)) });
            }
            Err(error) => {
                terminal::warn(format!("cannot accept a connection: {error}"));
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn tune(stream: TcpStream, patience: Duration) -> std::io::Result<TcpStream> {
    stream.set_nodelay(true)?;
    // The kernel drops a client that stops reading its answer.
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(&stream, patience.as_millis().min(i32::MAX as u128) as u32)?;
    Ok(stream)
}

/// The usual soft limit of 1,024 is less than a full server's connections, locks and pipes.
fn allow_more_open_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES);
    if current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        terminal::warn(format!("cannot raise the limit on open files: {error}"));
    }
}
