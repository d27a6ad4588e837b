use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::{assert_says, has, trust};
use crate::harness::site::{Site, answer};
use crate::harness::{User, outcome, trace_id};

fn with_scripts(scripts: &[(&str, &str)]) -> User {
    let user = User::new();
    user.skill("kit", "Has scripts.", "");
    for (name, text) in scripts {
        user.write(&format!("skills/kit/{name}"), text);
    }
    user
}

#[test]
fn a_script_keeps_its_own_output_and_status() {
    let user = with_scripts(&[("show", "#!/bin/sh\ncat \"$1\"; echo oops >&2; exit \"$2\"")]);
    user.write("work/-a b", b"\xff\x00text");
    let ran = user.command(&["exec", "kit", "show", "--", "./-a b", "7"]).output().unwrap();
    assert_eq!((ran.status.code(), &ran.stdout[..]), (Some(7), &b"\xff\x00text"[..]));
    assert!(ran.stderr.starts_with(b"oops\n"));
    user.write("work/plain", "hi");
    let data = json!({"exit_code": 0, "stdout": "hi", "stderr": "oops\n"});
    assert_eq!(user.json(&["exec", "kit", "show", "plain", "0"])["data"], data);
}

#[test]
fn piped_input_arrives_and_an_open_pipe_holds_nothing_up() {
    let user = with_scripts(&[("line.sh", "read -r line; echo \"got $line\"")]);
    let mut child =
        user.command(&["exec", "kit", "line.sh"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(b"this\n").unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"got this\n");

    user.config("overrides.kit.confirm = 'true'");
    let waiting = user.run_with_input(&["--json", "exec", "kit", "line.sh"], "that\n").json();
    assert_eq!(user.json(&["approve", trace_id(&waiting)])["data"]["stdout"], "got that\n");
}

#[test]
fn only_a_script_inside_the_skill_runs() {
    let user = with_scripts(&[]);
    let outside = user.write("skills/outside.sh", "echo ran");
    std::os::unix::fs::symlink(&outside, user.path("skills/kit/link.sh")).unwrap();
    for path in ["../outside.sh", outside.to_str().unwrap(), "link.sh"] {
        let envelope = user.json(&["exec", "kit", path]);
        assert!(envelope["status"] == "error" && envelope["data"].is_null(), "{envelope}");
        assert_says(&envelope, "out");
    }
}

#[test]
fn where_the_workspace_is_refused_a_script_starts_in_scratch() {
    let mut user = with_scripts(&[("here.sh", "touch new && echo wrote && cat \"$1\"")]);
    user.env.push(("HOME".into(), user.path("work").display().to_string()));
    let envelope = user.json(&["exec", "kit", "here.sh", user.write("work/key", "key").to_str().unwrap()]);
    assert_eq!(envelope["data"]["stdout"], "wrote\n", "{envelope}");
    assert_says(&envelope, "cannot be a workspace");
}

#[test]
fn curl_requests_and_fetch_reach_a_granted_host_and_no_other() {
    if !(has("curl", &["-V"]) && has("node", &["-v"]) && has("/usr/bin/python3", &["-c", "import requests"])) {
        return;
    }
    let scripts = [
        ("get.sh", "curl -fsS \"$1\""),
        ("get.py", "import sys, requests\nr = requests.get(sys.argv[1])\nr.raise_for_status()\nprint(r.text, end='')"),
        (
            "get.mjs",
            "const r = await fetch(process.argv[2]); if (!r.ok) throw r.status; process.stdout.write(await r.text())",
        ),
    ];
    let mut user = with_scripts(&scripts);
    user.env.push(("PATH".into(), format!("/usr/bin:{}", std::env::var("PATH").unwrap())));
    let [open, closed] = [(); 2].map(|()| Site::new(|_, _| answer("200 OK", "page")));
    trust(&user, &["kit", "--network", &open.host]);
    let get = |script, site: &Site| user.json(&["exec", "kit", script, &format!("http://{}/", site.host)]);
    for (script, _) in scripts {
        assert_eq!(get(script, &open)["data"]["stdout"], "page", "{script}");
        let refused = get(script, &closed);
        assert_eq!((outcome(&refused), &refused["data"]["refused_hosts"]), ("skill_failed", &json!([closed.host])));
        assert_says(&refused, &format!("skillway trust kit --network {}", closed.host));
    }
    assert!(closed.take().is_empty());
    user.write("skills/kit/new.txt", "");
    assert_says(&get("get.sh", &open), "lapsed");
}

#[test]
fn secrets_are_hidden_in_common_encodings_and_a_short_one_spoils_nothing_else() {
    let script = "import base64, os, urllib.parse as u\ns = os.environ['KEY']\nprint(s, u.quote(s), u.quote_plus(s), s.encode().hex())\n\
        for p in ('', 'u:', 'usr:'): print(base64.b64encode((p + s).encode()).decode())";
    let mut user = with_scripts(&[("leak.py", script), ("short.sh", "echo \"$KEY MA== 30\"")]);
    trust(&user, &["kit", "--secret", "KEY"]);
    user.env = vec![("KEY".into(), "k3y/with space+é".into())];
    let ran = user.run(&["exec", "kit", "leak.py"]);
    assert_eq!(ran.stdout.matches("[redacted]").count(), 7, "{}{}", ran.stdout, ran.stderr);
    user.env = vec![("KEY".into(), "0".into())];
    let data = json!({"exit_code": 0, "stdout": "[redacted] MA== 3[redacted]\n", "stderr": ""});
    assert_eq!(user.json(&["exec", "kit", "short.sh"])["data"], data);
}
