//! Turns the supervisor's signals into something that it can poll.

use std::{
    io::{self, Read},
    os::{
        fd::{AsFd, BorrowedFd, IntoRawFd},
        unix::net::UnixStream,
    },
    sync::atomic::{AtomicBool, AtomicI32, Ordering},
};

static WAKER: AtomicI32 = AtomicI32::new(-1);
static STOP: AtomicBool = AtomicBool::new(false);

pub(super) struct Signals(UnixStream);

extern "C" fn note(signal: libc::c_int) {
    STOP.fetch_or(signal != libc::SIGCHLD, Ordering::SeqCst);
    // SAFETY: `write` may be called in a signal handler, and the descriptor is never closed.
    unsafe { libc::write(WAKER.load(Ordering::SeqCst), [0u8].as_ptr().cast(), 1) };
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let (reader, waker) = UnixStream::pair()?;
        waker.set_nonblocking(true)?;
        WAKER.store(waker.into_raw_fd(), Ordering::SeqCst);
        for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
            // SAFETY: the handler touches only atomics and calls only `write`.
            unsafe { libc::signal(signal, note as extern "C" fn(libc::c_int) as libc::sighandler_t) };
        }
        Ok(Self(reader))
    }

    /// Clears the pending wake-ups, and says whether someone asked the supervisor to stop. Call it only when readable.
    pub fn take_stop_request(&mut self) -> bool {
        let _ = self.0.read(&mut [0; 256]);
        STOP.load(Ordering::SeqCst)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
