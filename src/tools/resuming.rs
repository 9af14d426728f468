//! Tools that move, pause and feed a program.

use super::call::Call;
use super::failure::{ToolResult, refuse};
use crate::backend::{Code, Instruction};
use crate::control::Request;
use crate::instance::Session;
use crate::investigate::surveys::{Patience, hits};
use crate::investigate::wait::Waited;
use crate::model::text::clip;
use crate::model::{Anomaly, Cause, FrameRef, Motion, State, key_sequence, split_condition};
use crate::render::advice::ToolName::Interrupt;
use crate::render::advice::{LAUNCH_IN_TERMINAL, LAUNCH_RECORDING};
use crate::render::words::count;
use crate::render::{Text, listing};

pub fn proceed(call: &mut Call<'_>) -> ToolResult<Text> {
    let request =
        Request { until: call.args.string("until"), reverse: call.args.flag("reverse"), ..Request::proceed() };
    let record = call.args.flag("record");
    let was_running = call.state_before == State::Running;
    if was_running && (record || request.reverse || request.until.is_some()) {
        refuse!("the program is running already; pause it with {Interrupt} before `until`, `record` or `reverse`");
    }
    if let Some(hit) = call.args.number("hit") {
        let instance = call.instance.clone();
        let Some(until) = request.until.filter(|_| instance.status().recorder.is_some()) else {
            refuse!("`hit` counts the hits of `until` in a run that began with {LAUNCH_RECORDING}; give both")
        };
        if split_condition(&until).1.is_some() {
            refuse!("`hit` counts every hit of the location; give either `hit` or a condition");
        }
        let patience = Patience::new(&instance, call.timeout(), call.client);
        return call.resume(|session| hits::go_to(session, &until, hit, &patience));
    }
    let sought = request.until.clone().filter(|_| request.reverse);
    let mut text = call.resume(|session| {
        if record {
            session.start_recording()?;
        }
        // A stop that came just now is what this call was to wait for.
        if !was_running {
            session.resume(request)?;
        }
        Ok(())
    })?;
    let cause = call.reported.as_ref().and_then(|status| Some(&status.stop()?.cause));
    if let (Some(sought), Some(Cause::Other(Anomaly::EdgeOfRecording))) = (sought, cause) {
        text.headline += &format!(", with no hit of {} on the way", clip(&sought, 200));
    }
    Ok(text)
}

fn step(call: &mut Call<'_>, by_line: Motion, by_instruction: Motion) -> ToolResult<Text> {
    let args = &call.args;
    let motion = if args.flag("instruction") { by_instruction } else { by_line };
    let request = Request {
        motion,
        count: args.number("count").unwrap_or(1),
        reverse: args.flag("reverse"),
        into_library: args.flag("into_library"),
        ..Request::proceed()
    };
    let mut text = call.resume(|session| session.resume(request))?;
    if motion != by_line && call.reported.as_ref().is_some_and(|status| status.state() == State::Paused) {
        match instruction_at_pc(&call.instance.session()) {
            Ok(Some(instruction)) => text.line(format!("pc {}", listing::instruction(&instruction))),
            Ok(None) => {}
            Err(error) => tracing::debug!("cannot show the instruction at the pc: {error}"),
        }
    }
    Ok(text)
}

fn instruction_at_pc(session: &Session) -> ToolResult<Option<Instruction>> {
    let pc = session.paused()?.frame(FrameRef::top(session.focus().thread))?.pc;
    Ok(session.backend()?.disassemble(Code::At(pc))?.into_iter().next())
}

pub fn step_over(call: &mut Call<'_>) -> ToolResult<Text> {
    step(call, Motion::Over, Motion::InstructionOver)
}

pub fn step_into(call: &mut Call<'_>) -> ToolResult<Text> {
    step(call, Motion::Into, Motion::InstructionInto)
}

pub fn step_out(call: &mut Call<'_>) -> ToolResult<Text> {
    step(call, Motion::Out, Motion::Out)
}

pub fn interrupt(call: &mut Call<'_>) -> ToolResult<Text> {
    let instance = call.instance.clone();
    if let Some(second_run) = instance.proxy() {
        second_run.note_interrupt();
        second_run.pause()?;
        return Ok(Text::new("the call that was making its own runs was interrupted"));
    }
    if !instance.status().is_live() && instance.status().waiters == 0 {
        refuse!("no program is running");
    }
    instance.note_interrupt();
    let _waiting = instance.waiting();
    call.end_turn();
    instance.pause()?;
    call.report(Waited::Settled)
}

pub fn send_input(call: &mut Call<'_>) -> ToolResult<Text> {
    let mut input = call.args.string("text").unwrap_or_default();
    let eof = call.args.flag("eof");
    let family = call.instance.family();
    family.drain();
    for key in call.args.list("keys") {
        let Some(screen) = &family.screen else {
            refuse!("keys need a terminal; start the program with {LAUNCH_IN_TERMINAL}")
        };
        input += &key_sequence(&key, screen.lock().has_application_keys())?;
    }
    if input.is_empty() && !eof {
        refuse!("give text to send, or eof=true");
    }
    if call.state_before == State::Paused {
        family.send_input(input.as_bytes(), eof)?;
        return Ok(Text::new(format!(
            "sent {}, which the program can read once it is resumed",
            count(input.len(), "byte")
        )));
    }
    let mut text = call.resume(|_| family.send_input(input.as_bytes(), eof))?;
    if call.needs_input && !input.ends_with('\n') && family.screen.is_none() {
        text.line("the text did not end with a newline, which the program may be waiting for");
    }
    Ok(text)
}
