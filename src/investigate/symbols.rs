//! Finding functions, variables, types, files and modules by name.

use crate::instance::Session;
use crate::model::*;
use crate::symbols::{Kind, Modules, NameKind, Type, is_library_source};
use std::collections::BTreeMap;

pub const KINDS: [&str; 5] = ["function", "variable", "type", "file", "module"];

pub struct Match {
    pub kind: &'static str,
    pub text: String,
    pub place: Option<Place>,
    /// For a type that was named exactly, a line for each member.
    pub layout: Vec<String>,
}

/// The best `most` matches of the regular expression or plain text `pattern`, and how many there are in all.
pub fn find(session: &Session, pattern: &str, kind: Option<&str>, most: usize) -> Result<(Vec<Match>, usize)> {
    let modules = session.modules();
    if !modules.own().any(|(_, image)| image.is_x86_64_elf()) {
        refuse!(
            "symbols are searched only in x86-64 ELF programs; use debug_raw_command with `info functions` (GDB) or `image lookup -r -n` (LLDB)"
        );
    }
    let compile = |pattern: &str| regex::RegexBuilder::new(pattern).case_insensitive(true).size_limit(1 << 20).build();
    let regex = compile(pattern).or_else(|_| compile(&regex::escape(pattern))).context("the pattern is too large")?;
    let wants_library = pattern.contains("std::") || pattern.starts_with("__");
    let matches = |name: &str| {
        (regex.is_match(name) || name.contains(pattern))
            && (wants_library || !(name.starts_with("std::") || name.starts_with("__")))
    };
    let wanted = |own: &str| kind.is_none_or(|kind| kind == own);

    let mut found: Vec<(&'static str, String, Option<u64>)> = Vec::new();
    if wanted("function") {
        let addresses: BTreeMap<u64, String> = Session::functions(&modules)
            .filter(|(name, _)| matches(name))
            .map(|(name, address)| (address, name))
            .collect();
        found.extend(addresses.into_iter().map(|(address, name)| ("function", name, Some(address))));
    }
    for info in modules.own().filter_map(|(_, image)| image.debug_info()) {
        for (own, name_kind) in
            [("variable", NameKind::Variable), ("type", NameKind::Type)].into_iter().filter(|(own, _)| wanted(own))
        {
            found.extend(info.names(name_kind).filter(|name| matches(name)).map(|name| (own, name.to_owned(), None)));
        }
        let files = info.files().iter().filter(|file| {
            wanted("file")
                && (kind.is_some() || file.file_name().is_some_and(|name| matches(&name.to_string_lossy())))
                && !is_library_source(file)
        });
        found.extend(
            files
                .map(|file| file.to_string_lossy())
                .filter(|file| matches(file))
                .map(|file| ("file", file.into_owned(), None)),
        );
    }
    let loaded =
        modules.all().iter().filter(|module| kind == Some("module") && matches(&module.path.to_string_lossy()));
    found.extend(loaded.map(|module| ("module", module.path.to_string_lossy().into_owned(), Some(module.range.start))));

    let is_exact = |name: &str| name == pattern || name.rsplit("::").next() == Some(pattern);
    found.sort_by(|a, b| (!is_exact(&a.1), a.1.len(), a).cmp(&(!is_exact(&b.1), b.1.len(), b)));
    found.dedup();
    let mut described = found
        .iter()
        .filter_map(|(kind, name, address)| {
            describe(&modules, kind, name, *address, is_exact(name) || found.len() == 1)
        })
        .filter(|found| {
            wants_library
                || is_exact(&found.text)
                || !found.place.as_ref().is_some_and(|place| is_library_source(&place.file))
        });
    let best: Vec<Match> = described.by_ref().take(most).collect();
    let total = if best.len() < most { best.len() } else { most + described.take(2000).count() };
    Ok((best, total))
}

fn describe(modules: &Modules, kind: &'static str, name: &str, address: Option<u64>, in_full: bool) -> Option<Match> {
    let die = |kind| modules.own().find_map(|(_, image)| image.debug_info()?.find(kind, name));
    let (text, place, layout) = match (kind, address.and_then(|address| Some((address, modules.at(address)?)))) {
        ("function", Some((address, module))) => {
            let signature = names::tidy_type(&names::demangle(&module.symbol_at(address)?.mangled));
            (if signature.len() > 150 { name.to_owned() } else { signature }, module.place_at(address), Vec::new())
        }
        ("module", Some((address, module))) => {
            let has_info =
                module.image().is_some_and(|image| image.has_own_debug_info() || image.debug_file().is_some());
            (format!("{name} at {address:#x}{}", if has_info { "" } else { " (no debug info)" }), None, Vec::new())
        }
        ("variable", _) => die(NameKind::Variable)
            .map(|die| (format!("{name}: {}", die.value_type().name()), die.declared_at(), Vec::new()))?,
        ("type", _) => {
            let die = die(NameKind::Type)?;
            let ty = Type::of(Some(&die));
            (
                format!("{name} ({})", text::count(ty.size(), "byte")),
                die.declared_at(),
                if in_full { layout(&ty) } else { Vec::new() },
            )
        }
        _ => (name.to_owned(), None, Vec::new()),
    };
    Some(Match { kind, text, place, layout })
}

fn layout(ty: &Type) -> Vec<String> {
    if let Kind::Enum { values, .. } = ty.kind() {
        return values.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    }
    let line = |field: &crate::symbols::Field| {
        let ty = field.ty.get();
        let offset = if field.virtual_slot.is_some() { "virtual".into() } else { format!("+{}", field.offset) };
        match field.bits {
            _ if field.is_base => format!("{offset} base {} ({})", ty.name(), ty.size()),
            Some((first, width)) => {
                format!("{offset}.{first} {}: {} ({})", field.name, ty.name(), text::count(width, "bit"))
            }
            None if field.name.starts_with("_vptr") => format!("{offset} vtable pointer (8)"),
            None => format!("{offset} {}: {} ({})", field.name, ty.name(), ty.size()),
        }
    };
    ty.record().into_iter().flat_map(|record| record.fields()).map(line).collect()
}
