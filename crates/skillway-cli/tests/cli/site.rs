//! A local web server that keeps what it was sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub struct Site {
    /// `127.0.0.1:PORT`
    pub host: String,
    seen: Arc<Mutex<Vec<String>>>,
}

/// `head` is a status, and any headers on lines of their own.
pub fn answer(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let (head, body) = (head.replace('\n', "\r\n"), body.as_ref());
    [format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}

/// The value of a header in a request's text.
pub fn header<'a>(request: &'a str, name: &str) -> Option<&'a str> {
    let mut headers = request.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(": "));
    headers.find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

impl Site {
    /// `respond` gets the request's target and its whole text.
    pub fn new(respond: impl Fn(&str, &str) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { host: listener.local_addr().unwrap().to_string(), seen: Arc::default() };
        let (seen, respond) = (Arc::clone(&site.seen), Arc::new(respond));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, respond) = (Arc::clone(&seen), Arc::clone(&respond));
                std::thread::spawn(move || {
                    let (mut reader, mut request) = (BufReader::new(&stream), String::new());
                    while reader.read_line(&mut request).is_ok_and(|count| count > 2) {}
                    let length = header(&request, "content-length").map_or(0, |length| length.parse().unwrap());
                    reader.take(length).read_to_string(&mut request).unwrap();
                    let Some(target) = request.split(' ').nth(1) else { return };
                    seen.lock().unwrap().push(request.clone());
                    let _ = stream.write_all(&respond(target, &request));
                });
            }
        });
        site
    }

    /// The requests since this was last asked.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}
