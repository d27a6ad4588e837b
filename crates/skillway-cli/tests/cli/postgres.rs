//! PostgreSQL as the store, with the local driver.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::harness::{Ran, User, outcome, repository, skip, trace_id, wait_until};
use crate::http::server::{Server, at_once, library, new_key};

/// A server of the test's own, so that it can be stopped and configured.
pub struct Postgres(tempfile::TempDir);

impl Postgres {
    pub fn start() -> Option<Self> {
        if std::env::var_os("SKILLWAY_TEST_POSTGRES").is_none() {
            skip("SKILLWAY_TEST_POSTGRES is not set, so PostgreSQL may not be installed");
            return None;
        }
        let server = Self(tempfile::tempdir_in("/var/tmp").unwrap());
        std::fs::set_permissions(server.0.path(), PermissionsExt::from_mode(0o755)).unwrap();
        server.shell("$CLUSTER up . postgres");
        Some(server)
    }

    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.0).env("CLUSTER", repository().join("deploy/local-cluster"));
        command
    }

    #[track_caller]
    fn shell(&self, script: &str) {
        let ran = Ran::from(self.command(script).output().unwrap());
        assert_eq!(ran.status, 0, "{}", ran.stderr);
    }

    fn setting(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(format!("postgres.{name}"))).unwrap().trim().to_owned()
    }

    fn url(&self) -> String {
        format!("postgres://skillway:{}@127.0.0.1:{}/postgres", self.setting("password"), self.setting("port"))
    }

    pub fn config(&self) -> String {
        format!("store.url = {:?}", self.url())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("$CLUSTER down . postgres").status();
    }
}

#[test]
fn a_moved_state_is_the_same_and_goes_on() {
    let Some(postgres) = Postgres::start() else { return };
    let user = library();
    user.writing_skill("send", "", "");
    user.shell_skill("tell", "echo one", "version: 1.0.0");
    for command in [&["publish", "tell"][..], &["feedback", "--request", "say it back", "--skill", "echo"]] {
        let ran = user.run(command);
        assert_eq!(ran.status, 0, "{}", ran.stderr);
    }
    let (key, admin) = (new_key(&user, &["app", "--quota", "2/1d"]), new_key(&user, &["ops", "--role", "administer"]));
    assert_eq!(Server::start(&user).client(&key).echo().outcome(), (200, "success"));
    let waiting = user.call("send", json!({}));
    let state = || {
        let commands: [&[&str]; 6] = [
            &["runs"],
            &["trace", trace_id(&waiting)],
            &["keys", "list"],
            &["trust", "--list"],
            &["feedback", "--list"],
            &["release", "list"],
        ];
        let metrics = Server::start(&user).client(&admin).get("/metrics").body;
        let sums = metrics.as_str().unwrap().lines().filter(|line| line.contains("skill=")).map(str::to_owned);
        (commands.map(|command| user.json(command)), user.json(&["report"])["skills"].take(), sums.collect::<Vec<_>>())
    };
    let before = state();
    assert!(before.0.iter().all(|shown| shown["error"].is_null()) && before.1.is_array() && !before.2.is_empty());

    user.config(&postgres.config());
    assert_eq!(user.json(&["store", "move"])["tables"]["runs"], 2);
    assert_eq!(state(), before);
    assert_eq!(outcome(&user.json(&["store", "move"])), "conflict");
    assert_eq!((outcome(&user.json(&["approve", trace_id(&waiting)])), user.writes("send")), ("success", 1));
    let server = Server::start(&user);
    assert_eq!([(); 2].map(|()| server.client(&key).echo().status), [200, 429]);

    user.config("");
    assert_eq!(user.json(&["runs"]), before.0[0]);
}

#[test]
fn nodes_share_runs_and_slots_and_outlast_a_restart() {
    let Some(postgres) = Postgres::start() else { return };
    let (first, mut second) = (library(), User::new());
    first.config(&postgres.config());
    second.config(&postgres.config());
    second.sources.clone_from(&first.sources);
    let out = first.path("out");
    let alone = format!("mkdir {0}/busy && sleep 0.2 && rmdir {0}/busy", out.display());
    first.writing_skill("alone", &alone, "max_concurrency: 1");
    let run = |number: usize| [&first, &second][number % 2].json(&["run", "alone", "--yes"]);
    assert!(at_once(4, run).iter().all(|envelope| outcome(envelope) == "success"));

    let server = Server::start(&first);
    let client = server.new_client(&second, &["app"]);
    let nap = client.start_nap(50.0);
    wait_until("the run is recorded", || second.json(&["trace", trace_id(&nap.body)])["error"].is_null());
    assert_eq!(outcome(&second.json(&["resume", trace_id(&nap.body)])), "conflict");
    assert_eq!(outcome(&second.json(&["cancel", trace_id(&nap.body)])), "cancelled");

    first.shell_skill("once", "cat", "input_schema: {text: {type: string}}");
    let (other, body) = (Server::start(&second), json!({"input": {"text": "\0"}, "task": "one"}));
    let agent = other.new_client(&second, &["agent"]);
    let repeats = [(); 6].map(|()| agent.post("/v1/skills/once/run", body.clone()).body);
    assert_eq!((&repeats[0]["data"]["text"], outcome(&repeats[5])), (&json!("\0"), "loop_limit"), "{repeats:?}");

    postgres.shell("$CLUSTER down . postgres");
    assert_eq!(client.echo().outcome(), (503, "unavailable"));
    let refused = second.run(&["--json", "run", "alone", "--yes"]);
    assert_eq!((outcome(&refused.json()), first.writes("alone")), ("unavailable", 4));
    for shown in [refused.stdout, refused.stderr, second.run(&["doctor"]).stdout, first.read("serve.log")] {
        assert!(!shown.contains(&postgres.setting("password")), "{shown}");
    }
    postgres.shell("$CLUSTER up . postgres");
    assert_eq!(at_once(8, |_| client.echo().status), [200; 8]);
    assert!(!first.path("state/skillway.db").exists() && !second.path("state/skillway.db").exists());
}

#[test]
fn tls_checks_both_ends() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.shell(
        r#"new() { name=$1; shift
               openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $name.key -out $name.crt "$@"; }
           signed="-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
           new ca -subj /CN=ca
           new other -subj /CN=other
           new postgres/server -subj /CN=server $signed -addext subjectAltName=IP:127.0.0.1
           new client -subj /CN=skillway $signed
           cp ca.crt postgres
           chown --reference postgres postgres/server.* postgres/ca.crt
           printf "ssl = on\nssl_ca_file = 'ca.crt'\n" >> postgres/postgresql.conf
           echo 'hostssl all all all scram-sha-256 clientcert=verify-full' > postgres/pg_hba.conf
           $CLUSTER down . postgres
           $CLUSTER up . postgres"#,
    );
    let (folder, port) = (postgres.0.path().display(), postgres.setting("port"));
    let client = format!("sslcert={folder}/client.crt&sslkey={folder}/client.key");
    for (host, parameters, refusal) in [
        ("127.0.0.1", format!("sslmode=verify-full&sslrootcert={folder}/ca.crt&{client}"), None),
        ("127.0.0.1", format!("sslmode=verify-full&sslrootcert={folder}/other.crt&{client}"), Some("UnknownIssuer")),
        ("127.0.0.1", format!("sslmode=require&sslrootcert={folder}/other.crt&{client}"), Some("UnknownIssuer")),
        ("localhost", format!("sslrootcert={folder}/ca.crt&{client}"), Some("not valid for name")),
        ("127.0.0.1", format!("sslrootcert={folder}/ca.crt"), Some("client certificate")),
        ("127.0.0.1", "sslmod=verify-full".to_owned(), Some("unknown parameter")),
    ] {
        let mut user = User::new();
        user.config("store.url_env = 'STATE_URL'");
        user.env.push(("STATE_URL".into(), format!("postgres://skillway@{host}:{port}/postgres?{parameters}")));
        user.env.push(("PGPASSWORD".into(), postgres.setting("password")));
        let ran = user.run(&["runs"]);
        assert_eq!(ran.status == 0, refusal.is_none(), "{parameters}: {}", ran.stderr);
        assert!(ran.stderr.contains(refusal.unwrap_or_default()), "{parameters}: {}", ran.stderr);
    }
}

#[test]
fn a_mistake_in_the_config_does_not_show_the_password() {
    let user = User::new();
    for config in ["store = URL", "store.url_env = URL", "store.connections = URL", "store.url = [URL]"] {
        user.config(&config.replace("URL", "'postgres://ann:hunter2@127.0.0.1:1/state'"));
        let ran = user.run(&["runs"]);
        assert!(ran.stderr.contains("store") && !ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
}
