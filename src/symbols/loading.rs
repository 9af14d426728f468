//! Finds an image's DWARF: in itself, in a detached file, in a file shared through `dwz`, or split into `.dwo` files.

use super::bytes::Bytes;
use super::dwarf::DebugInfo;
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
            load(if self.has_own_debug_info() { self } else { self.debug_file()? })
        };
        self.debug_info.get_or_init(read).as_ref()
    }
}

fn load(image: &Image) -> Option<Arc<DebugInfo>> {
    let dwarf = sections(image, |id| Some(id.name()).filter(|name| !name.contains("macro")))?;
    let supplement = match image.supplement() {
        // One with a supplement of its own could lead round in a circle.
        Some(file) if file.supplement().is_none() => load(&file),
        _ => None,
    };
    Some(Arc::new(DebugInfo::new(dwarf, image.path.parent()?, supplement, open_split)))
}

/// A `.dwo` file that is not where it was built may have been moved along with the program.
fn open_split(recorded: &Path, program_folder: &Path) -> Option<gimli::Dwarf<Bytes>> {
    let file = Image::open(recorded).or_else(|| Image::open(&program_folder.join(recorded.file_name()?)))?;
    sections(&file, SectionId::dwo_name)
}

fn sections(image: &Image, name_of: impl Fn(SectionId) -> Option<&'static str>) -> Option<gimli::Dwarf<Bytes>> {
    let section = |id| match name_of(id).and_then(|name| image.section(name)) {
        Some((_, bytes)) => Ok::<_, ()>(bytes),
        None => Ok(Bytes::new(Vec::new().into(), gimli::LittleEndian)),
    };
    gimli::Dwarf::load(section).ok()
}
