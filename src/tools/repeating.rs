//! Running a program again and again, until one run fails or is unlike the others.

use super::call::Call;
use super::failure::ToolResult;
use crate::instance::Instance;
use crate::investigate::client::CallProgress;
use crate::investigate::races::{self, Symptom};
use crate::investigate::repeats::{Likeness, ResultTally, RunResult};
use crate::investigate::surveys::{Patience, coverage};
use crate::investigate::wait::{self, Waited};
use crate::model::{Error, Exit, RunSettings, ThreadOrder};
use crate::render::{self, Text};

pub fn repeat(call: &mut Call<'_>, mut settings: RunSettings, times: u64) -> ToolResult<Text> {
    let instance = call.instance.clone();
    let _waiting = instance.waiting();
    let patience = Patience::new(&instance, call.timeout(), call.client);
    let mut tally = call.args.flag("same_output").then(ResultTally::default);
    // A recording says which lines ran, but hides races.
    settings.record |= tally.is_some() && instance.session().can_record_unchanged();
    let lines_that_ran = || match instance.status().recorder {
        Some(_) => coverage::lines_that_ran(&instance.session(), &patience).ok().flatten(),
        None => None,
    };
    let first_seed =
        settings.thread_order.as_ref().map(|order| order.seed).filter(|_| call.args.flag("shuffle_threads"));
    // Shuffled runs can go wrong more often than right, so two with no forced switch say what is usual.
    let unforced = if tally.is_some() { 2 } else { 0 };
    let seed_of =
        |first: u64, run: u64| if run <= unforced { ThreadOrder::UNFORCED } else { first + run - unforced - 1 };
    let mut run = 0;
    let mut difference = None;
    let (waited, is_clean) = loop {
        run += 1;
        call.client.set_progress(CallProgress::Run { number: run, of: times });
        if let Some(first) = first_seed {
            settings.thread_order = Some(ThreadOrder::of_seed(seed_of(first, run)));
        }
        instance.session().run(settings.clone())?;
        let waited = wait::wait(&instance, patience.left(), call.client)?;
        let status = instance.status();
        let mut is_clean = waited == Waited::Settled && status.exit() == Some(&Exit::Code(0));
        if let Some(tally) = tally.as_mut().filter(|_| waited == Waited::Settled)
            && let Some(result) = RunResult::of(&status)
        {
            match tally.judge(result, run) {
                Likeness::Usual if tally.wants_lines() => tally.add_usual_lines(lines_that_ran()),
                Likeness::Usual | Likeness::Unsettled => {}
                Likeness::Odd(found) => difference = Some(found),
            }
            is_clean = difference.is_none();
        }
        if !is_clean || run == times || !patience.lasts() {
            break (waited, is_clean);
        }
    };
    let mut verdict = Text::default();
    let is_odd = difference.is_some();
    let is_cut_short = matches!(waited, Waited::TimedOut(_)) && run < times;
    match (&tally, difference) {
        (Some(tally), Some(difference)) => {
            render::repeats::odd_run(&mut verdict, run, times, tally.usual_runs, &difference);
            if !difference.has_no_usual {
                let lines = lines_that_ran().and_then(|lines| tally.unusual_lines(lines));
                render::repeats::odd_lines(
                    &mut verdict,
                    lines.as_deref(),
                    instance.status().recorder.is_some(),
                    call.room() / 4,
                );
            }
        }
        (Some(tally), None) => render::repeats::no_odd_run(&mut verdict, run, times, is_clean, tally),
        (None, _) => render::repeats::by_exit(&mut verdict, run, times, is_clean),
    }
    let status = instance.status();
    if !is_clean && tally.is_none() && status.exit().is_some() && status.recorder.is_none() {
        render::repeats::stop_sooner(&mut verdict, instance.session().can_shuffle_threads());
    }
    if is_cut_short {
        render::repeats::cut_short(&mut verdict);
    }
    let has_found_nothing =
        tally.as_ref().and_then(ResultTally::earlier_odd_one).is_none() && (is_clean || (is_cut_short && run > 1));
    if has_found_nothing && settings.thread_order.is_none() && instance.session().can_shuffle_threads() {
        render::repeats::try_shuffling(&mut verdict);
    }
    if let Some(first) = first_seed {
        let (seed, orders) = (seed_of(first, run), run.saturating_sub(unforced / 2).max(1));
        match tally.as_ref().and_then(ResultTally::earlier_odd_one).filter(|_| is_clean) {
            Some((odd, _)) => render::races::order_of_odd_run(&mut verdict, seed_of(first, odd)),
            None if is_clean => render::races::nothing_failed(&mut verdict, orders, first.max(seed + 1)),
            // The time has run out in the midst of a run, which may be as sound as those before it.
            None if matches!(waited, Waited::TimedOut(_)) && orders > 1 => {
                render::races::order_of_run(&mut verdict, seed);
                render::races::nothing_failed(&mut verdict, orders - 1, first.max(seed));
            }
            None => explain_order(call, &mut verdict, seed, tally.as_ref().filter(|_| is_odd), &patience)?,
        }
    }
    let mut text = call.report(waited)?;
    text.prepend(verdict);
    Ok(text)
}

/// With a `tally`, the run has failed by being unlike the usual ones.
fn explain_order(
    call: &Call<'_>,
    verdict: &mut Text,
    seed: u64,
    tally: Option<&ResultTally>,
    patience: &Patience<'_>,
) -> ToolResult<()> {
    render::races::order_of_run(verdict, seed);
    let Some(symptom) = Symptom::of(&call.instance).filter(|_| tally.is_none_or(|tally| tally.usual_runs > 0)) else {
        return Ok(());
    };
    let fails_alike = |other: &Instance| match tally {
        Some(tally) => RunResult::of(&other.status()).is_some_and(|result| tally.is_odd(&result)),
        None => Symptom::of(other).as_ref() == Some(&symptom),
    };
    match races::reduce(call.registry, &call.instance, seed, &fails_alike, patience) {
        Ok(found) => render::races::reduction(verdict, &found),
        Err(Error::Cancelled) => return Err(Error::Cancelled.into()),
        Err(error) => verdict.line(format!("the switches that matter were not found: {error}")),
    }
    Ok(())
}
