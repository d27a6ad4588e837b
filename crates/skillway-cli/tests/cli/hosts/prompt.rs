use super::*;

fn library() -> User {
    let user = User::new();
    user.skill("pdf-tables", PDF, "");
    user.skill("ship", DEPLOY, "");
    let input = "input: {zone: {type: string, required: true}, style: string, who: {type: string, from: context.user}}";
    user.skill("world clock", "Tells the time.", &format!("resident: true\nrun: {{command: [date]}}\n{input}"));
    skill(&user, "skills/by-hand", PDF, "disable-model-invocation: true\n");
    user
}

#[test]
fn resident_skills_come_first_and_no_budget_cuts_an_entry() {
    let user = library();
    let whole = format!("Available skills:\n- \"world clock\"(zone, style?): Tells the time.\n- pdf-tables: {PDF}\n");
    assert_eq!(user.run(&["prompt", PDF_PROMPT, "--top", "1"]).stdout, whole);
    let whole = format!("{whole}- ship: {DEPLOY}\n");
    let mut lengths = Vec::new();
    for budget in (0..=80).step_by(8) {
        let text = user.run(&["prompt", "--budget", &budget.to_string()]).stdout;
        assert!(whole.starts_with(&text) && skillway::hosts::tokens(text.trim_end()) <= budget, "{budget}: {text}");
        lengths.push(text.lines().count());
    }
    lengths.dedup();
    assert_eq!(lengths, [0, 2, 3, 4]);
    assert_eq!(user.run(&["prompt", "thanks!"]).stdout.lines().count(), 2);
}

#[test]
fn tool_definitions_have_each_apis_shape() {
    let user = library();
    let tools = |format| user.run(&["prompt", "thanks!", "--format", format]).json();
    let anthropic = tools("anthropic");
    let schema = &anthropic[0]["input_schema"];
    assert_eq!((&schema["type"], &schema["required"]), (&json!("object"), &json!(["zone"])));
    assert_eq!(schema["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), ["zone", "style"]);
    assert_eq!(anthropic, json!([{"name": "world_clock", "description": "Tells the time.", "input_schema": schema}]));
    let function = json!({"name": "world_clock", "description": "Tells the time.", "parameters": schema});
    assert_eq!(tools("openai"), json!([{"type": "function", "function": function}]));
}

#[test]
fn namesakes_and_other_scripts_get_tool_names_of_their_own() {
    let user = User::new();
    for folder in ["a/天气", "b/天气", &"x".repeat(70)] {
        skill(&user, &format!("skills/{folder}"), "Anything.", "");
    }
    let index = user.json(&["prompt", "--format", "openai"]);
    let mut tools: Vec<_> =
        index["skills"].as_array().unwrap().iter().map(|skill| skill["tool"].as_str().unwrap()).collect();
    tools.sort();
    assert_eq!(tools, ["skill", "skill_2", &"x".repeat(64)]);
    assert!(user.run(&["prompt"]).stdout.contains(user.path("skills/b/天气").to_str().unwrap()));
}

#[test]
fn a_tools_schema_has_its_references_written_out() {
    let user = User::new();
    let schema = json!({
        "type": "object",
        "properties": {"to": {"$ref": "#/$defs/city"}},
        "$defs": {"city": {"type": "string"}},
    });
    user.skill("fly", "Books a flight.", &format!("run: {{command: [cat]}}\ninput_schema: {schema}"));
    let shown = &user.json(&["prompt", "--format", "anthropic"])["tools"][0]["input_schema"];
    assert_eq!((&shown["properties"]["to"], shown.get("$defs")), (&json!({"type": "string"}), None));
}
