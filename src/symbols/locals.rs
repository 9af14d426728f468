//! The variables of a block, and which of them the user has declared.

use super::dwarf::Die;
use super::types::Type;
use crate::frameworks;
use gimli::constants as dw;
use regex::Regex;
use std::sync::LazyLock;

/// In GCC's functions for a coroutine, the argument that points to its frame.
pub const FRAME_POINTER: &str = "frame_ptr";

#[derive(Clone)]
pub struct Local {
    pub name: String,
    pub die: Die,
    pub is_argument: bool,
    /// Made up by the compiler or a test framework, such as the iterators of a range `for`.
    pub is_hidden: bool,
    /// It has no declaration in the function: `this`, or a capture.
    pub is_artificial: bool,
    pub line: u32,
    pub column: u32,
}

pub(super) fn locals_of(block: &Die) -> Vec<Local> {
    block.children_with_packs(dw::DW_TAG_GNU_formal_parameter_pack).into_iter().filter_map(local).collect()
}

fn local(die: Die) -> Option<Local> {
    let is_argument = die.tag() == dw::DW_TAG_formal_parameter;
    let is_variable = die.tag() == dw::DW_TAG_variable && !die.is_declaration();
    if !is_argument && !is_variable {
        return None;
    }
    let name = die.name()?;
    let is_artificial = die.has(dw::DW_AT_artificial);
    let is_compilers = name.starts_with("__") && (is_artificial || name.starts_with("__for_") || name == "__closure");
    let is_hidden = is_compilers || frameworks::is_own_local(&name);
    // A lambda's captures are there from its first instruction, wherever they were declared.
    let position = |attribute| if is_artificial { 0 } else { die.number(attribute).unwrap_or(0) as u32 };
    Some(Local {
        name,
        is_argument,
        is_hidden,
        is_artificial,
        line: position(dw::DW_AT_decl_line),
        column: position(dw::DW_AT_decl_column),
        die,
    })
}

pub(super) fn is_gccs_frame(local: &Local) -> bool {
    let is_frame = |ty: Type| ty.name().to_lowercase().ends_with("frame");
    local.is_argument
        && local.name == FRAME_POINTER
        && local.die.value_type().target().is_some_and(|ty| ty.name().contains('.') && is_frame(ty))
}

/// In a coroutine, GCC declares its own variables among the user's, and the user's arguments as variables of its own.
pub(super) fn sort_out_coroutine(locals: &mut [Local]) {
    static OF_GCC: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(Is|Fs|Aw\d+|Yd\d+|T\d+|[Dd][._]\d+)([._]\d+)*$").expect("it is valid"));
    let is_gccs = locals.first().is_some_and(is_gccs_frame);
    for local in locals {
        if local.name.starts_with("_Coro_")
            || (is_gccs && (is_gccs_frame(local) || (local.is_artificial && OF_GCC.is_match(&local.name))))
        {
            local.is_hidden = true;
        } else if is_gccs && local.is_artificial {
            local.is_argument = true;
        }
    }
}
