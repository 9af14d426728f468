//! Feeds bytes to each parser that we wrote. None may panic or hang. The property tests and the fuzz targets share these.

use cpp_debugger_mcp::backend::{gdb, lldb};
use cpp_debugger_mcp::model::{CommandLine, Location, names, text};
use cpp_debugger_mcp::platform::Platform;
use cpp_debugger_mcp::snapshot::FilledSnapshot;
use cpp_debugger_mcp::symbols::{CoreFile, Image, Modules, NameKind, Type};
use cpp_debugger_mcp::values::{FrameScope, Limits, Reader, Value, Visualisers, bind_column, expression};
use cpp_debugger_mcp::{cli, frameworks, investigate, mcp};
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

fn file_with(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

pub fn natvis(bytes: &[u8]) {
    let visualisers = Visualisers::read(&[file_with(bytes).path().into()]);
    visualisers.problems(None);
    let snapshot = FilledSnapshot { background: Some(noise), ..FilledSnapshot::new(Platform::linux_x86_64()) };
    let reader = Reader::new(&snapshot).with_visualisers(Some(&visualisers));
    let (number, link) = (Type::int(4, true), Type::int(4, true).pointer(8));
    let members = [("used", &number), ("head", &number), ("first", &link), ("slots", &number.array(4))];
    for name in ["app::Vec<int>", "app::Ring"] {
        reader.show(&Value::at(Type::structure(name, &members, &[&number]), 4096), Limits::within(300, 3));
    }
}

pub fn test_output(bytes: &[u8]) {
    let output = lossy(bytes);
    for framework in frameworks::ALL {
        let mut transcript = frameworks::Transcript::default();
        for (number, line) in (1..).zip(output.lines()) {
            transcript.read(framework.read_line, number, line);
        }
        transcript.take_failure();
        (framework.flags_for_name)(output.lines().next().unwrap_or_default(), &(framework.read_listing)(&output));
    }
}

/// An event of the recorder's log, and a request to its stub that we read ourselves.
pub fn recorder(_bytes: &[u8]) {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    let _ = (cpp_debugger_mcp::replay::Recorded::decode(_bytes), cpp_debugger_mcp::replay::LldbRequest::parse(_bytes));
}

pub fn minidump(bytes: &[u8]) {
    CoreFile::open(file_with(&[b"MDMP", bytes].concat()).path()).map(|dump| dump.program().cloned());
}

/// A program's PDB, and then the program, which begins at the last `MZx`.
pub fn pdb(bytes: &[u8]) {
    let (folder, start) = (tempfile::tempdir().unwrap(), bytes.windows(3).rposition(|own| own == b"MZx").unwrap_or(0));
    std::fs::write(folder.path().join("shapes.pdb"), &bytes[..start]).unwrap();
    std::fs::write(folder.path().join("shapes.exe"), &bytes[start..]).unwrap();
    if let Some(image) = Image::open(&folder.path().join("shapes.exe")) {
        image.embedded_natvis();
        read_program(&image);
    }
}

/// A program with its debug info, or a core file.
pub fn elf(bytes: &[u8]) {
    let file = file_with(bytes);
    let Some(image) = Image::open(file.path()) else { return };
    CoreFile::open(file.path()).map(|core| core.matches(&image));
    read_program(&image);
}

fn read_program(image: &Arc<Image>) {
    let modules = Modules::of_file(image);
    let module = &modules.all()[0];
    let snapshot = FilledSnapshot { background: Some(noise), ..FilledSnapshot::zeroed(&modules) };
    let reader = Reader::new(&snapshot);
    for symbol in image.symbols().iter().filter(|symbol| symbol.is_function).take(8) {
        let pc = module.start_of(symbol).wrapping_add(symbol.size / 2);
        let _ = (module.exits_from(pc), modules.describe(pc), module.call_sites(pc));
        if let Some(place) = module.place_at(pc) {
            for start in module.starts_of_optimised_line(&place.file, place.line, &Default::default()) {
                module.later_in_line(start, &place.file, place.line);
            }
        }
        for scope in module.scopes_at(pc).iter() {
            let frame = FrameScope::unreached(&reader, Arc::clone(module), scope.clone());
            let _ = (scope.name(), frame.similar_names("x"), frame.find(NameKind::Type, "x"));
            for local in &frame.locals {
                let _ = bind_column(&frame, &expression::Expr::Name(local.name.clone()));
            }
            for value in frame.locals.iter().flat_map(|local| frame.lookup(&local.name)) {
                let _ = (value.ty.name(), value.ty.alignment(), Reader::member_names(&value.ty));
                let _ = (reader.member(&value, "x"), reader.show(&value, Limits::within(300, 3)));
            }
        }
    }
}
