use skillway_router::{Chosen, Decision, Lesson, MAX_REQUEST_BYTES, RouteOptions, Router};
use skillway_skill::Code;

use crate::{Library, matched, route};

fn office() -> Library {
    Library::new(&[
        ("weather", "Forecast rain and wind for a city"),
        ("pdf-merge", "Merge PDF files into one document"),
        ("mailer", "Send an email message"),
        ("home", "Switch the lights"),
        ("deploy", "Deploy the service to production\ndisable-model-invocation: true"),
    ])
}

#[test]
fn a_named_skill_is_chosen_and_the_naming_words_are_dropped() {
    let router = office().open();
    for (request, name, rest) in [
        ("/mailer forecast rain", "mailer", "forecast rain"),
        ("$deploy now", "deploy", "now"),
        ("ship it with $deploy", "deploy", "ship it with"),
        ("Use the PDF merge skill to send an email", "pdf-merge", "send an email"),
        ("please use skill `mailer`: hello", "mailer", "hello"),
        ("请使用weather技能查一下", "weather", "查一下"),
        ("use the skill called mailer", "mailer", ""),
        ("If not, use the mailer skill", "mailer", "If not"),
        ("用 weather skill 查一下", "weather", "查一下"),
        ("使用技能 weather 查一下", "weather", "查一下"),
        ("/weather北京", "weather", "北京"),
    ] {
        let route = route(&router, request);
        assert_eq!(
            (route.chosen, route.matched().unwrap().name.as_str(), route.request.as_str()),
            (Chosen::Named, name, rest)
        );
    }
    for request in [
        "do not use the mailer skill",
        "what is in $HOME",
        "list /home for me",
        "/home/me/a.pdf merge",
        "不要用mailer技能",
    ] {
        assert_eq!(route(&router, request).chosen, Chosen::Ranked, "{request}");
    }
}

#[test]
fn a_skill_that_the_request_refuses_is_no_candidate() {
    let router = office().open();
    for request in [
        "do not use the weather skill",
        "I don't want you to use the weather skill; forecast the rain, then send an email message",
        "forecast the rain without the weather skill",
        "never use $weather",
        "别使用weather技能",
        "不要调用 weather 技能",
    ] {
        for part in router.route_parts(request, &RouteOptions::default()).unwrap() {
            assert!(part.route.candidates.iter().all(|one| one.name != "weather"), "{request}");
        }
    }
    for request in ["don't forget to use the weather skill", "why not use the weather skill?", "能不能用weather技能"]
    {
        assert_eq!(route(&router, request).chosen, Chosen::Named, "{request}");
    }
}

#[test]
fn a_deprecated_skill_loses_to_one_that_fits_a_little_less() {
    let library = office();
    library.skill("old", "Resize photos and crop images and rotate pictures\ndeprecated: true");
    assert_eq!(matched(&library.open(), "resize photos, crop images, rotate").as_deref(), Some("old"));
    library.skill("new", "Resize photos and crop images and pictures");
    assert_eq!(route(&library.open(), "resize photos, crop images, rotate").candidates[0].name, "new");
}

#[test]
fn one_everyday_word_in_common_is_no_match() {
    let router = Library::new(&[
        ("weather", "Get the forecast for a city. Use when someone wants it."),
        ("currency", "Convert an amount between two currencies"),
        ("orders", "根据订单号查询订单状态和物流信息"),
    ])
    .open();
    for request in ["get me a taxi", "book a table for two", "I want to use vim", "下单一份午饭"] {
        assert_eq!(matched(&router, request), None, "{request}");
    }
}

#[test]
fn manual_only_and_filtered_skills_are_never_candidates() {
    let router = office().open();
    assert!(route(&router, "deploy the service to production").candidates.iter().all(|one| one.name != "deploy"));
    let options = RouteOptions { filter: Some(&|entry| entry.name() == "weather"), ..RouteOptions::default() };
    let route = router.route("/mailer send an email", &options).unwrap();
    assert_eq!((route.decision, route.candidates.len()), (Decision::None, 1));
}

#[test]
fn rules_come_before_ranking_by_priority() {
    let library = office();
    library.skill("low", "Low\nrules: [{keywords: [broadcast, 广播]}]");
    library.skill("high", "High\nrules: [{regex: '^broadcast \\d+'}]\npriority: 5");
    let router = library.open();
    assert_eq!(route(&router, "Broadcast the rain forecast").chosen, Chosen::Rule);
    for (request, name) in [
        ("Broadcast the rain forecast", "low"),
        ("请广播一下", "low"),
        ("broadcast 12", "high"),
        ("rebroadcasted rain forecast", "weather"),
    ] {
        assert_eq!(matched(&router, request).as_deref(), Some(name), "{request}");
    }
}

#[test]
fn twins_are_a_suggestion_unless_their_authors_settle_it() {
    for (first, second, winner) in
        [("", "", None), ("", "\nspecificity: 0.9", Some("b")), ("\ndeprecated: true", "", Some("b"))]
    {
        let library = office();
        library.skill("a", &format!("Resize photos and crop images{first}"));
        library.skill("b", &format!("Resize photos and crop images{second}"));
        let route = route(&library.open(), "resize and crop these photos");
        assert_eq!(route.matched().map(|leader| leader.name.as_str()), winner);
        assert_ne!(route.decision, Decision::None);
    }
}

#[test]
fn what_a_skill_is_not_for_counts_against_it() {
    for (warning, configured) in
        [(". Do not use for scanned pages.", false), ("\nnot_for: [scanned pages]", false), ("", true)]
    {
        let library = Library::new(&[
            ("pdf", &format!("Extract text from PDF files{warning}")),
            ("ocr", "Recognise text in pictures"),
        ]);
        let mut options = library.options();
        options.not_for.extend(configured.then(|| ("pdf".to_owned(), vec!["scanned pages".to_owned()])));
        let router = Router::open(options).unwrap();
        assert_eq!(matched(&router, "extract the text from this PDF").as_deref(), Some("pdf"));
        let route = route(&router, "extract the text from these scanned PDF pages");
        assert!(route.matched().is_none());
        assert!(route.candidates.iter().any(|one| one.why.contains("not for \"scanned pages\"")), "{route:?}");
    }
}

#[test]
fn the_latest_lesson_on_a_request_holds() {
    let library = office();
    let router = library.open();
    let lesson =
        |skill: Option<&str>| Lesson { request: "Do I need an umbrella?".into(), skill: skill.map(Into::into) };
    let taught = router.with_lessons(vec![lesson(Some("mailer")), lesson(Some("weather"))]).unwrap();
    assert_eq!(matched(&taught, "do i need an umbrella").as_deref(), Some("weather"));
    assert_eq!(route(&taught, "umbrella needed?").candidates[0].name, "weather");
    assert_eq!(taught.resolve("weather").unwrap().load().unwrap().contract.examples, []);
    let refused = router.with_lessons(vec![lesson(Some("weather")), lesson(None)]).unwrap();
    assert_eq!(route(&refused, "do i need an umbrella").decision, Decision::None);
}

#[test]
fn a_compound_request_is_split_and_a_part_that_fits_nothing_is_kept() {
    let router = office().open();
    let parts = |request: &str| -> Vec<(String, Option<String>)> {
        let parts = router.route_parts(request, &RouteOptions::default()).unwrap();
        parts.into_iter().map(|part| (part.text, part.route.matched().map(|leader| leader.name.clone()))).collect()
    };
    let part = |text: &str, skill: Option<&str>| (text.to_owned(), skill.map(str::to_owned));
    assert_eq!(
        parts("Merge the PDF files, then book a taxi and send an email message"),
        [
            part("Merge the PDF files", Some("pdf-merge")),
            part("book a taxi", None),
            part("send an email message", Some("mailer"))
        ]
    );
    assert_eq!(
        parts("Forecast the rain and wind. Could you also book a taxi?")[1],
        part("Could you also book a taxi?", None)
    );
    for single in [
        "Forecast rain and strong wind for Paris and the coast",
        "I have an email message. Merge the PDF files.",
        "Forecast the rain. Can you give me any advice?",
        "Forecast the rain and wind, and let me know the details",
        "Forecast the rain and wind for two days: Monday is the 3rd; Tuesday is the 4th",
        "Merge the PDF files, and make sure the cover comes first",
    ] {
        assert_eq!(parts(single).len(), 1, "{single}");
    }
}

#[test]
fn any_text_is_routed_or_refused_with_a_reason() {
    let router = office().open();
    let code = |request: &str| router.route(request, &RouteOptions::default()).unwrap_err().kind();
    assert_eq!((code(" \n"), code(&"x".repeat(MAX_REQUEST_BYTES + 1))), (Code::InvalidRequest, Code::TooLarge));
    let page = format!("{} Now forecast the rain and wind.", "lorem ipsum, and dolor. ".repeat(40_000));
    assert_eq!(route(&router, &page).candidates[0].name, "weather");
    assert_eq!(route(&router, "thanks, that works!").decision, Decision::None);

    let pieces = [
        "use ", "the ", "skill ", "/", "$", "mailer", " ", "用", "技能", "，", "and ", "then ", "'", "İ", "\0", ". ",
        "🙂", ": ",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..2000 {
        let request: String = (0..random.usize(1..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        match router.route_parts(&request, &RouteOptions::default()) {
            Ok(parts) => assert!(parts.iter().all(|part| (0.0..=1.0).contains(&part.route.confidence)), "{request:?}"),
            Err(_) => assert!(request.trim().is_empty(), "{request:?}"),
        }
    }
}
