//! Going from one pass of a place to the next, and from there to a chosen call of a function.

use super::sites::{self, PassSite};
use super::surveyor::Surveyor;
use crate::inspect::kernel_calls;
use crate::model::{InvestigationError, KernelEvent, Pid, Result};
use crate::replay::SurveyKind;
use std::collections::HashMap;

pub(super) struct Passes {
    pub sites: Vec<PassSite>,
    /// The system call that is meant, since its sites make others too.
    pub call: Option<String>,
    pub count: u64,
    /// By their threads, those that have yet to come to where they are shown. A loop can lead back there.
    begun: HashMap<Pid, u64>,
}

impl Passes {
    pub fn of(sites: &[PassSite]) -> Self {
        Self { sites: sites.to_vec(), call: None, count: 0, begun: HashMap::new() }
    }

    pub fn find(surveyor: &mut Surveyor<'_>, typed: &str) -> Result<Self> {
        match KernelEvent::parse(typed) {
            Some(KernelEvent::Call(name)) => {
                let addresses = kernel_calls::call_sites(&surveyor.atlas.modules, &name)?;
                let sites: Vec<_> =
                    addresses.into_iter().map(|own| PassSite { counted: own.address, shown: own.address }).collect();
                Ok(Self { call: Some(name), ..Self::of(&sites) })
            }
            Some(KernelEvent::Output(_)) => Err(InvestigationError::NotAPlaceInCode(typed.to_owned()).into()),
            None => Ok(Self::of(&sites::find(surveyor.session, &mut surveyor.atlas, typed, false)?)),
        }
    }

    fn is_meant(&self, surveyor: &Surveyor<'_>) -> Result<bool> {
        let Some(name) = self.call.as_deref() else { return Ok(true) };
        surveyor.look(|inspector, top, _| {
            inspector.kernel_call(top).is_some_and(|call| inspector.name_of_call(&call) == Some(name))
        })
    }

    /// Its number. `None` at the end of the recording.
    pub fn next(&mut self, surveyor: &mut Surveyor<'_>) -> Result<Option<u64>> {
        let until: Vec<u64> = self.sites.iter().flat_map(|site| [site.counted, site.shown]).collect();
        while let Some(pc) = surveyor.run_to(until.clone(), 0)? {
            let thread = surveyor.tour.current();
            if self.sites.iter().any(|site| site.counted == pc) && self.is_meant(surveyor)? {
                self.count += 1;
                self.begun.insert(thread, self.count);
            }
            if self.sites.iter().any(|site| site.shown == pc)
                && let Some(number) = self.begun.remove(&thread)
            {
                return Ok(Some(number));
            }
        }
        Ok(None)
    }

    /// Returns false if there are fewer.
    pub fn go_to(&mut self, surveyor: &mut Surveyor<'_>, pass: u64) -> Result<bool> {
        if self.call.is_none() && pass > 1 {
            // The recorder counts these by itself.
            surveyor.run_to(self.sites.iter().map(|site| site.counted).collect(), pass - 2)?;
            self.count = pass - 1;
        }
        while let Some(number) = self.next(surveyor)? {
            if number == pass {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Where a survey of calls begins.
pub struct ChosenCall {
    /// How often functions were called before, by their names' ids.
    pub earlier_calls: Vec<u64>,
}

impl Surveyor<'_> {
    /// The number of the call at which `condition` holds for the `wanted`th time.
    fn number_of_match(&mut self, sites: &[PassSite], condition: &str, wanted: u64) -> Result<u64> {
        self.survey(None)?;
        let mut passes = Passes::of(sites);
        let mut matches = 0;
        let is_whole = loop {
            match passes.next(self) {
                Ok(Some(number)) => {
                    matches += u64::from(self.look(|inspector, _, own| inspector.holds(own, condition))??);
                    if matches == wanted {
                        return Ok(number);
                    }
                }
                Ok(None) => break true,
                Err(_) if !self.patience.lasts() => break false,
                Err(error) => return Err(error),
            }
        };
        Err(InvestigationError::NoSuchMatch { matches, calls: passes.count, is_whole }.into())
    }

    /// Puts the bookmark at the entry of a call. `number` counts from 1, among those for which `condition` holds.
    pub fn choose_call(&mut self, sites: &[PassSite], condition: Option<&str>, mut number: u64) -> Result<ChosenCall> {
        if let Some(condition) = condition {
            number = self.number_of_match(sites, condition, number)?;
        }
        self.survey(Some(SurveyKind::Counts))?;
        let arrival = self.run_to(sites.iter().map(|site| site.counted).collect(), number - 1)?;
        let mut earlier_calls = Vec::new();
        let mut own_calls = 0;
        for (start, _, count) in self.tour.counts()? {
            let is_function = |symbol: u64| symbol == start;
            let module = self.atlas.modules.at(start);
            // Most blocks begin no function, and the symbols say so sooner than the debug info.
            if module.and_then(|own| Some(own.start_of(own.symbol_at(start)?))).is_none_or(is_function)
                && let Some(function) = self.atlas.function_at(start).map(|id| &self.atlas.functions[id])
                && function.entry == start
            {
                earlier_calls.resize(earlier_calls.len().max(function.name_id + 1), 0);
                earlier_calls[function.name_id] += count;
            }
            own_calls += if sites.iter().any(|site| site.counted == start) { count } else { 0 };
        }
        if arrival.is_none() {
            let is_optimised =
                |site: &PassSite| self.atlas.modules.function_at(site.counted).is_some_and(|own| own.is_optimised());
            return Err(InvestigationError::NoSuchCall {
                calls: own_calls,
                may_be_inlined: sites.iter().any(is_optimised),
            }
            .into());
        }
        self.tour.keep()?;
        Ok(ChosenCall { earlier_calls })
    }
}
