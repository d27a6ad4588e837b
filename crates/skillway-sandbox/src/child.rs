//! The runtime's side of a sandboxed command.

use std::{io, os::fd::AsFd, sync::LazyLock, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{
        UnixStream,
        unix::pipe::{Receiver, Sender},
    },
};
use tokio_util::sync::CancellationToken;

use crate::{
    Ending, Error, Job, Limit, Outcome, Policy, Stream, launcher,
    policy::bytes,
    protocol::{Report, Request, encode},
    seatbelt,
};

/// How long output may stay open after the command has ended. Only a process that escaped can keep it so.
const DRAIN: Duration = Duration::from_millis(250);
const READ_BYTES: usize = 4096;

/// A running command. The caller reads both outputs, to which no limit applies.
#[derive(Debug)]
pub struct Child {
    pub stdin: Sender,
    pub stdout: Receiver,
    pub stderr: Receiver,
    pub process: Process,
}

/// Dropping this ends the command and all that it started.
#[derive(Debug)]
pub struct Process {
    supervisor: BufReader<UnixStream>,
    cancel: CancellationToken,
    report: Vec<u8>,
}

impl Process {
    /// Waits until no process is left, and returns the ending and the refused hosts. The job's `cancel` takes effect
    /// while this is awaited. It is safe to use in `select!`.
    pub async fn wait(&mut self) -> (Ending, Vec<String>) {
        if self.cancel.run_until_cancelled(self.supervisor.read_until(b'\n', &mut self.report)).await.is_none() {
            let _ = self.supervisor.shutdown().await;
            let _ = self.supervisor.read_until(b'\n', &mut self.report).await;
        }
        match serde_json::from_slice::<Report>(&self.report) {
            Ok(report) => (report.ending, report.refused_hosts),
            // The supervisor was killed from outside, which takes the command with it.
            Err(_) => (Ending::Signalled(libc::SIGKILL), Vec::new()),
        }
    }
}

/// Starts a command that the caller talks to. The job's `stdin` is not used.
pub async fn spawn(job: Job, policy: &Policy) -> Result<Child, Error> {
    if cfg!(target_os = "macos") && policy.limits.enabled {
        static PROBE: LazyLock<Result<(), Error>> = LazyLock::new(|| seatbelt::probe(seatbelt::SANDBOX_EXEC.as_ref()));
        PROBE.clone()?;
    }
    let cancel = job.cancel.clone();
    let request = encode(&Request::new(job, policy)?)?;
    let (supervisor, theirs) = std::os::unix::net::UnixStream::pair()?;
    let ((input, stdin), (stdout, output), (stderr, errors)) = (io::pipe()?, io::pipe()?, io::pipe()?);
    launcher::fork_supervisor([theirs.as_fd(), input.as_fd(), output.as_fd(), errors.as_fd()])?;
    drop((theirs, input, output, errors));

    supervisor.set_nonblocking(true)?;
    let mut supervisor = BufReader::new(UnixStream::from_std(supervisor)?);
    let stdin = Sender::from_owned_fd(stdin.into())?;
    let (stdout, stderr) = (Receiver::from_owned_fd(stdout.into())?, Receiver::from_owned_fd(stderr.into())?);
    let mut answer = Vec::new();
    if supervisor.write_all(&request).await.is_ok() {
        let _ = supervisor.read_until(b'\n', &mut answer).await;
    }
    serde_json::from_slice::<Result<(), Error>>(&answer)
        .map_err(|_| Error::Start("the sandbox's supervisor ended without an answer".into()))??;
    Ok(Child { stdin, stdout, stderr, process: Process { supervisor, cancel, report: Vec::new() } })
}

/// Runs a command to its end. Dropping the future ends the command and all that it started.
pub async fn run(mut job: Job, policy: &Policy) -> Result<Outcome, Error> {
    let input = std::mem::take(&mut job.stdin);
    run_with_input(job, policy, input.as_slice()).await
}

/// Like [`run`], with `input` in place of the job's `stdin`. It is passed on as it comes, and need never end.
pub async fn run_with_input(job: Job, policy: &Policy, mut input: impl AsyncRead + Unpin) -> Result<Outcome, Error> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    if job.cancel.is_cancelled() {
        return Ok(Outcome { ending: Ending::Cancelled, stdout, stderr, refused_hosts: Vec::new() });
    }
    let (stop, listener) = (job.cancel.child_token(), job.echo.clone());
    let echo = |stream, bytes: &[u8]| {
        if let Some(listener) = &listener {
            let _ = listener.send((stream, bytes.to_vec()));
        }
    };
    let Child { mut stdin, stdout: output, stderr: errors, mut process } =
        spawn(Job { cancel: stop.clone(), ..job }, policy).await?;
    let limit = bytes(policy.limits.output_mb);

    let (mut ending, refused_hosts) = {
        // A command need not read its input, so a broken pipe is no failure.
        let feed = async move {
            let _ = tokio::io::copy(&mut input, &mut stdin).await;
            drop(stdin);
            std::future::pending().await
        };
        let mut streams = std::pin::pin!(async {
            tokio::join!(
                collect(output, &mut stdout, limit, &stop, |bytes| echo(Stream::Stdout, bytes)),
                collect(errors, &mut stderr, limit, &stop, |bytes| echo(Stream::Stderr, bytes))
            )
        });
        let ended = async {
            tokio::select! {
                _ = &mut streams => process.wait().await,
                report = process.wait() => {
                    let _ = tokio::time::timeout(DRAIN, streams).await;
                    report
                }
            }
        };
        tokio::select! {
            report = feed => report,
            report = ended => report,
        }
    };
    for stream in [&mut stdout, &mut stderr] {
        if stream.len() as u64 > limit {
            stream.pop();
            ending = Ending::Limit(Limit::Output);
        }
    }
    Ok(Outcome { ending, stdout, stderr, refused_hosts })
}

/// Reads up to one byte past `limit`, and stops the command if that byte arrives.
async fn collect(stream: Receiver, into: &mut Vec<u8>, limit: u64, stop: &CancellationToken, echo: impl Fn(&[u8])) {
    let mut stream = stream.take(limit + 1);
    loop {
        let start = into.len();
        into.reserve(READ_BYTES);
        let Ok(1..) = stream.read_buf(into).await else { break };
        echo(&into[start..(into.len() as u64).min(limit) as usize]);
    }
    if into.len() as u64 > limit {
        stop.cancel();
    }
}
