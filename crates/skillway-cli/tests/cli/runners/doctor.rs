use super::trust;
use crate::harness::User;

#[test]
fn doctor_names_what_is_wrong_and_how_to_mend_it() {
    let user = User::new();
    let trouble = |name: &str| {
        let report = user.json(&["doctor"]);
        let found = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
        found.filter(|check| check["fix"].is_string()).map(|check| check["detail"].to_string())
    };
    user.shell_skill("job", "true", "permissions: {secrets: [NOT_SET_ANYWHERE]}");
    trust(&user, &["job"]);
    assert_eq!((user.run(&["doctor"]).status, trouble("grants.lapsed"), trouble("sandbox")), (0, None, None));
    user.write("skills/job/main.sh", "false");
    assert!(trouble("grants.lapsed").unwrap().contains("`job`"));
    assert!(trouble("library.needs").unwrap().contains("NOT_SET_ANYWHERE"));
    user.config("[mcp_servers.empty]");
    assert!(trouble("config").unwrap().contains("mcp_servers.empty"));
    assert_eq!(user.run(&["doctor"]).status, 1);
}

#[test]
fn doctor_checks_each_models_key_and_shows_none() {
    let user = User::new();
    let entry = "provider = 'openai'\nmodel = 'm'\nbase_url = 'http://me:s3cret@127.0.0.1:1/v1?key=s3cret'";
    user.config(&format!("[models.default]\n{entry}\n[models.judge]\n{entry}\napi_key_env = 'sk-s3cret'"));
    let report = user.json(&["doctor"]);
    let status = |name: &str| {
        report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap()["status"].clone()
    };
    assert_eq!([status("models.default"), status("models.judge")], ["ok", "warning"]);
    assert!(!report.to_string().contains("s3cret"), "{report}");
}
