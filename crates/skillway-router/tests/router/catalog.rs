use std::fs;

use skillway_router::{Router, RouterOptions};
use skillway_skill::{Code, Source};

use crate::{Library, matched, route};

fn large() -> Library {
    let library = Library::new(&[("weather", "Forecast rain and wind")]);
    (0..60).for_each(|number| library.skill(&format!("s{number}"), &format!("Handles topic{number}")));
    library
}

fn segments(library: &Library) -> Vec<std::path::PathBuf> {
    let folder = fs::read_dir(library.path("cache/index")).unwrap().next().unwrap().unwrap().path();
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "segment")).collect()
}

#[test]
fn one_edit_reads_one_file() {
    let library = large();
    let router = library.open();
    assert_eq!(library.written(), 61);
    assert!(router.refresh().unwrap().is_none());
    library.open();
    assert_eq!(library.written(), 0);
    library.skill("weather", "Predict snow and hail storms");
    assert_eq!(matched(&library.open(), "predict snow").as_deref(), Some("weather"));
    assert_eq!(library.written(), 1);
    assert_eq!(router.resolve("weather").unwrap().load().unwrap().description, "Forecast rain and wind");
}

#[test]
fn a_new_project_starts_from_the_index_of_the_skills_that_it_shares() {
    let library = large();
    library.open();
    library.write("project/taxi/SKILL.md", "---\nname: taxi\ndescription: Book a taxi\n---\n");
    let in_project = |hurry| {
        let mut options = RouterOptions { hurry, ..library.options() };
        options.sources.insert(0, Source::Folder(library.path("project")));
        Router::open(options).unwrap()
    };
    let router = in_project(true);
    assert_eq!((router.is_behind(), router.entries().count(), library.written()), (false, 62, 1));
    assert_eq!(matched(&router, "forecast rain").as_deref(), Some("weather"));

    // Clearing out one library's index takes nothing from the other's.
    (0..60).for_each(|number| library.skill(&format!("s{number}"), "Rewritten"));
    assert_eq!(library.open().entries().count(), 61);
    assert_eq!(in_project(false).resolve("s1").unwrap().description(), "Rewritten");
}

#[test]
fn any_history_of_edits_routes_as_a_fresh_index_does() {
    let words = ["merge", "files", "rain", "wind", "chart", "sales", "email", "draft", "the", "report", "天气", "图表"];
    let mut random = fastrand::Rng::with_seed(7);
    let library = Library::new(&[]);
    for round in 0..120 {
        let mut phrase =
            |length: usize| (0..length).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(" ");
        let (description, request) = (phrase(5), phrase(3));
        let name = format!("s{}", random.usize(..30));
        if random.u8(..4) > 0 {
            library.skill(&name, &format!("{description}\nversion: 1.0.{round}\n#{}", "-".repeat(round)));
        } else if library.path("skills").join(&name).exists() {
            fs::remove_dir_all(library.path("skills").join(name)).unwrap();
        }
        let fresh = RouterOptions { cache_dir: library.path(&format!("fresh{round}")), ..library.options() };
        assert_eq!(route(&library.open(), &request), route(&Router::open(fresh).unwrap(), &request), "round {round}");
    }
    assert!(segments(&library).len() <= 6);
}

#[test]
fn a_damaged_index_is_rebuilt() {
    let library = large();
    let expected = route(&library.open(), "forecast rain");
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..12 {
        for path in segments(&library) {
            let mut bytes = fs::read(&path).unwrap();
            let at = random.usize(..bytes.len());
            match round % 3 {
                0 => bytes[at] ^= 1,
                1 => bytes.truncate(at),
                _ => bytes.clear(),
            }
            fs::write(path, bytes).unwrap();
        }
        assert_eq!(route(&library.open(), "forecast rain"), expected);
        assert_eq!(library.written(), 61);
    }
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_time() {
    let library = large();
    library.write("cache", "a file in the folder's place");
    assert_eq!(matched(&library.open(), "forecast rain").as_deref(), Some("weather"));
}

#[test]
fn a_broken_edit_keeps_the_last_good_version_until_the_skill_is_fixed_or_removed() {
    let library = Library::new(&[("weather", "Forecast rain")]);
    let good = library.open();
    library.write("skills/weather/skillway.yaml", "timeout: [");
    let broken = good.refresh().unwrap().unwrap();
    library.skill("other", "Something else");
    let broken = broken.refresh().unwrap().unwrap();
    assert_eq!(broken.resolve("weather").unwrap().load().unwrap().description, "Forecast rain");
    assert_eq!(matched(&broken, "forecast rain").as_deref(), Some("weather"));
    assert_eq!(broken.problems().len(), 1);
    assert!(library.open().resolve("weather").is_err());

    library.write("skills/weather/skillway.yaml", "version: 2.0.0");
    assert_eq!(broken.refresh().unwrap().unwrap().resolve("weather").unwrap().version(), Some("2.0.0"));
    fs::remove_dir_all(library.path("skills/weather")).unwrap();
    assert!(broken.refresh().unwrap().unwrap().resolve("weather").is_err());
}

#[test]
fn in_a_hurry_only_a_few_changes_are_read() {
    let library = large();
    let hurried = || Router::open(RouterOptions { hurry: true, ..library.options() }).unwrap();
    assert_eq!((hurried().is_behind(), hurried().entries().count()), (true, 0));
    library.open();
    library.skill("new", "Brand new");
    assert_eq!((hurried().is_behind(), hurried().entries().count()), (false, 62));
    (0..60).for_each(|number| library.skill(&format!("s{number}"), "All of them have changed"));
    assert!(hurried().is_behind());
    assert_eq!(hurried().resolve("s1").unwrap().description(), "Handles topic1");

    let claim = library.options().claim_background_work();
    assert!(claim.is_some() && library.options().claim_background_work().is_none());
}

#[test]
fn an_earlier_source_hides_a_name_and_one_source_keeps_both() {
    let library =
        Library::new(&[("a/deploy", "First"), ("b/deploy", "Second"), ("b/lint", "One"), ("b/x/lint", "Two")]);
    let sources = ["skills/a", "skills/b"].map(|folder| Source::Folder(library.path(folder))).to_vec();
    let router = Router::open(RouterOptions { sources, ..library.options() }).unwrap();
    assert_eq!(router.entries().map(|entry| entry.description()).collect::<Vec<_>>(), ["First", "One", "Two"]);
    assert_eq!(router.resolve(library.path("skills/b/deploy").to_str().unwrap()).unwrap().description(), "Second");
    let ambiguous = router.resolve("lint").unwrap_err();
    assert!(ambiguous.is(Code::Ambiguous) && ambiguous.message.contains("b/x/lint"), "{ambiguous}");
    assert_eq!(router.resolve("delpoy").unwrap_err().message, "no skill is named `delpoy`; did you mean `deploy`?");
    let scoped = router.resolve_among("delpoy", &|entry| entry.name() == "lint").unwrap_err();
    assert_eq!(scoped.message, "no skill is named `delpoy`");
}

#[test]
fn a_common_folder_made_after_indexing_is_found() {
    let library = Library::new(&[("weather", "Forecast rain")]);
    let common = || library.open().resolve("weather").unwrap().load().unwrap().common;
    assert_eq!(common(), None);
    library.write("skills/common/helpers.py", "");
    assert_eq!(common(), Some(library.path("skills/common")));
}
