//! The moment that the debugger is shown, which is the front of the run or a replay behind it.

use super::front::Front;
use super::orders::{Orders, Tidings};
use super::past::{Encounter, Interests, Replayer, Search, SearchHit, WatchedRange};
use super::ranges::Ranges;
use super::space::Space;
use super::timeline::{Mark, Moment, ThreadAtMoment};
use super::waiter::Outcome;
use super::x86_64::area::SPARE_SIZE;
use super::x86_64::registers::{Extended, General};
use super::x86_64::watches::HardwareWatch;
use crate::model::{Author, Pid, ReplayFailure};
use crate::replay::messages::{Journey, Landing};
use std::rc::Rc;

pub struct Playhead {
    pub front: Front,
    past: Option<Replayer>,
    /// A copy of `past` that the debugger has changed.
    astray: Option<Replayer>,
    pub landing: Option<Landing>,
    pub is_revisit: bool,
    /// What LLDB has put in the spare memory, at whatever moment. It counts on that staying there.
    spare: Vec<u8>,
    has_front_spare: bool,
    /// What the front has last stopped for.
    at_front: Option<Tidings>,
}

fn ranges_of(watches: &[HardwareWatch]) -> Vec<WatchedRange> {
    watches.iter().map(|watch| WatchedRange { range: watch.range(), sees_reads: watch.sees_reads }).collect()
}

impl Playhead {
    pub fn new(front: Front) -> Self {
        Self {
            front,
            past: None,
            astray: None,
            landing: None,
            is_revisit: false,
            spare: Vec::new(),
            has_front_spare: true,
            at_front: None,
        }
    }

    fn replay(&self) -> Option<&Replayer> {
        self.astray.as_ref().or(self.past.as_ref())
    }

    pub fn is_past(&self) -> bool {
        self.past.is_some()
    }

    pub fn space(&self) -> &Space {
        self.replay().map_or(&self.front.space, |replay| &replay.fork)
    }

    /// The id under which `/proc` shows the memory.
    pub fn any_task(&self) -> Pid {
        self.replay().map_or_else(|| self.front.shown_thread(), |replay| replay.fork.pid)
    }

    /// What the debugger has changed does not count.
    pub fn shown_process(&self) -> Pid {
        self.past.as_ref().map_or(self.front.space.pid, |past| past.fork.pid)
    }

    pub fn moment(&self) -> Moment {
        self.replay().map_or_else(|| self.front.moment(), |replay| replay.moment.clone())
    }

    pub fn current(&self) -> Pid {
        self.replay().map_or_else(|| self.front.shown_thread(), Replayer::shown_thread)
    }

    /// In the order of their births.
    pub fn thread_ids(&self) -> Vec<Pid> {
        let Some(replay) = self.replay() else { return self.front.thread_ids() };
        let mut ids: Vec<Pid> = replay.moment.threads.keys().copied().collect();
        ids.sort_by_key(|id| replay.moment.threads[id].number);
        ids
    }

    pub fn state_of(&self, id: Pid) -> Option<ThreadAtMoment> {
        match self.replay() {
            Some(replay) => replay.moment.threads.get(&id).cloned(),
            None => self.front.state_of(id),
        }
    }

    /// `None` at the front.
    fn lead_astray(&mut self) -> Outcome<Option<&mut Replayer>> {
        if let (Some(past), None) = (&mut self.past, &self.astray) {
            let copy = past.snapshot(Ranges::default(), past.previous.age)?;
            let astray = self.astray.insert(Replayer::from(&copy, &self.front.tape)?);
            astray.lead_astray()?;
            astray.fork.write(astray.fork.area.range().end, &self.spare)?;
        }
        Ok(self.astray.as_mut())
    }

    pub fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Outcome<()> {
        match self.lead_astray()? {
            Some(astray) => astray.fork.write(address, bytes)?,
            None => self.front.write_memory(address, bytes)?,
        }
        let start = self.front.space.area.range().end;
        if let Some(offset) = address.checked_sub(start).filter(|offset| *offset < SPARE_SIZE) {
            let end = offset as usize + bytes.len();
            self.spare.resize(self.spare.len().max(end), 0);
            self.spare[offset as usize..end].copy_from_slice(bytes);
            let is_front = self.past.is_none();
            if !std::mem::replace(&mut self.has_front_spare, is_front) && is_front {
                self.front.write_memory(start, &self.spare)?;
            }
        }
        Ok(())
    }

    pub fn write_registers(&mut self, id: Pid, general: General, extended: &Extended) -> Outcome<()> {
        match self.lead_astray()? {
            Some(astray) => astray.write_registers(id, general, extended),
            None => self.front.write_registers(id, general, extended),
        }
    }

    /// Undoes what the debugger has done in the past. A run that is over shows its last moment.
    pub fn restore(&mut self) -> Outcome<()> {
        self.astray = None;
        if self.front.status.is_some() && self.past.is_none() {
            self.past = Some(self.replay_to_end()?);
        }
        Ok(())
    }

    fn replay_to_end(&mut self) -> Outcome<Replayer> {
        self.front.tape.check_files()?;
        let last = self.front.timeline.marks.last().ok_or(ReplayFailure::Stuck)?;
        if last.fork.is_some() {
            return Replayer::from(last, &self.front.tape);
        }
        let mut replayer =
            Replayer::from(&self.front.timeline.before(last).ok_or(ReplayFailure::Stuck)?, &self.front.tape)?;
        replayer.run(last, &Interests::default())?;
        replayer.show()?;
        Ok(replayer)
    }

    fn land(&mut self, landing: Landing) -> Tidings {
        self.landing = Some(landing);
        Tidings::Travelled(self.current())
    }

    /// From 21 on, LLDB steps over a breakpoint only if it was told of the hit, and would otherwise hit it again.
    fn land_in_present(&mut self, orders: &Orders) -> Tidings {
        let travelled = self.land(Landing::Present);
        if let Some(hit @ Tidings::Breakpoint(id)) = self.at_front
            && self.front.state_of(id).is_some_and(|state| orders.breakpoints.contains(&state.registers.pc()))
        {
            return hit;
        }
        travelled
    }

    pub fn run(&mut self, orders: &Orders) -> Outcome<Tidings> {
        self.landing = None;
        self.is_revisit = false;
        if let Some(astray) = &mut self.astray {
            let tidings = astray.run_astray(orders)?;
            astray.show()?;
            return Ok(tidings);
        }
        match self.run_in_past(orders) {
            Ok(Some(tidings)) => Ok(tidings),
            Ok(None) => Ok(*self.at_front.insert(self.front.run(orders)?)),
            Err(failure) => {
                // Nothing that this replay shows can be trusted.
                self.past = None;
                self.restore()?;
                Ok(self.land(Landing::Failed(failure)))
            }
        }
    }

    /// `None` once it is at the front.
    fn run_in_past(&mut self, orders: &Orders) -> Outcome<Option<Tidings>> {
        let Some(replayer) = &mut self.past else { return Ok(None) };
        let stepped = orders.stepping();
        let watches = ranges_of(&orders.watches);
        let interests = Interests {
            breakpoints: orders.breakpoints.clone(),
            sieves: orders.sieves.clone(),
            watches,
            stepped,
            signals: true,
            ..Interests::default()
        };
        replayer.looked_at = stepped.into_iter().collect();
        let tidings = loop {
            let Some(goal) = self.front.timeline.after(&replayer.previous) else { break None };
            let encounter = replayer.run(&goal, &interests);
            let id = replayer.shown_thread();
            break Some(match encounter {
                Ok(Encounter::Goal) if goal.fork.is_none() => break None,
                Ok(Encounter::Goal) => {
                    replayer.pass(goal);
                    continue;
                }
                Ok(Encounter::Instruction) if orders.steps_on_at(replayer.registers().pc()) => continue,
                Ok(Encounter::Instruction) => Tidings::Stepped(id),
                Ok(Encounter::Breakpoint) => Tidings::Breakpoint(id),
                Ok(Encounter::Watch(address, _)) => {
                    match orders.watches.iter().find(|watch| watch.range().contains(&address)) {
                        Some(watch) => Tidings::Watched(id, *watch),
                        None => continue,
                    }
                }
                Ok(Encounter::Signal(info)) => Tidings::Signalled(id, info),
                Ok(_) => continue,
                Err(ReplayFailure::Interrupted) => Tidings::Paused(id),
                Err(failure) => return Err(failure),
            });
        };
        replayer.show()?;
        let is_present =
            self.front.status.is_none() && self.front.unrecordable.is_none() && self.front.is_at(&replayer.moment);
        if tidings.is_some() && !is_present {
            return Ok(tidings);
        }
        let has_stepped = stepped.filter(|id| !replayer.looked_at.contains(id) && self.front.is_standing(*id));
        let is_at_breakpoint = orders.breakpoints.contains(&replayer.registers().pc());
        let hit_again = self
            .at_front
            .filter(|last| matches!(last, Tidings::Breakpoint(_)) && is_at_breakpoint && stepped.is_none());
        self.is_revisit = tidings.is_some() || hit_again.is_some();
        self.past = None;
        Ok(match self.front.status {
            Some(status) => Some(Tidings::Ended(status)),
            None if self.front.unrecordable.is_some() => Some(self.land_in_present(orders)),
            None => tidings.or(has_stepped.map(Tidings::Stepped)).or(hit_again),
        })
    }

    /// A mark for the moment that is shown, or for the last that was recorded.
    pub fn mark(&mut self) -> Outcome<Rc<Mark>> {
        self.astray = None;
        self.front.tape.check_files()?;
        if let Some(past) = &mut self.past {
            return past.mark(&mut self.front.timeline);
        }
        self.front.mark_present()?;
        self.front.timeline.marks.last().cloned().ok_or(ReplayFailure::Stuck)
    }

    pub fn search(&mut self, interests: Interests) -> Outcome<Search> {
        Ok(Search::new(self.mark()?, interests, self.front.tape.clone()))
    }

    pub fn go_to(&mut self, replayer: Replayer) -> Tidings {
        (self.past, self.astray) = (Some(replayer), None);
        self.land(Landing::Milestone)
    }

    pub fn go_back(&mut self, journey: &Journey, orders: &Orders) -> Tidings {
        self.landing = None;
        match self.find_earlier(journey, orders) {
            Ok((replayer, landing)) => {
                self.past = Some(replayer);
                self.land(landing)
            }
            Err(ReplayFailure::Interrupted) => Tidings::Paused(self.current()),
            Err(failure) => self.land(Landing::Failed(failure)),
        }
    }

    fn find_earlier(&mut self, journey: &Journey, orders: &Orders) -> Outcome<(Replayer, Landing)> {
        if self.past.is_none() && self.front.unrecordable.is_some() {
            return Ok((self.replay_to_end()?, Landing::LastRecorded));
        }
        let interests = Interests {
            breakpoints: journey.breakpoints.iter().copied().chain(journey.edge).collect(),
            milestones: (journey.thread, journey.milestones.iter().map(|own| (own.address, *own)).collect()),
            stepped: journey.is_one_instruction.then_some(journey.thread),
            sieves: orders.sieves.clone(),
            watches: ranges_of(&orders.watches),
            sees_effects: true,
            ..Interests::default()
        };
        let mut search = self.search(interests)?;
        while let Some(SearchHit { mut replayer, encounter, .. }) = search.next(&mut self.front.timeline)? {
            match encounter {
                Encounter::Watch(_, Some(Author::Debugger | Author::Recorder)) => {}
                Encounter::Watch(address, _) => {
                    let writer = Interests { stepped: Some(replayer.shown_thread()), ..Interests::default() };
                    let after = replayer.mark(&mut self.front.timeline)?;
                    let before = Search::new(after, writer, self.front.tape.clone()).next(&mut self.front.timeline)?;
                    return Ok((before.map_or(replayer, |found| found.replayer), Landing::Watch(address)));
                }
                Encounter::Breakpoint => return Ok((replayer, Landing::Breakpoint)),
                _ => return Ok((replayer, Landing::Milestone)),
            }
        }
        Ok((Replayer::from(&self.front.timeline.marks[0], &self.front.tape)?, Landing::Start))
    }
}
