//! The precision and recall that the binder has to keep, and how they are counted.

use std::path::Path;

use serde_json::json;
use skillway_bind::bind;
use skillway_bind::score::Score;

use crate::{now, suite};

#[test]
fn users_own_requests_bind_precisely() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/routing/bfcl-live");
    if !folder.exists() {
        assert!(std::env::var_os("CI").is_none(), "{} is missing", folder.display());
        return eprintln!("skipped: {} is missing", folder.display());
    }
    let mut score = Score::default();
    for case in suite::load(&folder).unwrap() {
        score.add(&bind(&case.request, &case.contract, &now()).input, &case.params);
    }
    assert!(score.precision().unwrap() >= 0.92 && score.recall().unwrap() >= 0.30, "{score:?}");
}

#[test]
fn the_score_counts_optional_arguments_for_precision_only() {
    let input = json!({"city": "new york ny", "days": 3, "unit": "kelvin", "stray": 1, "box": {"x": 1}});
    let params = json!({
        "city": ["New York, NY"], "days": ["", 3.0], "unit": ["celsius"], "date": ["2027-01-02"],
        "box": [{"x": [1, 2], "y": ["", 0]}],
    });
    let mut score = Score::default();
    score.add(input.as_object().unwrap(), params.as_object().unwrap());
    assert_eq!(score, Score { bound: 5, acceptable: 3, expected: 4, found: 2 });
    assert_eq!((score.precision(), score.recall()), (Some(0.6), Some(0.5)));
}
