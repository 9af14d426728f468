//! Debug info that is not in the program itself.

use super::image::Image;
use super::pdb;
use crate::os;
use object::Object;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

const DEBUG_FOLDER: &str = "/usr/lib/debug";
const LINKING_LIMIT: Duration = Duration::from_secs(20);

impl Image {
    pub(super) fn find_debug_file(&self) -> Option<Arc<Self>> {
        // MinGW's start-up files can bring some DWARF into a program whose own code is in a PDB.
        if let Some(converted) = self.converted_pdb() {
            return Some(converted);
        }
        if self.has_own_debug_info() {
            return None;
        }
        self.detached_dwarf().or_else(|| self.linked_debug_map())
    }

    fn detached_dwarf(&self) -> Option<Arc<Self>> {
        let id = self.build_id();
        let folder = self.path.parent()?;
        let mut candidates = Vec::new();
        if let Some(path) = id.as_deref().and_then(by_build_id) {
            candidates.push(path);
        }
        let name = self.path.file_name()?;
        // That of a program inside a bundle is named after the bundle.
        for bundled in self.path.ancestors().take(4) {
            let mut bundle = bundled.as_os_str().to_owned();
            bundle.push(".dSYM");
            candidates.push(Path::new(&bundle).join("Contents/Resources/DWARF").join(name));
        }
        if let Ok(Some((name, _))) = self.object()?.gnu_debuglink() {
            let mirror = PathBuf::from(format!("{DEBUG_FOLDER}{}", folder.display()));
            for folder in [folder, &folder.join(".debug"), &mirror] {
                candidates.push(folder.join(os::path_from_bytes(name)));
            }
        }
        let mut files = candidates.iter().filter_map(|path| Self::open(path));
        files.find(|file| file.build_id() == id && file.has_own_debug_info())
    }

    /// Beside the program, and then where the linker wrote it.
    fn pdb_candidates(&self) -> Option<[PathBuf; 2]> {
        let recorded = String::from_utf8_lossy(self.object()?.pdb_info().ok()??.path()).replace('\\', "/");
        let name = recorded.rsplit('/').next().filter(|name| !name.is_empty())?;
        Some([self.path.with_file_name(name), recorded.into()])
    }

    fn converted_pdb(&self) -> Option<Arc<Self>> {
        self.platform().processor()?;
        self.pdb_candidates()?.iter().filter(|path| path.is_file()).find_map(|path| {
            let converted = pdb::convert(self.bytes(), self.platform(), std::fs::File::open(path).ok()?)?;
            Some(Self::with_bytes(path, None, converted.into()))
        })
    }

    /// This program with its PDB rewritten as DWARF, for a debugger that reads only that.
    pub fn with_pdb_as_dwarf(&self) -> Option<&[u8]> {
        self.pdb_candidates()?;
        Some(self.debug_file()?.bytes())
    }

    /// The name and content of each Natvis file that was linked into the program's PDB. `None` if it has no PDB.
    pub fn embedded_natvis(&self) -> Option<Vec<(String, Vec<u8>)>> {
        self.pdb_candidates()?;
        Some(pdb::natvis_files(std::fs::File::open(&self.debug_file()?.path).ok()?))
    }

    /// The PDB that the program names, if no matching one was found.
    pub fn missing_pdb(&self) -> Option<PathBuf> {
        let [beside, _] = self.pdb_candidates()?;
        if self.has_debug_info() { None } else { Some(beside) }
    }

    /// Whether its debug info was left in the object files, as Apple's linker leaves it.
    pub fn has_debug_map(&self) -> bool {
        self.object().is_some_and(|object| !object.object_map().objects().is_empty())
    }

    /// `dsymutil` comes with every toolchain that makes such a program.
    fn linked_debug_map(&self) -> Option<Arc<Self>> {
        if !self.has_debug_map() {
            return None;
        }
        let output = tempfile::NamedTempFile::new().ok()?.into_temp_path();
        let mut command = Command::new("dsymutil");
        command.args(["--flat", "-o"]).arg(&output).arg(&self.path);
        os::output_of(&command, LINKING_LIMIT).ok()?;
        Some(Self::with_bytes(&self.path, None, std::fs::read(&output).ok()?.into()))
            .filter(|file| file.has_own_debug_info())
    }

    /// The file that `dwz` moved shared debug info to.
    pub(super) fn supplement(&self) -> Option<Arc<Self>> {
        let (name, id) = self.object()?.gnu_debugaltlink().ok()??;
        Self::open(&self.path.parent()?.join(os::path_from_bytes(name))).or_else(|| Self::open(&by_build_id(id)?))
    }
}

fn by_build_id(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let rest = crate::model::text::to_hex(rest);
    Some(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").into())
}
