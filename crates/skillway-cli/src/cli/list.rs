//! `list` and `show`.

use std::io::IsTerminal;

use clap::Args;
use skillway::skill::{Field, Schema, Severity};
use skillway::{Access, Listing, Result, Skill, SkillSummary};
use unicode_width::UnicodeWidthStr;

use super::session::Session;
use super::terminal::{self, bold, clip, dim, red, safe, table, yellow};

const MOST_WARNINGS: usize = 5;

pub async fn list(session: &Session) -> Result<u8> {
    let listing = session.runtime()?.list(&session.caller()).await?;
    session.print(&listing, text);
    if !session.json {
        let warnings = listing.problems.iter().filter(|problem| problem.severity != Severity::Error).count();
        // A long run of warnings would push the list itself off the screen.
        let is_brief = warnings > MOST_WARNINGS && std::io::stderr().is_terminal();
        for problem in listing.problems.iter().filter(|problem| !is_brief || problem.severity == Severity::Error) {
            let label = if problem.severity == Severity::Error { red("error:") } else { yellow("warning:") };
            terminal::note(&format!("{label} {}", safe(problem)));
        }
        if is_brief {
            terminal::warn(format!(
                "{warnings} oddities in the skills' files were read past; `skillway lint` shows them"
            ));
        }
        if listing.skills.is_empty() {
            terminal::note(super::advice::NO_SKILLS);
        }
    }
    Ok(0)
}

fn text(listing: &Listing) -> String {
    let longest_name = terminal::width().map_or(48, |width| (width / 2).min(48));
    let widest = |cell: &dyn Fn(&SkillSummary) -> usize| listing.skills.iter().map(cell).max().unwrap_or(0) + 2;
    let taken = widest(&|skill| skill.name.width().min(longest_name))
        + widest(&|skill| skill.version.as_ref().map_or(0, String::len));
    let room = terminal::width().map_or(80, |width| width.saturating_sub(taken).max(20));
    table(listing.skills.iter().map(|skill| {
        vec![
            bold(clip(&skill.name, longest_name)),
            dim(skill.version.as_deref().unwrap_or_default()),
            clip(&skill.description, room),
        ]
    }))
}

#[derive(Args)]
pub struct Show {
    /// A skill's name, id or folder
    name: String,
}

impl Show {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let (runtime, name) = session.runtime()?.reaching(&session.caller(), &self.name).await?;
        let details = runtime.show(&session.caller(), &name).await?;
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
