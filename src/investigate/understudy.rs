//! An unlisted instance that has the program of another loaded, to run it again.

use super::first_run::FirstRun;
use crate::instance::{Instance, Opening, Registry};
use crate::model::{Confinement, Result, RunSettings, Sink};
use std::sync::Arc;

/// Dropping it ends the instance.
pub struct Understudy {
    pub instance: Arc<Instance>,
    pub settings: RunSettings,
}

impl Understudy {
    pub fn of(registry: &Arc<Registry>, first: &Instance, confinement: Option<Confinement>) -> Result<Self> {
        let session = first.session();
        let program = session.program_path().unwrap_or_default();
        let (kind, env) = (session.kind(), session.env.clone());
        let settings = RunSettings { follow_children: false, ..session.settings.clone() };
        drop(session);

        let mut own = Self { instance: registry.create()?, settings };
        let mut session = own.instance.session();
        session.confinement = confinement;
        session.open(&Opening { program: &program.to_string_lossy(), settings: &own.settings, kind, env })?;
        // We open these files ourselves, and the first run's are to stay.
        let diverted = session.backend()?.process().scratch().join("diverted");
        drop(session);
        for sink in [&mut own.settings.command_line.stdout, &mut own.settings.command_line.stderr] {
            if let Sink::File { path, .. } = sink {
                path.clone_from(&diverted);
            }
        }
        Ok(own)
    }

    /// For a second run, which stops at `main` and changes no files.
    pub fn confined(registry: &Arc<Registry>, first: &Instance, first_run: &FirstRun) -> Result<Self> {
        let mut own = Self::of(registry, first, Some(Confinement { first_began: first_run.began }))?;
        own.settings.stop_at_entry = true;
        Ok(own)
    }
}

impl Drop for Understudy {
    fn drop(&mut self) {
        self.instance.end();
    }
}
