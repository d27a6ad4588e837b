use serde_json::{Value, json};

use super::{assert_says, trust};
use crate::harness::site::{Site, answer};
use crate::harness::{User, outcome, trace_id};

const TOKEN: &str = "s3cret/with+signs 42";

fn caller(hosts: &[&str], http: Value, more: &str) -> User {
    let mut user = User::new();
    user.env.push(("TOKEN".into(), TOKEN.into()));
    let permissions = json!({"network": hosts, "secrets": ["TOKEN"]});
    user.skill("api", "Calls an API.", &format!("run: {}\npermissions: {permissions}\n{more}", json!({"http": http})));
    trust(&user, &["api"]);
    user
}

fn confirmed(user: &User, input: Value) -> Value {
    user.json(&["run", "api", "--yes", "--input", &input.to_string()])
}

#[test]
fn a_value_stays_in_its_place_and_no_proxy_is_used() {
    let (site, proxy) = (Site::new(|_, _| answer("200 OK", "[1]")), Site::new(|_, _| Vec::new()));
    let url =
        format!("http://{}/items/{{{{ input.id | urlencode }}}}?no={{{{ input.no }}}}&a={{{{ input.a }}}}", site.host);
    let query = json!({"tag": "{{ input.tags }}", "none": "{{ input.no }}"});
    let http = json!({"url": url, "query": query, "headers": {"X-Note": "{{ input.note }}"}});
    let mut user = caller(&[&site.host], http, "effect: read");
    user.env.extend(["http_proxy", "ALL_PROXY"].map(|name| (name.to_owned(), format!("http://{}", proxy.host))));
    let envelope = user.call("api", json!({"id": "../é?x#", "a": "1&b=2", "tags": ["x y", true]}));
    assert_eq!(envelope["data"], json!([1]), "{envelope}");
    let request = site.take().remove(0);
    assert!(request.starts_with("GET /items/..%2F%C3%A9%3Fx%23?a=1%26b%3D2&tag=x%20y&tag=true "), "{request}");
    assert!(!request.contains("x-note"));
    for input in [json!({"id": ".."}), json!({"id": "."}), json!({}), json!({"id": 1, "note": "a\r\nX-Other: b"})] {
        assert_eq!(outcome(&user.call("api", input.clone())), "invalid_input", "{input}");
    }
    let user = caller(&[&site.host], json!({"url": "http://{{ input.host }}/"}), "effect: read");
    assert_eq!(outcome(&user.call("api", json!({"host": site.host}))), "invalid_skill");
    assert_eq!((site.take().len(), proxy.take().len()), (0, 0));
}

#[test]
fn a_redirect_is_checked_like_a_first_request_and_takes_no_credentials_along() {
    let (other, closed) = (Site::new(|_, _| answer("200 OK", "there")), Site::new(|_, _| Vec::new()));
    let site = Site::new(|target, _| answer(&format!("302 Found\nLocation: http:/{target}/"), ""));
    let http = json!({"url": "{{ input.url }}", "headers": {"X-Key": "{{ secrets.TOKEN }}"}});
    let user = caller(&[&site.host, &other.host], http, "effect: read");
    let fetch = |place: String| user.call("api", json!({"url": format!("http://{place}")}));
    assert_eq!(fetch(format!("{}/{}", site.host, other.host))["data"], json!({"text": "there"}));
    assert!(site.take()[0].contains(TOKEN) && !other.take()[0].contains("x-key"));
    for envelope in [fetch(closed.host.clone()), fetch(format!("{}/{}", site.host, closed.host))] {
        assert_eq!(outcome(&envelope), "permission_denied");
        assert_says(&envelope, &closed.host);
        assert_says(&envelope, "skillway trust api");
    }
    assert!(closed.take().is_empty());
}

#[test]
fn a_secret_is_sent_but_never_shown_or_kept() {
    let site = Site::new(|_, request| answer("403 Forbidden", request));
    let http = json!({"url": format!("http://{}/", site.host), "query": {"key": "{{ secrets.TOKEN }}"}, "json": {"n": "{{ input.n }}"}});
    let user = caller(&[&site.host], http, "");
    let waiting = user.call("api", json!({"n": 7}));
    let shown = json!({"method": "POST", "url": format!("http://{}/?key=SECRET.TOKEN", site.host), "json": {"n": 7}});
    assert_eq!(waiting["approvals"][0]["run"]["http"], shown);
    let ended = user.json(&["approve", trace_id(&waiting)]);
    assert_eq!(outcome(&ended), "http_403");
    assert_says(&ended, "POST /?key=[redacted] ");
    assert!(site.take()[0].contains("key=s3cret%2Fwith%2Bsigns%2042") && !user.state_holds("s3cret"));
}

#[test]
fn the_answer_says_whether_a_write_may_have_happened() {
    let site = Site::new(|target, _| match target {
        "/lost" => Vec::new(),
        "/large" => answer("200 OK", vec![b' '; 2 << 20]),
        "/done" => answer("303 See Other\nLocation: /404", ""),
        "/409" => answer("409 Conflict", r#"{"error": {"code": "TAKEN"}}"#),
        status => answer(&format!("{} Status", &status[1..]), ""),
    });
    let http = json!({"method": "post", "url": format!("http://{}/{{{{ input.path }}}}", site.host)});
    let user = caller(&[&site.host], http.clone(), "failure_modes: {TAKEN: Choose another.}");
    for (path, code) in [("404", "http_404"), ("409", "TAKEN"), ("429", "rate_limited"), ("503", "unavailable")] {
        assert_eq!((outcome(&confirmed(&user, json!({"path": path}))), site.take().len()), (code, 1));
    }
    for path in ["500", "lost", "large", "done"] {
        let user = caller(&[&site.host], http.clone(), "");
        user.config("sandbox.output_mb = 1");
        assert_eq!(outcome(&confirmed(&user, json!({"path": path}))), "outcome_unknown", "{path}");
    }
}

#[test]
fn an_idempotent_write_is_repeated_under_one_key_unless_the_wait_is_too_long() {
    let site = Site::new(|target, _| answer(&format!("503 Busy\nRetry-After: {}", &target[1..]), ""));
    let http = json!({"method": "PUT", "url": format!("http://{}/{{{{ input.wait }}}}", site.host)});
    let user = caller(&[&site.host], http, "idempotent: true\nretry: {attempts: 1, backoff: 1ms}");
    assert_eq!(outcome(&confirmed(&user, json!({"wait": 0}))), "unavailable");
    let requests = site.take();
    assert!(requests.len() == 2 && requests[0] == requests[1] && requests[0].contains("idempotency-key: "));
    assert_eq!(confirmed(&user, json!({"wait": 3600}))["error"]["retry_after_ms"], 3_600_000);
    assert_eq!(site.take().len(), 1);
}

#[test]
fn a_write_that_found_no_server_did_not_happen_and_one_that_timed_out_may_have() {
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (address, timeout, code) in
        [(not_listening.local_addr(), "60s", "unavailable"), (silent.local_addr(), "300ms", "outcome_unknown")]
    {
        let host = address.unwrap().to_string();
        let user =
            caller(&[&host], json!({"url": format!("http://{host}/"), "json": {}}), &format!("timeout: {timeout}"));
        assert_eq!(outcome(&confirmed(&user, json!({}))), code);
    }
}

#[test]
fn any_value_arrives_as_one_segment_and_one_parameter() {
    let site = Site::new(|target, _| answer("200 OK", target));
    let url = format!("http://{}/a/{{{{ input.v }}}}/z?q={{{{ input.v }}}}", site.host);
    let user = caller(&[&site.host], json!({ "url": url }), "effect: read");
    let pieces =
        ["..", "/", "\\", "?", "#", "&", "=", "%2e", "%", "+", " ", "\n", "\u{1}", "\u{2}", "@", "天", "{{ 1 }}"];
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..12 {
        let value: String = (0..8).filter_map(|_| random.choice(pieces)).collect();
        let envelope = user.call("api", json!({ "v": value }));
        let (path, query) = envelope["data"]["text"].as_str().unwrap().split_once('?').unwrap();
        let parameters =
            axum::extract::Query::<Vec<(String, String)>>::try_from_uri(&format!("/?{query}").parse().unwrap());
        assert_eq!(parameters.unwrap().0, [("q".to_owned(), value)]);
        assert_eq!(path.split('/').collect::<Vec<_>>(), ["", "a", &query[2..], "z"]);
    }
}

#[test]
fn a_write_that_timed_out_while_connecting_did_not_happen() {
    let never_shakes_hands = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = never_shakes_hands.local_addr().unwrap().to_string();
    let user = caller(&[&host], json!({"url": format!("https://{host}/"), "json": {}}), "timeout: 300ms");
    assert_eq!(outcome(&confirmed(&user, json!({}))), "timeout");
}
