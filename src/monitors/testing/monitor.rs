//! Waits in the functions through which a framework reports, and stops just after one has printed a failure.

use super::escapes::Escapes;
use super::log::TestLog;
use crate::backend::{Halt, Reason};
use crate::control::{Halted, Monitor, Target, Trap, Verdict};
use crate::frameworks::{Framework, Reporter};
use crate::model::{Cause, FailureEvent, FrameRef, Location, Note, Result, TestFailure, ThreadId};
use crate::monitors::main_trap::MainTrap;
use crate::symbols::Modules;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub struct TestMonitor {
    log: Arc<TestLog>,
    /// A framework in a library has no addresses before that.
    main: MainTrap,
    framework: Option<&'static Framework>,
    reporters: Vec<(Trap, &'static Reporter)>,
    returns: HashMap<ThreadId, AwaitedReturn>,
    escapes: Escapes,
    /// The threads that may be about to execute the framework's own breakpoint instruction.
    breaking: HashSet<ThreadId>,
}

/// A thread is in a reporter, which has yet to print.
struct AwaitedReturn {
    trap: Trap,
    /// Its argument has told that already.
    is_failure: bool,
}

fn addresses_of(reporter: &Reporter, framework: &Framework, modules: &Modules) -> Vec<u64> {
    let last_part = reporter.function.rsplit("::").next().unwrap_or_default();
    let mut addresses = Vec::new();
    for module in
        modules.all().iter().filter(|module| !module.is_system || module.name().starts_with(framework.library))
    {
        let symbols = module.image().map(|image| image.symbols()).unwrap_or_default();
        // The pieces that the optimiser splits off have a dot in their names.
        for symbol in
            symbols.iter().filter(|symbol| symbol.mangled.contains(last_part) && !symbol.mangled.contains('.'))
        {
            if symbol.is_function && symbol.name() == reporter.function {
                addresses.push(module.start_of(symbol));
            }
        }
    }
    addresses.dedup();
    addresses
}

impl TestMonitor {
    pub fn new(log: Arc<TestLog>, main: MainTrap) -> Self {
        Self {
            log,
            main,
            framework: None,
            reporters: Vec::new(),
            returns: HashMap::new(),
            escapes: Escapes::default(),
            breaking: HashSet::new(),
        }
    }

    fn at_main(&mut self, target: &mut Target) -> Result<()> {
        let Some(framework) = target.modules().own().find_map(|(_, image)| image.test_framework()) else {
            return Ok(());
        };
        self.framework = Some(framework);
        self.log.begin(framework);
        for reporter in framework.reporters {
            for address in addresses_of(reporter, framework, target.modules()) {
                self.reporters.push((target.plant(Location::Address(address))?, reporter));
            }
        }
        if self.reporters.is_empty() {
            target.bulletin().note(Note::NoTestReporter(framework.name));
        }
        self.escapes = Escapes::plant(target)?;
        Ok(())
    }

    fn in_reporter(
        &mut self,
        framework: &Framework,
        program: &mut Halted<'_>,
        thread: ThreadId,
        reporter: &Reporter,
    ) -> Result<Verdict> {
        let inspector = program.inspect();
        let top = FrameRef::top(thread);
        let is_failure = reporter.kinds.as_ref().and_then(|kinds| {
            let argument = inspector.argument_at_entry(top, kinds.argument)?;
            let kind = if kinds.is_pointer { inspector.reader().half_word(argument).ok()? } else { argument as u32 };
            Some((kinds.is_failure)(kind))
        });
        if is_failure == Some(false) {
            return Ok(Verdict::GoOn);
        }
        let is_failure = is_failure.is_some();
        if !reporter.prints {
            if framework.breaks_without.is_some_and(|flag| !self.log.selection.words.iter().any(|word| word == flag)) {
                self.breaking.insert(thread);
            }
            return Ok(self.after_report(framework, program, thread, is_failure));
        }
        if self.returns.is_empty() {
            self.log.forget_failure();
        }
        if let Some(address) = inspector.return_address_at_entry(top) {
            let trap = program.target.plant(Location::Address(address))?;
            self.returns.insert(thread, AwaitedReturn { trap, is_failure });
        }
        Ok(Verdict::GoOn)
    }

    fn after_report(
        &mut self,
        framework: &Framework,
        program: &Halted<'_>,
        thread: ThreadId,
        is_failure: bool,
    ) -> Verdict {
        let (test, sections, message) = match self.log.take_failure() {
            Some(printed) => (printed.test, printed.sections, printed.message),
            // The test has captured its own stdout, or the program has a printer of its own.
            None if is_failure => Default::default(),
            None => return Verdict::GoOn,
        };
        let has_words = |line: &String| framework.exception_words.iter().any(|words| line.contains(words));
        let is_of_exception = message.iter().any(has_words);
        if (is_of_exception || message.is_empty()) && self.escapes.take_told(thread) {
            return Verdict::GoOn;
        }
        let last_throw = if is_of_exception { self.escapes.last_throw(thread) } else { None };
        self.stop(program, thread, test, sections, FailureEvent::Reported { message, last_throw })
    }

    fn stop(
        &self,
        program: &Halted<'_>,
        thread: ThreadId,
        test: Option<String>,
        sections: Vec<String>,
        event: FailureEvent,
    ) -> Verdict {
        let name = test.or_else(|| self.log.running_test(&program.inspect(), thread));
        let test = name.map(|name| self.log.with_parameter(&name));
        Verdict::Stop(Cause::TestFailed(Box::new(TestFailure { test, sections, event })).into())
    }
}

impl Monitor for TestMonitor {
    fn on_halt(&mut self, _program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<()> {
        for halt in halts {
            if matches!(&halt.reason, Reason::Signal(name) if name == "SIGTRAP") && self.breaking.remove(&halt.thread) {
                halt.reason = Reason::Incidental;
            }
        }
        Ok(())
    }

    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if self.main.is_reached(program.target, halt) {
            program.refresh_modules();
            self.at_main(program.target)?;
        }
        let Some(framework) = self.framework else { return Ok(Verdict::GoOn) };
        if program.target.is_reversing() {
            return Ok(Verdict::GoOn);
        }
        let thread = halt.thread;
        if self.returns.get(&thread).is_some_and(|awaited| awaited.trap.is_hit(halt))
            && let Some(awaited) = self.returns.remove(&thread)
        {
            return Ok(self.after_report(framework, program, thread, awaited.is_failure));
        }
        if let Some(&(_, reporter)) = self.reporters.iter().find(|(trap, _)| trap.is_hit(halt)) {
            return self.in_reporter(framework, program, thread, reporter);
        }
        Ok(match self.escapes.on_hit(framework, program, halt) {
            Some(event) => self.stop(program, thread, None, Vec::new(), event),
            None => Verdict::GoOn,
        })
    }
}
