//! Finds an image's DWARF: in itself, in a detached file, in a file shared through `dwz`, or split into `.dwo` or `.dwp` files.

use super::bytes::Bytes;
use super::dwarf::{DebugInfo, SplitSources};
use super::image::Image;
use gimli::SectionId;
use std::path::Path;
use std::sync::Arc;

impl Image {
    pub fn debug_info(&self) -> Option<&Arc<DebugInfo>> {
        let read = || {
            if !self.platform().is_known() {
                return None;
            }
            match self.debug_file() {
                Some(file) => load(file, self),
                None if self.has_own_debug_info() => load(self, self),
                None => None,
            }
        };
        self.debug_info.get_or_init(read).as_ref()
    }
}

/// `image` has the DWARF of `program`.
fn load(image: &Image, program: &Image) -> Option<Arc<DebugInfo>> {
    let dwarf = sections(image, |id| Some(id.name()))?;
    let supplement = match image.supplement() {
        // One with a supplement of its own could lead round in a circle.
        Some(file) if file.supplement().is_none() => load(&file, &file),
        _ => None,
    };
    let split =
        SplitSources { folder: image.path.parent()?.to_owned(), open_dwo: open_split, package: package(program) };
    Some(Arc::new(DebugInfo::new(dwarf, program.platform(), supplement, split)))
}

/// The `.dwp` file beside a program has all its `.dwo` files.
fn package(program: &Image) -> Option<gimli::DwarfPackage<Bytes>> {
    let mut path = program.path.clone().into_os_string();
    path.push(".dwp");
    let file = Image::open(Path::new(&path))?;
    gimli::DwarfPackage::load(|id| Ok::<_, gimli::Error>(section(&file, id.dwo_name())), no_bytes()).ok()
}

/// A `.dwo` file that is not where it was built may have been moved along with the program.
fn open_split(recorded: &Path, program_folder: &Path) -> Option<gimli::Dwarf<Bytes>> {
    let file = Image::open(recorded).or_else(|| Image::open(&program_folder.join(recorded.file_name()?)))?;
    sections(&file, SectionId::dwo_name)
}

fn sections(image: &Image, name_of: impl Fn(SectionId) -> Option<&'static str>) -> Option<gimli::Dwarf<Bytes>> {
    gimli::Dwarf::load(|id| Ok::<_, ()>(section(image, name_of(id)))).ok()
}

/// One that is missing counts as empty.
fn section(image: &Image, name: Option<&str>) -> Bytes {
    name.and_then(|name| image.section(name)).map_or_else(no_bytes, |(_, bytes)| bytes)
}

fn no_bytes() -> Bytes {
    Bytes::new(Vec::new().into(), gimli::LittleEndian)
}
