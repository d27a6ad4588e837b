//! No socket is opened here: the look-up is a closure.

use super::*;

/// The addresses allowed, or the rule that is missing, when `host` resolves to `found`.
fn decide(rules: &[&str], host: &str, found: &[&str]) -> Result<String, String> {
    let rules: Vec<HostRule> = rules.iter().map(|rule| rule.parse().unwrap()).collect();
    resolve_with(&rules, host, 80, |_| Ok(found.iter().map(|address| address.parse().unwrap()).collect()))
        .map(|addresses| addresses.iter().map(|address| address.ip().to_string()).collect::<Vec<_>>().join(" "))
        .map_err(|error| error.missing_rule().map_or("invalid".into(), String::from))
}

#[test]
fn rules_are_read_as_people_write_them() {
    let same = ["*", "*:443", "*.example.com", "127.0.0.1:8080", "[::1]:80"].map(|text| (text, text));
    for (text, canonical) in same.into_iter().chain([(" API.Example.com. ", "api.example.com"), ("::1", "[::1]")]) {
        assert_eq!(text.parse::<HostRule>().unwrap().to_string(), canonical);
    }
    for text in
        ["", "https://a.com", "a.com/x", "a.com:0", "a.com:", "a.*.com", "*a.com", "*.", "*.1.2.3.4", "u@a.com", "a b"]
    {
        assert!(text.parse::<HostRule>().is_err(), "{text}");
    }
}

#[test]
fn a_rule_matches_its_own_hosts_only() {
    let matches = |rule: &str, host, port| rule.parse::<HostRule>().unwrap().matches(host, port);
    assert!(matches("a.com", "A.com.", 443) && matches("*.a.com", "x.y.a.com", 1) && matches("[::1]", "[::1]", 1));
    assert!(
        !matches("a.com", "x.a.com", 1) && !matches("a.com", "a.com.b.com", 1) && !matches("a.com:443", "a.com", 80)
    );
    assert!(!matches("*.a.com", "a.com", 1) && !matches("*.a.com", "xa.com", 1) && !matches("*", "10.0.0.1", 1));
}

#[test]
fn a_private_address_needs_a_rule_that_names_it() {
    assert_eq!(decide(&["a.com"], "a.com", &["10.0.0.1", "8.8.8.8"]), Ok("8.8.8.8".into()));
    assert_eq!(decide(&["a.com"], "a.com", &["10.0.0.1"]), Err("10.0.0.1:80".into()));
    assert_eq!(decide(&["a.com", "10.0.0.1:81"], "a.com", &["10.0.0.1"]), Err("10.0.0.1:80".into()));
    assert_eq!(decide(&["a.com", "10.0.0.1:80"], "a.com", &["10.0.0.1"]), Ok("10.0.0.1".into()));
    assert_eq!(decide(&["*"], "[::ffff:127.0.0.1]", &[]), Err("127.0.0.1:80".into()));
    assert_eq!(decide(&["*"], "0x7f.1", &["127.0.0.1"]), Err("127.0.0.1:80".into()));
    assert_eq!(decide(&["*"], "a.com\u{1b}[2J", &["8.8.8.8"]), Err("invalid".into()));
}

#[test]
fn an_ungranted_name_is_never_looked_up() {
    let result = resolve_with(&["a.com".parse().unwrap()], "data.b.com", 80, |_| panic!("looked up"));
    assert!(matches!(result, Err(HostError::NotGranted(_))));
}

#[test]
fn only_the_public_internet_is_public() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.0.1 198.18.0.1 224.0.0.1 \
        255.255.255.255 :: ::1 ::127.0.0.1 fd00::1 fe80::1 ff02::1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1";
    for (addresses, public) in
        [(private, false), ("8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 64:ff9b::8.8.8.8", true)]
    {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), public, "{address}");
        }
    }
}

#[test]
fn any_rule_that_parses_survives_printing_and_covers_itself() {
    let pieces = ["a", "B", ".", "*", "*.", ":", "::", "80", "[", "]", "1.2.3.4", "-", "é", " ", "ffff:"];
    let mut random = fastrand::Rng::with_seed(1);
    let texts = (0..20_000).map(|_| (0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]).collect());
    let rules: Vec<HostRule> = texts.filter_map(|text: String| text.parse().ok()).collect();
    assert!(rules.len() > 1000);
    for rule in rules {
        assert!(rule.covers(&rule), "{rule}");
        assert_eq!(rule.to_string().parse(), Ok(rule));
    }
}
