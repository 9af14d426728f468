//! Starting a program under GDB with exactly the arguments, environment and streams that were asked for.

use super::{Gdb, console};
use crate::backend::Backend;
use crate::model::*;
use crate::os;

impl Gdb {
    pub(super) fn start_program(&self, invocation: &Invocation) -> Result<Pid> {
        self.session.lock().register_names.clear();
        let wrapper = os::exec_wrapper(invocation, self.process().scratch()).context("cannot prepare the launch")?;
        self.request(&console(&format!("set exec-wrapper {}", wrapper.context("no launcher")?)))?;
        self.known.lock().last_pid = None;
        self.request("-exec-run")?;
        self.known.lock().last_pid.context("GDB did not say which process it started")
    }
}
