//! Ends the launched processes whose parents have gone.

use super::{Supervised, children, is_alive, kill_process, poll_until, tree};
use crate::model::Pid;
use std::time::Duration;

impl Supervised {
    pub fn kill_orphans(&self) {
        poll_until(Duration::from_secs(2), || {
            let alive: Vec<Pid> = self.orphans().into_iter().filter(|pid| is_alive(*pid)).collect();
            for &orphan in &alive {
                tree::below(orphan, children).into_iter().chain([orphan]).for_each(kill_process);
            }
            alive.is_empty()
        });
    }
}
