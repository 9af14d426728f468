//! Where a program's visualisers come from.

use super::library::{MatchingVisualiser, NatvisLibrary};
use crate::model::NatvisProblem;
use crate::platform::System;
use crate::symbols::{Image, Modules};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

/// Whose visualisers they are. The user's come before our printers, and Visual Studio's after them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rank {
    Users,
    VisualStudios,
}

#[derive(Default)]
pub struct Visualisers {
    named: NatvisLibrary,
    /// By the path of the module. `None` for one that has no PDB.
    embedded: Mutex<HashMap<PathBuf, Option<Arc<NatvisLibrary>>>>,
}

static VISUAL_STUDIOS: LazyLock<NatvisLibrary> = LazyLock::new(|| {
    let mut library = NatvisLibrary::default();
    if let Some(folder) = crate::os::visual_studio_visualisers() {
        library.add_path(&folder);
    }
    library
});

impl Visualisers {
    /// Of two that are alike, the one from the earlier path is taken.
    pub fn read(paths: &[PathBuf]) -> Self {
        let mut named = NatvisLibrary::default();
        for path in paths {
            named.add_path(path);
        }
        Self { named, embedded: Mutex::default() }
    }

    /// In the files that were named, and in those that are in the program's PDB.
    pub fn problems(&self, program: Option<&Image>) -> Vec<NatvisProblem> {
        let embedded = program.and_then(|image| self.embedded_in(image));
        self.named.problems.iter().chain(embedded.iter().flat_map(|library| &library.problems)).cloned().collect()
    }

    fn embedded_in(&self, image: &Image) -> Option<Arc<NatvisLibrary>> {
        let read = || {
            let mut library = NatvisLibrary::default();
            for (name, bytes) in image.embedded_natvis()? {
                library.add_file(Path::new(&name), &bytes);
            }
            Some(Arc::new(library))
        };
        self.embedded.lock().entry(image.path.clone()).or_insert_with(read).clone()
    }

    /// `name` is asked for only if there is any visualiser.
    pub(in crate::values) fn candidates<'a>(
        &self,
        modules: &Modules,
        rank: Rank,
        name: impl Fn() -> &'a str,
    ) -> Vec<MatchingVisualiser> {
        let of = |library: &NatvisLibrary| if library.is_empty() { Vec::new() } else { library.candidates(name()) };
        let mut candidates = if rank == Rank::Users { of(&self.named) } else { Vec::new() };
        if modules.platform().system() != Some(System::Windows) {
            return candidates;
        }
        let mut embedded = modules.own().filter_map(|(_, image)| self.embedded_in(image));
        match rank {
            Rank::Users => candidates.extend(embedded.flat_map(|library| of(&library))),
            Rank::VisualStudios if embedded.next().is_some() => candidates = of(&VISUAL_STUDIOS),
            Rank::VisualStudios => {}
        }
        candidates
    }
}
