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
