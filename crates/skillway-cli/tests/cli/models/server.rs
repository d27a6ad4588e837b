//! A model server on a loopback port, which gives the replies that it was scripted with.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub enum Scripted {
    Http {
        status: u16,
        header: String,
        body: String,
    },
    /// Keeps the connection open and says nothing.
    Silence,
}

#[derive(Clone, Debug)]
pub struct Received {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

pub struct Server {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

pub fn status(status: u16, body: Value) -> Scripted {
    Scripted::Http { status, header: String::new(), body: body.to_string() }
}

pub fn openai(message: Value, finish_reason: &str) -> Scripted {
    let choices = json!([{"index": 0, "message": message, "finish_reason": finish_reason}]);
    status(
        200,
        json!({"object": "chat.completion", "choices": choices, "usage": {"prompt_tokens": 11, "completion_tokens": 7}}),
    )
}

pub fn says(text: impl ToString) -> Scripted {
    openai(json!({"role": "assistant", "content": text.to_string()}), "stop")
}

pub fn calls(tool: &str, arguments: Value) -> Scripted {
    let call =
        json!({"id": "call_1", "type": "function", "function": {"name": tool, "arguments": arguments.to_string()}});
    openai(json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
}

impl Server {
    /// The last reply is repeated.
    pub fn start(script: impl IntoIterator<Item = Scripted>) -> Self {
        let script: Vec<_> = script.into_iter().collect();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), received: Arc::default() };
        let received = Arc::clone(&server.received);
        std::thread::spawn(move || {
            let mut silent = Vec::new();
            for (turn, mut stream) in listener.incoming().flatten().enumerate() {
                let request = read(&stream);
                received.lock().unwrap().push(request);
                match &script[turn.min(script.len() - 1)] {
                    Scripted::Silence => silent.push(stream),
                    Scripted::Http { status, header, body } => {
                        let head = format!("content-type: application/json\r\ncontent-length: {}", body.len());
                        let _ =
                            write!(stream, "HTTP/1.1 {status} -\r\n{header}{head}\r\nconnection: close\r\n\r\n{body}");
                    }
                }
            }
        });
        server
    }

    pub fn entry(&self, name: &str, provider: &str) -> String {
        format!("[models.{name}]\nprovider = '{provider}'\nmodel = 'scripted'\nbase_url = '{}/v1'\n", self.url)
    }

    /// The config of a default model with one job.
    pub fn only_for(&self, job: &str) -> String {
        format!("{}jobs = ['{job}']\n", self.entry("default", "openai"))
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    /// The body of the request with this number, as text.
    pub fn sent(&self, turn: usize) -> String {
        self.received()[turn].body.to_string()
    }
}

fn read(stream: &TcpStream) -> Received {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let fields = head[1..].iter().filter_map(|line| line.split_once(':'));
    let headers: HashMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let mut body = vec![0; headers["content-length"].parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    Received {
        path: head[0].split(' ').nth(1).unwrap().to_owned(),
        headers,
        body: serde_json::from_slice(&body).unwrap(),
    }
}
