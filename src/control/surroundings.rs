//! What a run is given by the debugger and the instance that it belongs to.

use super::bulletin::Bulletin;
use super::formatters::Formatters;
use super::inbox::Inbox;
use crate::backend::Debuggee;
use crate::symbols::Image;
use crate::symbols::source::Sources;
use crate::values::Visualisers;
use std::path::PathBuf;
use std::sync::Arc;

pub struct Surroundings {
    pub debugger: Arc<dyn Debuggee>,
    pub inbox: Arc<Inbox>,
    pub bulletin: Arc<Bulletin>,
    pub sources: Arc<Sources>,
    pub formatters: Arc<Formatters>,
    pub visualisers: Visualisers,
    /// The file that the debugger has loaded.
    pub program: Option<Arc<Image>>,
    /// What the user named, which for a script is not that file.
    pub program_path: Option<PathBuf>,
}
