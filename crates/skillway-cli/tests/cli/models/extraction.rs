//! A model's values are proposals.

use serde_json::{Value, json};

use super::server::{Scripted, Server, says};
use crate::harness::User;

const CONTRACT: &str = "run: {command: [cat]}
input:
  dish: {type: string, required: true}
  guests: {type: integer, maximum: 20}
  day: {type: string, format: date}
  pin: {type: string, sensitive: true}
checks: {input: [{assert: \"input.dish != 'poison'\", message: not on the menu}]}";

fn cook(server: &Server) -> User {
    let user = User::new();
    user.config(&server.only_for("extract"));
    user.skill("cook", "Cooks.", CONTRACT);
    user
}

fn cites(field: &str, quote: &str, value: Value) -> Scripted {
    says(json!({field: {"quote": quote, "value": value}}))
}

fn step(server: &Server, request: &str) -> Value {
    cook(server).json(&["plan", "--skill", "cook", request])["steps"][0].clone()
}

#[test]
fn a_cited_value_is_bound_and_the_binders_own_are_kept() {
    let said = json!({"dish": {"quote": "Lentil soup", "value": "lentil soup"}, "guests": {"quote": "4", "value": 9}});
    let server = Server::start([says(format!("```json\n{said}\n```"))]);
    let step = step(&server, "make lentil soup for 4 guests");
    assert_eq!((&step["input"], &step["missing"]), (&json!({"guests": 4, "dish": "lentil soup"}), &json!([])));
    assert_eq!(step["sources"]["dish"], json!({"words": "lentil soup", "how": "model"}));
    assert_eq!(server.received().len(), 1);
}

#[test]
fn a_value_that_the_request_does_not_support_is_dropped_after_one_repair() {
    for (request, field, quote, value) in [
        ("make something warm", "dish", "soup", json!("soup")),
        ("make something warm", "dish", "something warm", json!("soup")),
        ("make anything but soup", "dish", "soup", json!("soup")),
        ("make soup or stew", "dish", "soup", json!("soup")),
        ("make a soupcon", "dish", "soup", json!("soup")),
        ("we are 15 tonight", "guests", "5", json!(5)),
        ("we are 1.5 hours late", "guests", "5", json!(5)),
        ("cook on 2027-03-12", "guests", "12", json!(12)),
        ("cook on 03/04/2027", "day", "03/04/2027", json!("2027-03-04")),
    ] {
        let server = Server::start([cites(field, quote, value)]);
        let step = step(&server, request);
        assert!(step["input"][field].is_null(), "{request}: {step}");
        assert!(server.received().len() <= 2);
    }
}

#[test]
fn a_failed_check_is_repaired_once_and_then_asked_about() {
    let request = "for the poison tasters make stew";
    let server = Server::start([cites("dish", "poison", json!("poison")), cites("dish", "stew", json!("stew"))]);
    assert_eq!(step(&server, request)["input"], json!({"dish": "stew"}));
    assert!(server.sent(1).contains("not on the menu"));

    let server = Server::start([cites("guests", "90", json!(90)), says("{}")]);
    let step = step(&server, "we are 90");
    assert_eq!((&step["input"], &step["missing"]), (&json!({}), &json!(["dish", "guests"])));
}

#[test]
fn nonsense_leaves_the_binding_as_it_was() {
    let server = Server::start([says("Soup!")]);
    let ran = cook(&server).run(&["--json", "plan", "--skill", "cook", "make soup for 4 guests"]);
    assert_eq!(ran.json()["steps"][0]["input"], json!({"guests": 4}));
    assert!(ran.stderr.contains("going on without it"));
}

#[test]
fn a_sensitive_value_that_a_model_read_stays_out_of_the_journal() {
    let cited = |words: &str| json!({"quote": words, "value": words});
    let server = Server::start([says(json!({"dish": cited("soup"), "pin": cited("swordfish")}))]);
    let user = cook(&server);
    assert_eq!(
        user.json(&["ask", "/cook soup, the door opens to swordfish"])["data"],
        json!({"dish": "soup", "pin": "[redacted]"})
    );
    assert!(!user.state_holds("swordfish"));
}

#[test]
fn a_key_pays_for_each_model_call_and_goes_without_once_it_cannot() {
    let model = Server::start([cites("dish", "lentil soup", json!("lentil soup"))]);
    let user = cook(&model);
    let server = crate::http::server::Server::start(&user);
    let client = server.new_client(&user, &["app", "--quota", "2/day"]);
    let plan = || client.post("/v1/plan", json!({"request": "make lentil soup", "skill": "cook"})).body;
    let missing = [plan(), plan(), plan()].map(|plan| plan["steps"][0]["missing"].clone());
    assert_eq!((missing, model.received().len()), ([json!([]), json!([]), json!(["dish"])], 2));
}
