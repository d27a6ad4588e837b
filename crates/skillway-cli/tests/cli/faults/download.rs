//! The routing model, from a hub of the test's own that serves the real files.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{files, flip_a_byte, halve};
use crate::harness::site::{Site, answer};
use crate::harness::{User, skip, wait_until};
use crate::http::server::at_once;

const WEIGHTS: &str = "model.safetensors";

/// The folder of the English model in this machine's own cache.
fn real_model() -> Option<PathBuf> {
    let folder = skillway_encoder::Hub::from_env().fetch(&skillway_encoder::ENGLISH, &|_, _| {});
    folder.inspect_err(|error| skip(&error.to_string())).ok()
}

#[test]
fn a_killed_download_goes_on_and_a_damaged_model_is_replaced() {
    static STALLS: AtomicBool = AtomicBool::new(true);
    let Some(model) = real_model() else { return };
    let hub = Site::new(move |target, request| {
        let bytes = fs::read(model.join(target.rsplit('/').next().unwrap())).unwrap();
        let from = request.lines().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
        match from {
            Some(from) => {
                wait_until("the hub is back", || !STALLS.load(Ordering::SeqCst));
                answer("206 Partial Content", &bytes[from..])
            }
            None if target.ends_with(WEIGHTS) && STALLS.load(Ordering::SeqCst) => {
                answer("200 OK", &bytes)[..1 << 20].to_vec()
            }
            None => answer("200 OK", bytes),
        }
    });
    let mut user = super::library();
    user.write("state/config.toml", "");
    let cache = user.path("hub");
    user.env.extend(["HF_HUB_CACHE", "HF_ASSETS_CACHE"].map(|name| (name.into(), cache.display().to_string())));
    user.env.extend([("HF_ENDPOINT".into(), format!("http://{}", hub.host)), ("HF_HUB_OFFLINE".into(), String::new())]);
    let route = |user: &User| {
        let ran = user.run(&["--json", "route", "will it be sunny tomorrow"]);
        assert!(!ran.stderr.contains("keywords only"), "{}", ran.stderr);
        ran.json()
    };

    let mut first = user.command(&["index"]).stderr(Stdio::null()).spawn().unwrap();
    wait_until("it asks for the rest", || hub.take().iter().any(|request| request.contains("range: ")));
    first.kill().and_then(|()| first.wait()).unwrap();
    STALLS.store(false, Ordering::SeqCst);
    let routed = at_once(3, |_| route(&user));
    assert!(routed.iter().all(|one| *one == routed[0] && one["candidates"][0]["name"] == "weather"));
    assert!(matches!(&hub.take()[..], [only] if only.contains("range: ")));

    flip_a_byte(&files(&cache, ".model")[0]);
    assert_eq!((route(&user), hub.take().len()), (routed[0].clone(), 0));
    for damage in [flip_a_byte, halve] {
        damage(&files(&cache, WEIGHTS)[0]);
        assert_eq!((route(&user), hub.take().len()), (routed[0].clone(), 1));
    }

    flip_a_byte(&files(&cache, "tokenizer.json")[0]);
    user.env.push(("HF_HUB_OFFLINE".into(), "1".into()));
    assert!(user.run(&["route", "weather"]).stderr.contains("tokenizer.json is damaged"));
}
