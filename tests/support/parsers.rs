//! Feeds bytes to each parser that we wrote. None may panic or hang. The property tests and the fuzz targets share these.

use cpp_debugger_mcp::backend::{gdb, lldb};
use cpp_debugger_mcp::model::{CommandLine, Location, names, text};
use cpp_debugger_mcp::snapshot::FilledSnapshot;
use cpp_debugger_mcp::symbols::{CoreFile, Image, Modules, NameKind};
use cpp_debugger_mcp::values::{FrameScope, Limits, Reader, expression};
use cpp_debugger_mcp::{cli, investigate, mcp};
use std::sync::Arc;

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn mi(bytes: &[u8]) {
    gdb::mi::parse(bytes);
    let quoted = gdb::mi::quote(&lossy(bytes));
    assert_eq!(gdb::mi::parse(format!("~{quoted}").as_bytes()), Some(gdb::mi::MiRecord::Console(lossy(bytes).into())));
}

pub fn location(bytes: &[u8]) {
    if let Ok(Location::Function { name: word, .. } | Location::Line { file: word, .. }) =
        Location::parse(&lossy(bytes))
    {
        assert!(!word.contains(char::is_control));
    }
}

pub fn arguments(bytes: &[u8]) {
    for backslash_escapes in [true, false] {
        let _ = CommandLine::parse(&lossy(bytes), backslash_escapes);
    }
}

pub fn expression(bytes: &[u8]) {
    if let Ok(parsed) = expression::parse(&lossy(bytes)) {
        assert!(parsed.names().iter().all(|name| lossy(bytes).contains(name)));
    }
}

pub fn names(bytes: &[u8]) {
    let name = lossy(bytes);
    names::tidy_type(&name);
    names::tidy_function(&name);
}

pub fn raw_command(bytes: &[u8]) {
    let _ = (gdb::raw::plan(&lossy(bytes)), lldb::raw::plan(&lossy(bytes)));
}

pub fn script(bytes: &[u8]) {
    let _ = cli::script::parse(&text::decode_file(bytes));
}

pub fn request(bytes: &[u8]) {
    let mended = mcp::mend(bytes.to_vec());
    let is_json = |line: &[u8]| serde_json::from_slice::<serde_json::Value>(line).is_ok();
    assert!(str::from_utf8(&mended).is_ok() && (is_json(&mended) || !is_json(bytes)));
}

pub fn sanitizer_report(bytes: &[u8]) {
    investigate::sanitizer::parse(&lossy(bytes).lines().map(str::to_owned).collect::<Vec<_>>(), &Modules::default());
}

pub fn program_text(bytes: &[u8]) {
    for line in [text::one_line(&text::decode(bytes)).into_owned(), text::quote_bytes(bytes)] {
        assert!(!line.contains(['\n', '\r', '\x1b']));
    }
}

/// Memory in which every address holds something.
fn noise(address: u64) -> u8 {
    if address % 8 < 2 { (address / 4096 + address % 4096) as u8 } else { 0 }
}

/// A program with its debug info, or a core file.
pub fn elf(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let Some(image) = Image::open(file.path()) else { return };
    CoreFile::open(file.path()).map(|core| core.matches(&image));
    let modules = Modules::of_file(&image);
    let module = &modules.all()[0];
    let snapshot = FilledSnapshot { background: Some(noise), ..FilledSnapshot::zeroed(&modules) };
    let reader = Reader::new(&snapshot);
    for symbol in image.symbols().iter().filter(|symbol| symbol.is_function).take(8) {
        let pc = module.start_of(symbol).wrapping_add(symbol.size / 2);
        let _ = (module.place_at(pc), module.exits_from(pc), modules.describe(pc));
        for scope in module.scopes_at(pc).iter() {
            let frame = FrameScope::unreached(&reader, Arc::clone(module), scope.clone());
            let _ = (scope.name(), frame.similar_names("x"), frame.find(NameKind::Type, "x"));
            for value in frame.locals.iter().flat_map(|local| frame.lookup(&local.name)) {
                let _ = (value.ty.name(), value.ty.alignment(), Reader::member_names(&value.ty));
                let _ = (reader.member(&value, "x"), reader.show(&value, Limits::within(300, 3)));
            }
        }
    }
}
