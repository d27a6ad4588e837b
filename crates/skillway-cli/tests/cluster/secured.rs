//! Temporal behind a gateway that asks for TLS, a client's certificate and an API key.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use serde_json::json;

use crate::harness::{User, outcome, output_of, wait_until};
use crate::nodes::{configure, node};

struct Gateway(Child);

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Writes `NAME.pem` and `NAME.key` beside the config.
fn certificate(user: &User, name: &str, extra: &str) {
    let common = format!("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj /CN={name}");
    let arguments = format!("{common} -out {name}.pem -keyout {name}.key {extra}");
    output_of(Command::new("openssl").args(arguments.split_whitespace()).current_dir(user.path("state")));
}

fn gateway(user: &User) -> (Gateway, String) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;"));
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{ access_log off; {} server {{
             listen {address} ssl http2;
             ssl_certificate server.pem; ssl_certificate_key server.key;
             ssl_client_certificate ca.pem; ssl_verify_client on;
             location / {{
                 if ($http_authorization != 'Bearer right-key') {{ return 401; }}
                 grpc_read_timeout 120s; grpc_pass {};
             }}
         }} }}",
        temporary.concat(),
        user.backend.temporal
    );
    let mut nginx = Command::new("nginx");
    nginx.args(["-e", "nginx.log", "-p"]).arg(user.path("state")).arg("-c").arg(user.write("state/nginx.conf", config));
    let gateway = Gateway(nginx.spawn().unwrap());
    wait_until("the gateway listens", || TcpStream::connect(&address).is_ok());
    (gateway, address)
}

#[test]
fn a_flow_runs_over_tls_with_a_certificate_and_a_key_and_not_without_them() {
    let mut user = User::new();
    let issued = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
    certificate(&user, "ca", "");
    certificate(&user, "stranger", "");
    certificate(&user, "server", &format!("{issued} -addext subjectAltName=DNS:temporal.test"));
    certificate(&user, "client", issued);
    let (_gateway, address) = gateway(&user);
    user.skill("flow", "Flows.", "steps: [{id: a, run: {command: [echo, hi]}}]");
    user.env = [("RIGHT", "right-key"), ("WRONG", "wrong-key")].map(|(name, key)| (name.into(), key.into())).into();
    let right = "ca_file = 'ca.pem'\nserver_name = 'temporal.test'\napi_key_env = 'RIGHT'\n\
                 cert_file = 'client.pem'\nkey_file = 'client.key'";
    let use_keys = |keys: &str| configure(&user, "", &(crate::backend::config(&user.backend.store, &address) + keys));

    for (part, instead, expected) in [
        ("ca.pem", "stranger.pem", "UnknownIssuer"),
        ("temporal.test", "other.test", "other.test"),
        ("client.", "stranger.", "Temporal at"),
        ("RIGHT", "WRONG", "401"),
        ("RIGHT", "UNSET", "`UNSET` is not set"),
    ] {
        use_keys(&right.replace(part, instead));
        let message = user.call("flow", json!({}))["error"]["message"].to_string();
        assert!(message.contains(expected) && !message.contains("-key"), "{instead}: {message}");
    }
    assert_eq!(user.json(&["runs"])["runs"], json!([]));
    use_keys(right);
    let _worker = node(&user, "worker", &["--role", "worker"]);
    assert_eq!(outcome(&user.call("flow", json!({}))), "success");
}
