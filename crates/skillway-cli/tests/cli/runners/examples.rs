use std::process::Command;

use serde_json::json;

use super::trust;
use crate::harness::site::{Site, answer};
use crate::harness::{User, outcome, repository, skip};

/// A copy of the example library in which each `(file, text, replacement)` is applied.
fn examples(edits: &[(&str, &str, &str)]) -> User {
    let user = User::new();
    let library = repository().join("examples/skills/.");
    assert!(Command::new("cp").arg("-R").arg(library).arg(user.path("skills")).status().unwrap().success());
    for (file, text, replacement) in edits {
        let file = format!("skills/domains/{file}");
        user.write(&file, user.read(&file).replace(text, replacement).replace("https://127", "http://127"));
    }
    user
}

#[test]
fn weather_is_cached_and_has_a_fallback() {
    let site = Site::new(|target, _| match target.split('?').next().unwrap() {
        "/New%20York" => answer("200 OK", r#"{"current_condition": [{"temp_C": "3", "windspeedKmph": "9"}]}"#),
        "/v1/search" => answer("200 OK", r#"{"results": [{"latitude": 59.9, "longitude": 10.7}]}"#),
        "/v1/forecast" => answer("200 OK", r#"{"current": {"temperature_2m": -4.2, "wind_speed_10m": 11.8}}"#),
        _ => answer("503 Busy", ""),
    });
    let mut edits = vec![("web/weather/skillway.yaml", "[wttr.in]", "['wttr.in']")];
    edits.push(("web/weather/skillway.yaml", "wttr.in", &site.host));
    for file in ["web/weather-backup/skillway.yaml", "web/weather-backup/scripts/current.py"] {
        edits.extend(["geocoding-api.open-meteo.com", "api.open-meteo.com"].map(|host| (file, host, &*site.host)));
    }
    let user = examples(&edits);
    trust(&user, &["weather", "weather-backup"]);
    for _ in 0..2 {
        assert_eq!(user.call("weather", json!({"city": "New York"}))["reply"], "New York: 3 °C, wind 9 km/h.");
    }
    assert_eq!(site.take().len(), 1);
    let backup = user.call("weather", json!({"city": "Oslo"}));
    assert_eq!(
        (&backup["reply"], &backup["degraded"]),
        (&json!("Oslo: -4 °C, wind 12 km/h."), &json!(true)),
        "{backup}"
    );
}

#[test]
fn team_message_waits_for_a_person_and_has_its_own_codes() {
    let site = Site::new(|target, _| match target {
        "/channels/ops/messages" => answer("201 Created", r#"{"message_id": "m1"}"#),
        _ => answer("409 Conflict", r#"{"code": "CHANNEL_ARCHIVED"}"#),
    });
    let mut user = examples(&[("office/team-message/skillway.yaml", "chat.example.com", &site.host)]);
    user.env.push(("CHAT_TOKEN".into(), "chat-token".into()));
    trust(&user, &["team-message"]);
    assert_eq!((outcome(&user.json(&["ask", "/notify ops hello"])), site.take().len()), ("needs_approval", 0));
    assert_eq!(user.json(&["ask", "--yes", "/notify ops hello"])["reply"], "Sent to ops.");
    assert!(site.take()[0].contains("Bearer chat-token"));
    assert_eq!(outcome(&user.json(&["ask", "--yes", "/notify sales hello"])), "CHANNEL_ARCHIVED");
}

#[test]
fn web_extract_reads_plain_and_scripted_pages() {
    let site = Site::new(|target, _| {
        let page = match target {
            "/lamp" => {
                r#"<script type="application/ld+json">{"@type": "Product", "name": "Lamp",
                "offers": {"price": "19.90", "priceCurrency": "EUR"}}</script><table><tr><th>Power</th><td>5 W</td></tr>"#
            }
            "/built" => {
                r#"<body><script>document.body.innerHTML = '<h1>Fan</h1><b itemprop=price>$1,020.50</b>'</script>"#
            }
            _ => "<title>Vase</title>",
        };
        answer("200 OK\nContent-Type: text/html", page)
    });
    let user = examples(&[("web/web-extract/skillway.yaml", "\"*\"", &format!("{:?}", site.host))]);
    trust(&user, &["web-extract"]);
    let extract = |page: &str| user.call("web-extract", json!({"url": format!("http://{}/{page}", site.host)}));
    let lamp = json!({"title": "Lamp", "price": 19.9, "currency": "EUR", "specification": {"Power": "5 W"}});
    assert_eq!(extract("lamp")["data"], lamp);
    assert_eq!(
        extract("vase")["data"],
        json!({"title": "Vase", "price": null, "currency": null, "specification": null})
    );
    if !std::path::Path::new("/usr/bin/chromium").exists() {
        return skip("Chromium is not installed");
    }
    let built = extract("built");
    assert_eq!(built["data"]["price"], 1020.5, "{built}");
}
