//! The tool that passes a command to the debugger.

use super::call::Call;
use super::failure::ToolResult;
use crate::instance::RawEffect;
use crate::investigate::wait;
use crate::model::text::clip;
use crate::render::Text;
use crate::render::words::count;

pub fn command(call: &mut Call<'_>) -> ToolResult<Text> {
    let instance = call.instance.clone();
    let room = call.room();
    let _waiting = instance.waiting();
    let effect = instance.session().raw(&call.args.required("command"), call.timeout())?;
    let (RawEffect::Output(output) | RawEffect::Resumed(output)) = &effect;
    let mut text = Text::new(if output.trim().is_empty() { "done" } else { "" });
    let left_out =
        text.quote_within(output.trim_end().lines().map(|line| clip(line, room / 2).into_owned()), room - 100);
    if left_out > 0 {
        text.line(format!("{} did not fit; narrow the command", count(left_out, "more line")));
    }
    if matches!(effect, RawEffect::Output(_)) && instance.state() == call.state_before {
        return Ok(text);
    }
    call.end_turn();
    let mut report = call.report(wait::wait(&instance, call.timeout(), call.client)?)?;
    report.prepend(text);
    Ok(report)
}
