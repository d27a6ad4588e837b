use serde_json::json;

use crate::harness::{User, trace_id};
use crate::http::server::{Client, Reply, Server, library, new_key};

struct Visitor {
    client: Client,
    token: String,
}

fn text(reply: &Reply) -> &str {
    reply.body.as_str().unwrap()
}

impl Visitor {
    fn new(server: &Server, user: &User, key: &[&str]) -> Self {
        let reply = server.anonymous().send("POST /console/sign-in", &format!("key={}", new_key(user, key)));
        let client = server.anonymous().with("Cookie", reply.header("set-cookie").unwrap().split(';').next().unwrap());
        let token = text(&client.get("/console")).split_once(r#"name="token" value=""#).unwrap().1[..64].to_owned();
        Self { client, token }
    }

    fn post(&self, path: &str, fields: &str) -> Reply {
        self.client.send(&format!("POST {path}"), &format!("token={}&{fields}", self.token))
    }
}

#[test]
fn the_cookie_is_not_the_key_and_ends_with_signing_out_or_revoking() {
    let user = library();
    let server = Server::start(&user);
    assert_eq!(server.anonymous().get("/").header("location"), Some("/console"));
    let page = server.anonymous().get("/console/runs");
    assert_eq!(page.status, 401);
    assert!(page.header("content-security-policy").unwrap().starts_with("default-src 'none'"));

    let key = new_key(&user, &["app"]);
    let signed = server.anonymous().send("POST /console/sign-in", &format!("key={key}&next=//elsewhere.example"));
    let cookie = signed.header("set-cookie").unwrap();
    assert!(cookie.ends_with("HttpOnly; SameSite=Strict") && !cookie.contains(&key[3..]), "{cookie}");
    assert_eq!(signed.header("location"), Some("/console"));

    let (leaving, revoked) = (Visitor::new(&server, &user, &["one"]), Visitor::new(&server, &user, &["two"]));
    assert_eq!(leaving.client.get("/v1/skills").status, 401);
    assert_eq!(leaving.post("/console/sign-out", "").status, 303);
    user.run(&["keys", "revoke", "two"]);
    assert_eq!([leaving, revoked].map(|visitor| visitor.client.get("/console").status), [401, 401]);
}

#[test]
fn every_form_needs_its_sessions_token_and_this_origin() {
    let user = library();
    let server = Server::start(&user);
    let visitor = Visitor::new(&server, &user, &["all", "--role", "call,approve,review,publish"]);
    let others_token = Visitor { client: visitor.client.clone(), ..Visitor::new(&server, &user, &["other"]) };
    let from = |name, value| Visitor { client: visitor.client.with(name, value), token: visitor.token.clone() };
    let (sibling, elsewhere) = (from("Sec-Fetch-Site", "same-site"), from("Origin", "http://elsewhere.example"));
    for form in ["skills/echo", "ask", "route", "runs/1", "runs/1/cancel", "approvals", "releases/echo", "sign-out"] {
        for forger in [&others_token, &sibling, &elsewhere] {
            assert_eq!(forger.post(&format!("/console/{form}"), "input.text=hi&request=echo").status, 403, "{form}");
        }
    }
    assert_eq!(elsewhere.post("/console/sign-in", &format!("key={}", new_key(&user, &["third"]))).status, 403);
    assert_eq!(user.json(&["runs"])["runs"], json!([]));
    assert_eq!(visitor.post("/console/skills/echo", "input.text=hi").status, 303);
}

#[test]
fn a_key_has_the_roles_scope_and_rate_that_it_has_in_the_api() {
    let user = library();
    let server = Server::start(&user);
    let anothers =
        format!("/console/runs/{}", trace_id(&server.new_client(&user, &["shop"]).run("pay", json!({})).body));

    let narrow = Visitor::new(&server, &user, &["narrow", "--skill", "echo"]);
    assert!(text(&narrow.client.get("/console")).contains(">1 skill<"));
    let statuses = ["/console/skills/pay", &anothers, "/console/approvals"].map(|path| narrow.client.get(path).status);
    assert_eq!((statuses, narrow.client.get("/console/report").status), ([404, 404, 403], 403));
    assert!(!text(&narrow.client.get("/console/runs?caller=key:shop")).contains(&anothers));

    let operator = Visitor::new(&server, &user, &["operator", "--role", "call,administer"]);
    assert!(text(&operator.client.get("/console/runs")).contains(&anothers));
    let page = operator.client.get(&anothers);
    assert!(page.status == 200 && !text(&page).contains(user.path("").to_str().unwrap()), "{}", page.body);
    assert_eq!(operator.post(&format!("{anothers}/cancel"), "").status, 404);
    assert_eq!(operator.post("/console/approvals", "decision=reject").status, 403);

    let approver = Visitor::new(&server, &user, &["approver", "--role", "approve"]);
    assert_eq!(approver.post("/console/skills/echo", "input.text=hi").status, 403);
    for shown in ["", "&fingerprint=another"] {
        let fields = format!("decision=approve&run={}{shown}", anothers.rsplit('/').next().unwrap());
        assert_eq!(approver.post("/console/approvals", &fields).status, 409);
    }

    let slow = Visitor::new(&server, &user, &["slow", "--rate", "2/day"]);
    assert_eq!(slow.client.get("/console").status, 429);
    assert_eq!(slow.post("/console/sign-out", "").status, 303);
}

#[test]
fn a_sensitive_output_is_shown_once() {
    let user = library();
    user.shell_skill(
        "mint",
        r#"echo '{"pin": "'$((4000 + 711))'-x"}'"#,
        "output: {pin: {type: string, sensitive: true}}",
    );
    let server = Server::start(&user);
    let visitor = Visitor::new(&server, &user, &["app"]);
    let begun = visitor.post("/console/skills/mint", "");
    let is_shown = || text(&visitor.client.get(begun.header("location").unwrap())).contains("4711-x");
    crate::harness::wait_until("the result is shown", is_shown);
    assert!(!is_shown());
}

#[test]
fn no_markdown_gives_a_tag_or_link_beyond_the_harmless_ones() {
    const PIECES: &str = "[,],(,),![,](,<,>,\",',`,```,\n,\n\n,\n- ,\n# ,|,\n|-|\n,*, ,a,&#58;,\\,javascript:,data:,\
                          https://a.example,a@b.example,<script>,<img src=x>,<!--,[a]: , onclick=x";
    const HARMLESS: &str = "p a em strong code pre ul ol li blockquote br hr h3 h4 h5 h6 table thead tbody tr th td";
    let (user, pieces, mut chance) = (User::new(), PIECES.split(',').collect::<Vec<_>>(), fastrand::Rng::with_seed(9));
    for number in 0..200 {
        let body: String = (0..120).map(|_| pieces[chance.usize(..pieces.len())]).collect();
        user.write(&format!("skills/s{number}/SKILL.md"), format!("---\ndescription: Odd.\n---\nText {body}"));
    }
    let server = Server::start(&user);
    let (visitor, mut links) = (Visitor::new(&server, &user, &["app"]), 0);
    for number in 0..200 {
        let page = visitor.client.get(&format!("/console/skills/s{number}"));
        let prose = text(&page).split_once(r#"<div class="prose">"#).unwrap().1.split_once("</div>").unwrap().0;
        for tag in prose.split('<').skip(1).map(|rest| rest.split_once('>').unwrap().0.trim_matches(['/', ' '])) {
            let (name, attributes) = tag.split_once(' ').unwrap_or((tag, ""));
            assert!(HARMLESS.split(' ').any(|harmless| harmless == name), "{tag}");
            let is_known = |key: &str| ["", "href=", "title=", "class="].contains(&key.trim());
            assert!(attributes.split('"').step_by(2).all(is_known), "{tag}");
            if let Some(address) = attributes.strip_prefix("href=\"") {
                assert!(address.starts_with("https://") || address.starts_with("mailto:"), "{tag}");
                links += 1;
            }
        }
    }
    assert!(links > 0);
}

#[test]
fn runs_are_paged_with_their_filter_kept() {
    let user = library();
    user.skill("plain", "Is only instructions.", "");
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app"]);
    app.echo();
    (0..52).for_each(|_| drop(app.run("plain", json!({}))));
    let operator = Visitor::new(&server, &user, &["operator", "--role", "administer"]);
    let first = operator.client.get("/console/runs?skill=plain");
    let older = text(&first).split_once(r#"rel="next" href=""#).unwrap().1.split('"').next().unwrap();
    let second = operator.client.get(&older.replace("&amp;", "&"));
    assert_eq!([&first, &second].map(|page| text(page).matches("/console/runs/").count()), [50, 2]);
}
