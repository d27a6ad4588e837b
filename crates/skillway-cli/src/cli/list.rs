//! `list` and `show`.

use clap::Args;
use skillway::skill::{Field, Schema, Severity};
use skillway::{Access, Listing, Result, Skill};

use super::session::Session;
use super::terminal::{self, bold, clip, dim, red, safe, table, yellow};

pub async fn list(session: &Session) -> Result<u8> {
    let listing = session.runtime()?.list(&session.caller()).await?;
    session.print(&listing, text);
    if !session.json {
        for problem in &listing.problems {
            let label = if problem.severity == Severity::Error { red("error:") } else { yellow("warning:") };
            terminal::note(&format!("{label} {}", safe(problem)));
        }
        if listing.skills.is_empty() {
            terminal::note("No skills were found. Name a folder of them with --skills.");
        }
    }
    Ok(0)
}

fn text(listing: &Listing) -> String {
    table(listing.skills.iter().map(|skill| {
        vec![
            bold(clip(&skill.name, 48)),
            dim(skill.version.as_deref().unwrap_or_default()),
            clip(&skill.description, 80),
        ]
    }))
}

#[derive(Args)]
pub struct Show {
    /// A skill's name or id
    name: String,
}

impl Show {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let details = session.runtime()?.show(&session.caller(), &self.name).await?;
        session.print(&details, |details| describe(&details.skill, &details.files));
        Ok(0)
    }
}

fn describe(skill: &Skill, files: &[String]) -> String {
    let contract = &skill.contract;
    let title = format!("{} {}", bold(&skill.name), dim(contract.version.as_deref().unwrap_or_default()));
    let kind = match (&contract.run, contract.steps.len()) {
        (Some(run), _) => serde_json::to_string(run).unwrap_or_default(),
        (None, 0) => "instructions for an agent".to_owned(),
        (None, _) => {
            format!("steps: {}", contract.steps.iter().map(|step| step.id.as_str()).collect::<Vec<_>>().join(", "))
        }
    };
    let facts = [
        ("id", skill.id.clone()),
        ("runs", kind),
        ("access", Access::requested_by(contract).to_string()),
        ("use for", contract.triggers.join("; ")),
        ("not for", contract.not_for.join("; ")),
        ("files", files.join(", ")),
    ];
    let facts =
        facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| vec![dim(label), safe(value)]);
    let fields = |title: &str, schema: Option<&Schema>| {
        schema.map(|schema| format!("{}\n{}", bold(title), table(schema.fields().map(field)))).unwrap_or_default()
    };
    let sections = [
        format!("{title}\n{}", safe(&skill.description)),
        table(facts),
        fields("Input", contract.input_schema.as_ref()),
        fields("Output", contract.output_schema.as_ref()),
        safe(skill.body.trim()),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn field(field: Field<'_>) -> Vec<String> {
    let schema = field.schema;
    let kind = schema.get("enum").or(schema.get("format")).or(schema.get("type"));
    let kind = kind.map(|kind| kind.as_str().map_or_else(|| kind.to_string(), str::to_owned)).unwrap_or_default();
    let need = match (field.context_key(), field.default()) {
        (Some(key), _) => format!("from context.{key}"),
        (None, Some(default)) => format!("default {default}"),
        (None, None) => if field.required { "required" } else { "optional" }.to_owned(),
    };
    vec![safe(format!("  {}", field.name)), safe(kind), dim(need), clip(field.description().unwrap_or_default(), 80)]
}
