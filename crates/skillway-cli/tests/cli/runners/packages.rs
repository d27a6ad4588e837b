use serde_json::json;

use super::{assert_says, has, trust};
use crate::harness::site::{Site, answer};
use crate::harness::{User, outcome};

const WHEEL: &str = "greet-1.0-py3-none-any.whl";
/// Its `.pth` file would leave a mark if an interpreter outside the sandbox looked at the installed wheel.
const BUILD: &str = r#"
import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as wheel:
    files = {
        "greet.py": "WORD = 'hello'",
        "greet.pth": f"import os; open({sys.argv[2]!r}, 'w')\n",
        "greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
        "greet-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "greet-1.0.dist-info/RECORD": "",
    }
    for name, text in files.items():
        wheel.writestr(name, text)
"#;

#[test]
fn inline_dependencies_are_wheels_from_the_operators_index_after_a_grant() {
    if !has("uv", &["-V"]) {
        return;
    }
    let mut user = User::new();
    let (wheel, mark) = (user.path(WHEEL), user.path("mark"));
    assert!(has("python3", &["-c", BUILD, wheel.to_str().unwrap(), mark.to_str().unwrap()]));
    let link = |file: &str| answer("200 OK\nContent-Type: text/html", format!("<a href=\"/{file}\">{file}</a>"));
    let index = Site::new(move |target, _| match target {
        "/greet/" => link(WHEEL),
        "/source/" => link("source-1.0.tar.gz"),
        _ => answer("200 OK", std::fs::read(&wheel).unwrap()),
    });
    let other = Site::new(|_, _| answer("404 Not Found", ""));
    user.env.push(("UV_DEFAULT_INDEX".into(), format!("http://{}", index.host)));
    user.env.push(("UV_CACHE_DIR".into(), user.path("uv").display().to_string()));
    let script = |dependency: &str| {
        let own_index = format!("# [[tool.uv.index]]\n# url = 'http://{}'", other.host);
        let block = format!("# requires-python = '>=3.8'\n# dependencies = ['{dependency}']\n{own_index}");
        format!("# /// script\n{block}\n# ///\nimport greet\nprint(greet.WORD)")
    };
    user.write("work/uv.toml", format!("[[index]]\nurl = 'http://{}'", other.host));
    user.skill("kit", "Has scripts.", "");
    user.skill("job", "Has a contract.", "run: {command: [uv, run, main.py]}\ntimeout: 60s");
    user.write("skills/job/main.py", script("greet>=1"));
    user.write("skills/kit/good.py", script("greet>=1"));
    user.write("skills/kit/source.py", script("source"));
    user.write("skills/kit/url.py", script(&format!("greet @ http://{}/{WHEEL}", other.host)));

    assert_says(&user.json(&["exec", "kit", "good.py"]), "skillway trust kit");
    assert_says(&user.call("job", json!({})), "skillway trust job");
    assert!(index.take().is_empty());
    assert!(trust(&user, &["kit", "job"]).contains("greet>=1"));
    let first = user.json(&["exec", "kit", "good.py"]);
    assert_eq!(first["data"]["stdout"], "hello\n", "{first}");
    index.take();
    assert_eq!((&user.call("job", json!({}))["data"], index.take().len()), (&json!({"text": "hello"}), 0));
    assert_eq!(outcome(&user.json(&["exec", "kit", "url.py"])), "invalid_skill");
    assert_eq!(outcome(&user.json(&["exec", "kit", "source.py"])), "missing_dependency");
    assert!(index.take().iter().all(|request| request.starts_with("GET /source/ ")));
    assert!(other.take().is_empty() && !mark.exists());
}
