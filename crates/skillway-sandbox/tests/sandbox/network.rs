use std::{
    net::UdpSocket,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram, UnixListener},
    },
};

use skillway_sandbox::Ending;

use crate::harness::{Server, World, installed, python_with, skip, text};

#[test]
fn without_a_grant_there_is_no_internet_socket() {
    World::new().assert_stopped(&["socket.socket()", "socket.socket(socket.AF_INET, socket.SOCK_DGRAM)"]);
}

#[test]
fn no_socket_gets_out_with_or_without_a_grant() {
    let (granted, other) = (Server::start("granted"), Server::start("other"));
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    for world in [World::new(), World::with_hosts(&[&granted.address()]), World::with_hosts(&["*"])] {
        let name = world.root.display().to_string();
        let _listeners = (
            UnixListener::bind(world.root.join("outside/stream")).unwrap(),
            UnixListener::bind(world.root.join("granted/stream")).unwrap(),
            UnixDatagram::bind(world.root.join("outside/datagram")).unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
        );
        let (tcp, udp) = (other.port, udp.local_addr().unwrap().port());
        world.assert_stopped(&[
            format!("socket.socket().connect(('127.0.0.1', {tcp}))"),
            format!("socket.socket(socket.AF_INET6).connect(('::ffff:127.0.0.1', {tcp}))"),
            format!("socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {tcp}))"),
            format!("socket.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))"),
            "s = socket.socket(); s.bind(('127.0.0.1', 0)); s.listen()".into(),
            "socket.socket().setsockopt(socket.SOL_IP, socket.IP_OPTIONS, bytes([1, 1, 1, 1]))".into(),
            "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)".into(),
            "socket.socket(socket.AF_UNIX).connect('outside/stream')".into(),
            "socket.socket(socket.AF_UNIX).connect('granted/stream')".into(),
            format!(
                "link = os.environ['HOME'] + '/link'; os.symlink('{name}/outside/stream', link); \
                 socket.socket(socket.AF_UNIX).connect(link)"
            ),
            format!("socket.socket(socket.AF_UNIX).connect('\\0{name}')"),
            format!("s = socket.socket(socket.AF_UNIX); s.bind('\\0{name}/mine'); s.listen()"),
            "socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'x', 'outside/datagram')".into(),
            "socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendto(b'x', 'outside/datagram')".into(),
        ]);
    }
}

#[test]
fn io_uring_which_could_open_sockets_unseen_is_absent() {
    let probe = "ok(libc.syscall(425, 1, ctypes.create_string_buffer(120)))";
    let unconfined = World::new().unconfined();
    if unconfined.run(unconfined.python(probe)).ending != Ending::Exited(0) {
        return skip("this machine has no io_uring to begin with");
    }
    World::new().assert_stopped(&[probe]);
}

/// `client` is a command that prints the page at the address after it, and fails if it gets none.
#[track_caller]
fn assert_reaches_only_the_granted_host(client: &[&str]) {
    let (granted, other) = (Server::start("granted"), Server::start("other"));
    let by_name = format!("localhost:{}", granted.port);
    let world = World::with_hosts(&[&granted.address(), &by_name]);
    let get = |world: &World, host: &str| world.job(&[client, &[&format!("http://{host}/page?q=1")]].concat());

    assert_eq!(world.output(get(&world, &granted.address())), "granted");
    assert_eq!(world.output(get(&world, &by_name)), "granted");
    assert_eq!(granted.requests(), ["GET /page?q=1 HTTP/1.1"; 2]);
    for host in [other.address(), format!("localhost:{}", other.port)] {
        let refused = world.run(get(&world, &host));
        assert_ne!(refused.ending, Ending::Exited(0));
        assert_eq!(refused.refused_hosts, [host], "{}", text(&refused.stderr));
    }
    assert_eq!(other.requests(), [""; 0]);
    let world = world.unconfined();
    assert_eq!(world.output(get(&world, &other.address())), "other");
}

#[test]
fn curl_reaches_only_the_granted_host() {
    if installed("curl") {
        assert_reaches_only_the_granted_host(&["curl", "-sSf"]);
        assert_reaches_only_the_granted_host(&["curl", "-sSf", "--proxytunnel"]);
    }
}

#[test]
fn requests_reaches_only_the_granted_host() {
    if let Some(python) = python_with("requests") {
        let code = "import requests, sys; r = requests.get(sys.argv[1]); r.raise_for_status(); print(r.text)";
        assert_reaches_only_the_granted_host(&[python, "-c", code]);
    }
}

#[test]
fn node_reaches_only_the_granted_host() {
    if installed("node") {
        assert_reaches_only_the_granted_host(&[
            "node",
            "-e",
            "fetch(process.argv[1]).then(r => r.text()).then(console.log)",
        ]);
        assert_reaches_only_the_granted_host(&["node", "-e", "http.get(process.argv[1], r => r.pipe(process.stdout))"]);
    }
}

#[test]
fn tls_passes_through_to_a_granted_host() {
    use std::{
        io::BufRead,
        process::{Command, Stdio},
    };
    if !["openssl", "curl", "node"].into_iter().all(installed) {
        return;
    }
    let mut world = World::new();
    world.shell(
        "cd granted; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert \
         -subj /CN=localhost -addext subjectAltName=DNS:localhost",
    );
    let serve =
        "https.createServer({key: fs.readFileSync('key'), cert: fs.readFileSync('cert')}, (_, r) => r.end('secure'))
        .listen(0, '127.0.0.1', function () { console.log(String(this.address().port)) });
        process.stdin.resume().on('end', process.exit)";
    let mut server = Command::new("node");
    server.args(["-e", serve]).current_dir(world.root.join("granted")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let port = std::io::BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    world.policy.network = ["localhost", "127.0.0.1"].map(|host| format!("{host}:{port}").parse().unwrap()).into();
    let output = world.shell(&format!(
        "export NODE_EXTRA_CA_CERTS=granted/cert SSL_CERT_FILE=granted/cert URL=https://localhost:{port}/
         curl -sS --cacert granted/cert $URL; echo
         node -e 'fetch(process.env.URL).then(r => r.text()).then(console.log)'
         python3 -c 'import os, urllib.request as u; print(u.urlopen(os.environ[\"URL\"]).read().decode())'"
    ));
    assert_eq!(output, "secure\nsecure\nsecure");
    server.wait().unwrap();
}

#[test]
fn a_name_that_leads_to_loopback_needs_a_grant_for_the_address() {
    let server = Server::start("local");
    for rule in ["localhost", "*"] {
        let world = World::with_hosts(&[rule]);
        let fetch = format!("import urllib.request as u; u.urlopen('http://localhost:{}/')", server.port);
        let outcome = world.run(world.python(&fetch));
        assert_eq!((outcome.ending, outcome.refused_hosts), (Ending::Exited(1), vec![server.address()]));
    }
    assert_eq!(server.requests(), [""; 0]);
}

#[test]
fn refused_hosts_can_be_named_with_no_grant_at_all() {
    let (server, mut world) = (Server::start("local"), World::new());
    world.policy.report_hosts = true;
    let fetch = format!("import urllib.request as u; u.urlopen('http://{}/')", server.address());
    assert_eq!(world.run(world.python(&fetch)).refused_hosts, [server.address()]);
    assert_eq!(server.requests(), [""; 0]);
}

#[test]
fn one_client_gets_each_answer_from_the_right_host() {
    if installed("curl") {
        let (first, second) = (Server::start("first"), Server::start("second"));
        let (first, second) = (first.address(), second.address());
        let world = World::with_hosts(&[&first, &second]);
        assert_eq!(world.shell(&format!("curl -sS -d + {first} {second} {first}")), "first+second+first+");
        assert_eq!(
            world.shell(&format!("head -c 900000 /dev/zero | curl -sS --data-binary @- {first} | wc -c")),
            "900005"
        );
    }
}

#[test]
fn hundreds_of_connections_at_once_all_get_through() {
    let server = Server::start("granted");
    let world = World::with_hosts(&[&server.address()]);
    let code = format!(
        "import asyncio
async def get():
    reader, writer = await asyncio.open_connection('127.0.0.1', {})
    writer.write(b'GET / HTTP/1.1\\r\\n\\r\\n'); await reader.readuntil(b'granted'); writer.close()
async def main(): await asyncio.gather(*(get() for _ in range(300)))
asyncio.run(main())",
        server.port
    );
    world.output(world.python(&code));
    assert_eq!(server.requests().len(), 300);
}
