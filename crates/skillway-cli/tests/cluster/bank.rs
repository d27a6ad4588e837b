//! A server that counts what it is asked to do, and the skills that ask it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::json;

use crate::harness::User;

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
    delay: Duration,
    books: Arc<(Mutex<Books>, Condvar)>,
}

impl Bank {
    pub fn open(delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let bank = Self { address: listener.local_addr().unwrap().to_string(), delay, books: Arc::default() };
        let serving = bank.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let bank = serving.clone();
                std::thread::spawn(move || bank.answer(stream));
            }
        });
        bank
    }

    fn answer(&self, mut stream: TcpStream) -> Option<()> {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let path = head.first()?.split(' ').nth(1)?[1..].to_owned();
        let key = head.iter().find_map(|line| line.strip_prefix("idempotency-key: ")).unwrap_or_default();
        let mut books = self.books.0.lock().unwrap();
        books.requests.entry(path.clone()).or_default().push(key.to_owned());
        drop(self.books.1.wait_while(books, |books| books.is_holding));
        std::thread::sleep(self.delay);
        write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{path}", path.len()).ok()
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
