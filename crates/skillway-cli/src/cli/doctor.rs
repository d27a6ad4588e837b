//! `doctor`.

use serde_json::json;
use skillway::{Finding, Health};

use super::session::Session;
use super::terminal::{bold, dim, green, red, safe, table, yellow};

pub async fn run(session: &Session) -> u8 {
    let diagnosis = skillway::diagnose(session.options()).await;
    let ok = diagnosis.checks.iter().all(|finding| finding.status != Health::Error);
    let report = json!({ "ok": ok, "checks": diagnosis.checks, "sandbox": diagnosis.sandbox });
    session.print(&report, |_| table(diagnosis.checks.iter().flat_map(rows)));
    u8::from(!ok)
}

fn rows(finding: &Finding) -> Vec<Vec<String>> {
    let status = match finding.status {
        Health::Ok => green("ok"),
        Health::Warning => yellow("warning"),
        Health::Error => red("error"),
    };
    let fix = finding.fix.iter().map(|fix| vec![String::new(), String::new(), dim(fix)]);
    [vec![status, bold(&finding.name), safe(&finding.detail)]].into_iter().chain(fix).collect()
}
