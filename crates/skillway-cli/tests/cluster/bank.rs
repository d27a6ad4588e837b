//! A server that counts what it is asked to do, and the skills that ask it.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::json;

use crate::harness::User;
use crate::harness::site::{Site, answer, header};

#[derive(Default)]
struct Books {
    /// The idempotency key of each request, by its path.
    requests: BTreeMap<String, Vec<String>>,
    /// Requests take effect, and get no answer for now.
    is_holding: bool,
}

#[derive(Clone)]
pub struct Bank {
    address: String,
    books: Arc<(Mutex<Books>, Condvar)>,
}

impl Bank {
    pub fn open(delay: Duration) -> Self {
        let books: Arc<(Mutex<Books>, Condvar)> = Arc::default();
        let shared = Arc::clone(&books);
        let site = Site::new(move |target, request| {
            let (path, key) = (&target[1..], header(request, "idempotency-key").unwrap_or_default());
            let mut books = shared.0.lock().unwrap();
            books.requests.entry(path.to_owned()).or_default().push(key.to_owned());
            drop(shared.1.wait_while(books, |books| books.is_holding));
            std::thread::sleep(delay);
            answer("200 OK", path)
        });
        Self { address: site.host, books }
    }

    pub fn hold(&self, is_holding: bool) {
        self.books.0.lock().unwrap().is_holding = is_holding;
        self.books.1.notify_all();
    }

    pub fn keys(&self, path: &str) -> Vec<String> {
        self.books.0.lock().unwrap().requests.get(path).cloned().unwrap_or_default()
    }

    /// How many requests have come to paths that begin so.
    pub fn count(&self, prefix: &str) -> usize {
        let books = self.books.0.lock().unwrap();
        books.requests.iter().filter(|(path, _)| path.starts_with(prefix)).map(|(_, keys)| keys.len()).sum()
    }

    /// `look` reads, `pay` is a plain write and `note` an idempotent one. Each asks for `/NAME/{to}`.
    pub fn add_skills(&self, user: &User) {
        for (name, keys) in [("look", "effect: read"), ("pay", ""), ("note", "idempotent: true")] {
            let run = json!({"http": {"url": format!("http://{}/{name}/{{{{ input.to }}}}", self.address)}});
            let network = json!({"network": [self.address]});
            user.skill(name, "Calls the bank.", &format!("run: {run}\npermissions: {network}\ntimeout: 60s\n{keys}"));
        }
        assert_eq!(user.run(&["trust", "look", "pay", "note", "--yes"]).status, 0);
    }
}

/// The part of a config that lets the bank's writes run unasked.
pub const UNCONFIRMED: &str = "overrides.pay.confirm = 'never'\noverrides.note.confirm = 'never'\n";
