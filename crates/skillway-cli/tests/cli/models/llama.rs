//! A real `llama-server`. Its model is too weak to show quality; it shows the protocol, and that nothing is invented.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::judge::{REQUEST, twins};
use crate::harness::{outcome, skip, wait_until};

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn is_ready(port: u16) -> std::io::Result<bool> {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    stream.write_all(b"GET /health HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")?;
    stream.read_to_string(&mut reply)?;
    Ok(reply.starts_with("HTTP/1.1 200"))
}

#[test]
fn a_real_server_judges_extracts_and_follows() {
    let (Some(program), Some(model)) =
        (std::env::var_os("SKILLWAY_TEST_LLAMA_SERVER"), std::env::var_os("SKILLWAY_TEST_GGUF"))
    else {
        return skip("llama-server is not set up; see .ci/setup.d/models.sh");
    };
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = Command::new(program);
    command.arg("-m").arg(model).args(["--host", "127.0.0.1", "--port", &port.to_string(), "--offline", "--no-ui"]);
    command.args(["-c", "2048", "-t", "1", "-np", "1", "--seed", "1"]).stdout(Stdio::null()).stderr(Stdio::null());
    let _server = Running(command.spawn().unwrap());
    wait_until("llama-server is ready", || is_ready(port).unwrap_or(false));

    let user = twins(&format!(
        "request_timeout = '20m'\n[models.default]\nprovider = 'openai'\nmodel = 'smollm'\nmax_tokens = 100\n\
         timeout = '120s'\njobs = ['judge', 'extract', 'follow']\nbase_url = 'http://127.0.0.1:{port}/v1'"
    ));
    let was_answered = |envelope| {
        let call = user.events(envelope, "model_called").remove(0);
        assert!(call["input_tokens"].as_u64() > Some(0) && call["output_tokens"].as_u64() > Some(0), "{call}");
        call["job"].clone()
    };

    let output = "output: {mood: {type: string, required: true, enum: [glad, sad]}}";
    user.skill("mood", "Tells a mood.", &format!("run: {{prompt: 'The mood of: I won!'}}\n{output}"));
    let followed = user.call("mood", json!({}));
    assert!(followed["data"]["mood"] == "glad" || followed["data"]["mood"] == "sad", "{followed}");
    assert_eq!(was_answered(&followed), "follow");

    let judged = user.json(&["ask", REQUEST]);
    assert_eq!(was_answered(&judged), "judge");
    assert!(["success", "needs_input", "no_match"].contains(&outcome(&judged)), "{judged}");

    user.skill("pay", "Pays.", "run: {command: [cat]}\ninput: {amount: {type: integer, required: true}}");
    let extracted = user.json(&["ask", "/pay the usual sum"]);
    assert_eq!(was_answered(&extracted), "extract");
    assert_eq!((outcome(&extracted), &extracted["input"]), ("needs_input", &json!({})));
}
