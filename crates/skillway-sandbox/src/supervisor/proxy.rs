//! The HTTP proxy through which a command reaches hosts by name. It does not look inside TLS.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    path::Path,
    sync::Arc,
    thread,
    time::Duration,
};

use super::gate::Gate;
use crate::{HostError, HostRule};

const LONGEST_HEAD: usize = 64 * 1024;
const MOST_CONNECTIONS: usize = 256;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Serves until the supervisor exits, and adds to `env` what makes programs use the proxy.
pub(super) fn start(rules: &[HostRule], scratch: &Path, env: &mut BTreeMap<String, String>) -> io::Result<Arc<Gate>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let gate = Arc::new(Gate::new(rules, listener.local_addr()?));
    for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
        env.insert(name.into(), format!("http://{}", gate.proxy));
    }
    if cfg!(target_os = "linux") {
        let preload = scratch.join(".node-lookup.cjs");
        let source = include_str!("node_lookup.cjs").replace("PROXY_PORT", &gate.proxy.port().to_string());
        fs::File::create_new(&preload)?.write_all(source.as_bytes())?;
        env.entry("NODE_OPTIONS".into()).or_default().push_str(&format!(" --require {preload:?}"));
    } else {
        env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    }
    let shared = gate.clone();
    thread::Builder::new().spawn(move || {
        for client in listener.incoming().flatten() {
            // Each connection holds one reference to the gate.
            while Arc::strong_count(&shared) > MOST_CONNECTIONS {
                thread::sleep(Duration::from_millis(5));
            }
            let gate = shared.clone();
            let _ = thread::Builder::new().spawn(move || serve(&client, &gate));
        }
    })?;
    Ok(gate)
}

#[derive(Debug, PartialEq, Eq)]
struct Head {
    purpose: Purpose,
    host: String,
    port: u16,
    /// What has been read and belongs to the host.
    forward: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
enum Purpose {
    Tunnel,
    Forward,
    /// Asked by the file that Node preloads.
    Resolve,
}

fn serve(mut client: &TcpStream, gate: &Gate) -> io::Result<()> {
    let head = match read_head(client) {
        Ok(head) => head,
        Err(error) => return reply(client, "400 Bad Request", &error.to_string()),
    };
    let addresses = match gate.resolve(&head.host, head.port) {
        Ok(addresses) => addresses,
        Err(error @ HostError::Unresolved { .. }) => return reply(client, "502 Bad Gateway", &error.to_string()),
        Err(error) => return reply(client, "403 Forbidden", &format!("The sandbox refused this connection: {error}")),
    };
    if head.purpose == Purpose::Resolve {
        let addresses: Vec<_> = addresses.iter().map(|address| address.ip().to_string()).collect();
        return reply(client, "200 OK", &addresses.join(" "));
    }
    let Some(server) = addresses.iter().find_map(|at| TcpStream::connect_timeout(at, CONNECT_TIMEOUT).ok()) else {
        return reply(client, "502 Bad Gateway", &format!("{}:{} could not be reached", head.host, head.port));
    };
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    if head.purpose == Purpose::Tunnel {
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
    }
    (&server).write_all(&head.forward)?;
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || relay(client, &server))?;
        if head.purpose == Purpose::Forward {
            let _ = relay_response_head(&server, client);
        }
        relay(&server, client);
        Ok(())
    })
}

fn relay(mut from: &TcpStream, mut to: &TcpStream) {
    let _ = io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Write);
}

/// Tells the client not to reuse this connection, which leads to one host, for a request that may be for another.
fn relay_response_head(server: &TcpStream, mut client: &TcpStream) -> io::Result<()> {
    let mut unsent = Vec::new();
    loop {
        let (length, code, head) = read_until_parsed(server, &mut unsent, |bytes| {
            let mut headers = [httparse::EMPTY_HEADER; 256];
            let mut response = httparse::Response::new(&mut headers);
            let httparse::Status::Complete(length) = response.parse(bytes).map_err(io::Error::other)? else {
                return Ok(None);
            };
            let code = response.code.unwrap_or_default();
            let line = format!("HTTP/1.1 {code} {}", response.reason.unwrap_or_default());
            Ok(Some((
                length,
                code,
                if code < 200 { bytes[..length].to_vec() } else { closing(&line, response.headers) },
            )))
        })?;
        client.write_all(&head)?;
        unsent.drain(..length);
        if code >= 200 || code == 101 {
            return client.write_all(&unsent);
        }
    }
}

fn reply(mut client: &TcpStream, status: &str, text: &str) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\n");
    client.write_all(format!("{head}Content-Length: {}\r\n\r\n{text}\n", text.len() + 1).as_bytes())?;
    // Closing with a request's body unread would reset the connection before the client has read why.
    client.shutdown(Shutdown::Write)?;
    io::copy(&mut client, &mut io::sink()).map(drop)
}

fn read_until_parsed<T>(
    mut source: impl Read,
    bytes: &mut Vec<u8>,
    parse: impl Fn(&[u8]) -> io::Result<Option<T>>,
) -> io::Result<T> {
    let mut chunk = [0; 4096];
    loop {
        if let Some(parsed) = parse(bytes)? {
            return Ok(parsed);
        }
        match source.read(&mut chunk)? {
            count if count > 0 && bytes.len() < LONGEST_HEAD => bytes.extend(&chunk[..count]),
            _ => return Err(io::Error::other("the headers are incomplete or too long")),
        }
    }
}

fn read_head(client: impl Read) -> io::Result<Head> {
    read_until_parsed(client, &mut Vec::new(), |bytes| {
        let mut headers = [httparse::EMPTY_HEADER; 256];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = request.parse(bytes).map_err(io::Error::other)? else {
            return Ok(None);
        };
        let mut head = interpret(&request).ok_or_else(|| io::Error::other("expected CONNECT or an http:// address"))?;
        head.forward.extend(&bytes[length..]);
        Ok(Some(head))
    })
}

fn interpret(request: &httparse::Request) -> Option<Head> {
    let (purpose, authority, forward) = match (request.method?, request.path?) {
        ("CONNECT", authority) => (Purpose::Tunnel, authority, Vec::new()),
        ("RESOLVE", authority) => (Purpose::Resolve, authority, Vec::new()),
        (method, address) => {
            let rest = address.strip_prefix("http://")?;
            let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            let line = format!("{method} /{} HTTP/1.{}", path.strip_prefix('/').unwrap_or(path), request.version?);
            (Purpose::Forward, authority.rsplit('@').next()?, closing(&line, request.headers))
        }
    };
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, port.parse().ok().filter(|port| *port != 0)?),
        _ => (authority, 80),
    };
    Some(Head { purpose, host: host.to_owned(), port, forward })
}

/// A message's head, without what was meant for the proxy, and asking for the connection to be closed afterwards.
fn closing(first_line: &str, headers: &[httparse::Header]) -> Vec<u8> {
    let upgrades = headers.iter().any(|header| header.name.eq_ignore_ascii_case("upgrade"));
    let mut head = format!("{first_line}\r\n").into_bytes();
    for header in headers {
        let name = header.name.to_ascii_lowercase();
        if !(name.starts_with("proxy-") || name == "connection" || name == "keep-alive") {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    head.extend(if upgrades { &b"Connection: upgrade, close\r\n\r\n"[..] } else { b"Connection: close\r\n\r\n" });
    head
}
