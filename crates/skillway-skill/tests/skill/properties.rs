//! Seeded tests on generated files.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{Folder, invariants};

const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n  ",
    "\n- ",
    "\n\n# ",
    "\r",
    "\t",
    " ",
    ": ",
    "：",
    "- ",
    "---",
    "[",
    "]",
    "(",
    ")",
    "{",
    "}",
    "'",
    "\"",
    " #",
    "&a ",
    "*a",
    "|",
    ">",
    "\\",
    ",",
    "<<: ",
    "é",
    "茶",
    "\u{3000}",
    "\u{a0}",
    "“",
    "”",
    "，",
    "【x】（y）",
    "1.10",
    "{{ ",
    " }}",
    "string",
    "[]",
    "enum: ",
    "\nname: ",
    "\ndescription: ",
    "\ninput: ",
    "\nexamples: ",
    "\nreply: ",
    "\nmetadata: ",
    "type: ",
    "steps.a-b",
    "[x](y)",
    "\nrun: {command: [a]}\n",
    "\nsteps:\n- id: a-b\n  skill: x\n  when: ",
];

fn noise(rng: &mut Rng, most: usize) -> String {
    (0..rng.usize(..most)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

#[test]
fn any_text_gives_a_skill_or_an_error() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..700 {
        let text = noise(&mut rng, 24);
        let key = ["input", "output", "examples", "reply"][rng.usize(..4)];
        let folder = Folder::with(&[
            ("a/SKILL.md", &format!("---\n{text}\n---\n")),
            ("b/SKILL.md", &text),
            ("c/SKILL.md", "Text"),
            ("c/skillway.yaml", &format!("{key}: {}", json!(noise(&mut rng, 8)))),
        ]);
        for source in ["a", "b", "c"] {
            invariants::check_library(&folder.path.join(source));
        }
    }
}

fn value(rng: &mut Rng, depth: usize) -> Value {
    match rng.usize(..if depth == 0 { 3 } else { 5 }) {
        0 => json!(rng.i16(..)),
        1 => json!(rng.bool()),
        2 => json!(noise(rng, 6)),
        3 => (0..rng.usize(..3)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..3)).map(|n| (format!("k{n}"), value(rng, depth - 1))).collect(),
    }
}

fn block(value: &Value, indent: usize) -> String {
    let lines: String = match value {
        Value::Array(items) => {
            items.iter().map(|item| format!("\n{:indent$}- {}", "", block(item, indent + 2))).collect()
        }
        Value::Object(all) => {
            all.iter().map(|(key, one)| format!("\n{:indent$}{key}: {}", "", block(one, indent + 2))).collect()
        }
        _ => String::new(),
    };
    if lines.is_empty() { value.to_string() } else { lines }
}

#[test]
fn valid_yaml_is_unchanged_even_beside_a_broken_line() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..300 {
        let mut expected = json!({"name": "a", "description": "b", "x": value(&mut rng, 3), "y": value(&mut rng, 3)});
        let yaml = block(&expected, 0);
        let loaded = Folder::with(&[("SKILL.md", &format!("---{yaml}\n---\n"))]).load("");
        assert_eq!((json!(loaded.skills[0].front_matter), loaded.problems), (expected.clone(), vec![]));

        expected["z"] = json!("*one: two");
        let loaded = Folder::with(&[("SKILL.md", &format!("---\nz: *one: two{yaml}\n---\n"))]).load("");
        assert_eq!(json!(loaded.skills[0].front_matter), expected);
        assert_eq!(Vec::from_iter(loaded.problems.iter().map(|problem| problem.line)), [Some(2)]);
    }
}
