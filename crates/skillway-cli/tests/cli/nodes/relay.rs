//! A way to the test's database that can be cut, while other tests go on using its server.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Relay {
    pub url: String,
    /// `None` while it is cut.
    streams: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    pub fn to(url: &str) -> Self {
        let server = url.rsplit_once('@').unwrap().1.split('/').next().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
        let relay = Self { url, streams: Arc::new(Mutex::new(Some(Vec::new()))) };
        let streams = Arc::clone(&relay.streams);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(open) = &mut *streams.lock().unwrap() else { continue };
                let onward = TcpStream::connect(&server).unwrap();
                for pair in [[&client, &onward], [&onward, &client]] {
                    let [mut from, mut to] = pair.map(|stream| stream.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
                open.push(client);
            }
        });
        relay
    }

    pub fn set_open(&self, is_open: bool) {
        let old = std::mem::replace(&mut *self.streams.lock().unwrap(), is_open.then(Vec::new));
        old.into_iter().flatten().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }
}
