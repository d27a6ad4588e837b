//! The encoder against its references, and downloads against a local server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use skillway_encoder::matrix::MatrixWriter;
use skillway_encoder::{ENGLISH, Encoder, Hub, MULTILINGUAL, Pinned, PinnedFile, vector};

/// The ids are those of Hugging Face's `tokenizers`; the vectors, in thousandths, are from a float32 forward pass.
#[derive(Deserialize)]
struct Reference {
    model: String,
    text: String,
    ids: Vec<u32>,
    vector: Option<Vec<f32>>,
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[test]
fn tokens_and_vectors_agree_with_the_references() {
    for (name, model) in [("english", &ENGLISH), ("multilingual", &MULTILINGUAL)] {
        let folder = match Hub::from_env().fetch(model, &|_, _| {}) {
            Ok(folder) => folder,
            Err(error) => {
                assert!(std::env::var_os("CI").is_none(), "{error}");
                writeln!(std::io::stderr(), "skipped the {name} model: {error}").unwrap();
                continue;
            }
        };
        let encoder = Encoder::open(&folder, Path::new(env!("CARGO_TARGET_TMPDIR"))).unwrap();
        let references =
            include_str!("reference.jsonl").lines().map(|line| serde_json::from_str::<Reference>(line).unwrap());
        for Reference { text, ids, vector, .. } in references.filter(|reference| reference.model == name) {
            assert_eq!(encoder.tokenize(&text, 128), ids, "{name}: {text:?}");
            let Some(mut expected) = vector else { continue };
            vector::rescale(&mut expected, 1.0);
            let alone = encoder.encode(&[&text], 128);
            assert!(dot(&alone, &expected) > 0.995, "{name}: {text:?}: {}", dot(&alone, &expected));
            assert_eq!(encoder.encode(&["", "other words", &text], 128)[2 * alone.len()..], alone);
        }
    }
}

#[test]
fn products_are_close_to_those_of_floats_at_any_shape() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..40 {
        let (width, rows, count) = (8 * random.usize(1..20), random.usize(1..200), random.usize(1..15));
        let values: Vec<f32> = (0..(rows + count) * width).map(|_| random.f32() - 0.5).collect();
        let (stored, vectors) = values.split_at(rows * width);
        let (mut writer, mut copy) = (MatrixWriter::new(width), MatrixWriter::new(width));
        stored.chunks(width).for_each(|row| writer.push(row));
        (0..rows).for_each(|row| copy.copy(&writer.matrix(), row));
        let products = copy.matrix().dot(vectors);
        let expected = vectors.chunks(width).flat_map(|vector| stored.chunks(width).map(move |row| dot(vector, row)));
        assert_eq!(products.len(), rows * count);
        // Evenly spread values get the largest step, since neighbours are often large together.
        assert!(products.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 0.08));
    }
}

#[test]
fn a_folder_that_is_no_model_is_refused_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let error = Encoder::open(folder.path(), folder.path()).err().unwrap().to_string();
    assert!(error.contains("config.json"), "{error}");
}

const TINY: Pinned = Pinned {
    repository: "test/tiny",
    revision: "abc",
    files: &[PinnedFile {
        name: "weights",
        size: 11,
        sha256: "b94d27b9934d3e08a52e52d7da7dabfac484efe37a5380ee9088f7ace2efcde9",
    }],
};

/// Gives each reply to one request, and then returns the requests' heads.
fn serve(cache: &Path, replies: &'static [&'static str]) -> (Hub, std::thread::JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |reply: &&str| {
        let (mut stream, _) = listener.accept().unwrap();
        let head: Vec<String> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        stream.write_all(reply.as_bytes()).unwrap();
        head.join("\n").to_lowercase()
    };
    let hub =
        Hub { cache: cache.into(), assets: cache.into(), endpoint, offline: false, patience: Duration::from_secs(60) };
    (hub, std::thread::spawn(move || replies.iter().map(answer).collect()))
}

#[test]
fn a_download_that_is_wrong_or_cut_short_leaves_no_model_and_is_resumed() {
    let cache = tempfile::tempdir().unwrap();
    let replies = &[
        "HTTP/1.1 200 OK\r\ncontent-length: 11\r\n\r\n<a portal!>",
        "HTTP/1.1 200 OK\r\ncontent-length: 11\r\n\r\nhello",
        "HTTP/1.1 503 Service Unavailable\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
        "HTTP/1.1 206 Partial Content\r\nconnection: close\r\n\r\n wo",
        "HTTP/1.1 206 Partial Content\r\ncontent-length: 3\r\n\r\nrld",
    ];
    let (hub, server) = serve(cache.path(), replies);
    let offline = Hub { offline: true, ..hub.clone() }.fetch(&TINY, &|_, _| {}).unwrap_err();
    assert!(offline.to_string().contains("HF_HUB_OFFLINE"));
    assert!(hub.fetch(&TINY, &|_, _| {}).unwrap_err().to_string().contains("wrong SHA-256"));
    assert!(hub.fetch(&TINY, &|_, _| {}).unwrap_err().to_string().contains("503") && hub.cached(&TINY).is_none());
    let folder = hub.fetch(&TINY, &|_, _| {}).unwrap();
    assert_eq!(folder, cache.path().join("models--test--tiny/snapshots/abc"));
    assert_eq!(std::fs::read(folder.join("weights")).unwrap(), b"hello world");
    let requests = server.join().unwrap();
    assert!(requests[3].starts_with("get /test/tiny/resolve/abc/weights") && requests[3].contains("range: bytes=5-"));
    assert!(requests[4].contains("range: bytes=8-"));
}

#[test]
fn those_who_wait_for_a_stalled_download_share_its_failure() {
    let (cache, silent) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (endpoint, patience) = (format!("http://{}", silent.local_addr().unwrap()), Duration::from_secs(2));
    let hub = Hub { cache: cache.path().into(), assets: cache.path().into(), endpoint, offline: false, patience };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!(hub.fetch(&TINY, &|_, _| {}).unwrap_err().to_string().contains("timed out")));
        }
    });
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1);
}
