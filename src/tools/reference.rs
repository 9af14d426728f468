//! `docs/tools.md`, written from the tool table.

use super::params::{Param, ParamShape};
use super::table::TOOLS;
use super::tool::{Effect, Tool, Trait};

const INTRODUCTION: &str = "# Tools

<!-- Written by `UPDATE_DOCS=1 cargo test --test docs` from src/tools/table.rs. -->

Most tools take `debugger_id` (default 0). Those that resume the program take `timeout`, in seconds (default:
`--run-timeout`). Those that look at a frame take `thread` and `frame`, which leave the selection as it is. A value in
brackets is the default. Tools marked *core* make up `--tools core`. [replies.md](replies.md) describes the replies.
";

fn row(param: &Param) -> String {
    let shape = match param.shape {
        ParamShape::Name | ParamShape::Code | ParamShape::Text => "string".into(),
        ParamShape::Choice(choices) => {
            choices.iter().map(|choice| format!("`{choice}`")).collect::<Vec<_>>().join(", ")
        }
        ParamShape::Integer(least, most) if most < u64::from(u32::MAX) / 2 => format!("integer, {least} to {most}"),
        ParamShape::Integer(..) => "integer".into(),
        ParamShape::Seconds => "number".into(),
        ParamShape::Flag => "boolean".into(),
        ParamShape::CodeList | ParamShape::NameList => "array of strings".into(),
        ParamShape::Words => "string or array".into(),
        ParamShape::Variables | ParamShape::VariablesInText => "object, or one in a string".into(),
    };
    format!("| `{}`{} | {shape} | {} |\n", param.name, if param.is_required { " (required)" } else { "" }, param.about)
}

fn section(tool: &Tool) -> String {
    let states = if tool.states.len() == 7 {
        "any".into()
    } else {
        tool.states.iter().map(|state| state.name()).collect::<Vec<_>>().join(", ")
    };
    let effect = match tool.effect {
        Effect::Reads => "Read-only.",
        Effect::Arranges => "Changes only the debugging session.",
        Effect::Ends => "May end a program.",
        Effect::Runs => "Runs the program's code.",
    };
    let rows: String = tool.params().iter().map(row).collect();
    let table = if rows.is_empty() { rows } else { format!("\n| Parameter | Type | Meaning |\n|---|---|---|\n{rows}") };
    format!(
        "\n## {}\n\n{}\n\nStates: {states}. {effect}{}\n{table}",
        tool.name,
        tool.about,
        if tool.has(Trait::Core) { " *core*" } else { "" }
    )
}

pub fn reference() -> String {
    let mut page = INTRODUCTION.to_owned();
    for tool in &TOOLS {
        page += &section(tool);
    }
    page
}
