//! Turns the statements of `CustomListItems` into a flat program, so that a walk can rest between two items.

use super::nodes::{Checked, Element};
use super::visualiser::{CustomList, ListStep};
use regex::Regex;
use std::sync::LazyLock;

#[derive(Default)]
struct Assembler {
    program: Vec<ListStep>,
    /// The jumps out of the innermost loop.
    breaks: Vec<usize>,
}

pub fn custom_list(list: Element<'_>) -> Checked<CustomList> {
    let mut variables = Vec::new();
    for variable in list.named("Variable") {
        variables.push((variable.required("Name")?.into(), variable.formula_of(variable.required("InitialValue")?)?));
    }
    let mut assembler = Assembler::default();
    // `Skip` only offers a quicker way to a later item.
    assembler.block(list.children().filter(|child| !["Variable", "Size", "Skip"].contains(&child.name())))?;
    let breaks = std::mem::take(&mut assembler.breaks);
    assembler.land(breaks);
    Ok(CustomList { variables, size: list.choices("Size", Element::formula)?, program: assembler.program })
}

impl Assembler {
    /// Its index, for [`Self::land`].
    fn push(&mut self, instruction: ListStep) -> usize {
        self.program.push(instruction);
        self.program.len() - 1
    }

    /// Makes the jumps lead to what comes next.
    fn land(&mut self, jumps: impl IntoIterator<Item = usize>) {
        let here = self.program.len();
        for jump in jumps {
            if let ListStep::Jump(target) | ListStep::JumpUnless(_, target) = &mut self.program[jump] {
                *target = here;
            }
        }
    }

    fn block<'a>(&mut self, statements: impl Iterator<Item = Element<'a>>) -> Checked<()> {
        let mut statements = statements.peekable();
        let mut past_choice = Vec::new();
        while let Some(statement) = statements.next() {
            let start = self.program.len();
            let skip = statement.condition()?.map(|condition| self.push(ListStep::JumpUnless(condition, 0)));
            match statement.name() {
                "Exec" => self.exec(statement)?,
                "Item" => self.program.push(ListStep::Emit(statement.listed_item()?)),
                "Break" => {
                    let jump = self.push(ListStep::Jump(0));
                    self.breaks.push(jump);
                }
                "Loop" => {
                    let outer = std::mem::take(&mut self.breaks);
                    self.block(statement.children())?;
                    self.push(ListStep::Jump(start));
                    let breaks = std::mem::replace(&mut self.breaks, outer);
                    self.land(breaks);
                }
                "If" => self.block(statement.children())?,
                "Elseif" | "Else" if !past_choice.is_empty() => self.block(statement.children())?,
                _ => return Err(statement.unexpected()),
            }
            let is_continued = statements.peek().is_some_and(|next| matches!(next.name(), "Elseif" | "Else"));
            if is_continued && matches!(statement.name(), "If" | "Elseif") {
                past_choice.push(self.push(ListStep::Jump(0)));
            } else {
                self.land(std::mem::take(&mut past_choice));
            }
            self.land(skip);
        }
        Ok(())
    }

    fn exec(&mut self, statement: Element<'_>) -> Checked<()> {
        let text = statement.text();
        let mut start = 0;
        // A comma ends a step only where what is before it is whole.
        for (comma, _) in text.match_indices(',') {
            if let Ok(step) = step(statement, &text[start..comma]) {
                self.push(step);
                start = comma + 1;
            }
        }
        self.push(step(statement, &text[start..])?);
        Ok(())
    }
}

fn step(statement: Element<'_>, text: &str) -> Checked<ListStep> {
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)^\s*(\w+)\s*([-+*/%&|^]|<<|>>|)=([^=].*)$").expect("it is valid"));
    let Some(parts) = ASSIGNMENT.captures(text) else { return Ok(ListStep::Evaluate(statement.formula_of(text)?)) };
    let (_, [variable, operator, source]) = parts.extract();
    let source = if operator.is_empty() { source.to_owned() } else { format!("{variable} {operator} ({source})") };
    Ok(ListStep::Assign(variable.into(), statement.formula_of(&source)?))
}
