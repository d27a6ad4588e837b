//! Ctrl-C and SIGTERM. Either ends the process at once, unless it is the first while something awaits [`heard`].

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use tokio::signal::unix::{SignalKind, signal};

/// Tokio never gives a signal back, so without this a Ctrl-C after the first prompt or run would do nothing.
static IS_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let is_fatal = Arc::new(AtomicBool::new(false));
    for number in [SIGINT, SIGTERM] {
        // These fail only for signals that cannot be caught.
        let _ = signal_hook::flag::register_conditional_default(number, Arc::clone(&is_fatal));
        let _ = signal_hook::flag::register(number, Arc::clone(&is_fatal));
    }
    is_fatal
});
static LISTENERS: AtomicUsize = AtomicUsize::new(0);

struct Listener;

impl Listener {
    fn begin() -> Self {
        LISTENERS.fetch_add(1, Ordering::SeqCst);
        IS_FATAL.store(false, Ordering::SeqCst);
        Self
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if LISTENERS.fetch_sub(1, Ordering::SeqCst) == 1 {
            IS_FATAL.store(true, Ordering::SeqCst);
        }
    }
}

/// Waits for either signal, and gives its number.
pub async fn heard() -> i32 {
    let (Ok(mut interrupt), Ok(mut terminate)) = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
    else {
        return std::future::pending().await;
    };
    let _listener = Listener::begin();
    tokio::select! {
        _ = interrupt.recv() => SIGINT,
        _ = terminate.recv() => SIGTERM,
    }
}

/// On a signal, drops the work, and with it its temporary folders, before the process ends.
pub async fn tidily<T>(work: impl Future<Output = T>) -> T {
    let number = tokio::select! {
        biased;
        number = heard() => number,
        result = work => return result,
    };
    let _ = signal_hook::low_level::emulate_default_handler(number);
    std::process::exit(128 + number)
}
