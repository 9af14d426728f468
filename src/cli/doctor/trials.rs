//! What `doctor` tries. Each trial is one thing that we rely on a debugger and a system for.

use super::sample::Sample;
use crate::render::advice::ToolName::{
    self, Attach, Continue, Evaluate, Interrupt, Launch, SendInput, SetWatchpoint, Stop,
};
use crate::tools::Server;
use serde_json::{Value, json};
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;

pub const PATIENCE: Duration = Duration::from_secs(20);

/// An error is what the server said instead.
pub type Tried = Result<(), String>;

/// Makes a call whose reply must have all that is `wanted` in it, as a user would read it.
pub fn expect(server: &Server, tool: ToolName, arguments: Value, wanted: &[&str]) -> Tried {
    let arguments = arguments.as_object().cloned().unwrap_or_default();
    let reply = server.call(tool.as_str(), arguments).map_err(|failure| failure.to_string())?;
    if reply.is_error {
        return Err(reply.content.headline);
    }
    match wanted.iter().find(|part| !reply.text.contains(*part)) {
        Some(missing) => Err(format!("{tool} did not say {missing:?}, but:\n{}", reply.text)),
        None => Ok(()),
    }
}

pub fn breakpoint(server: &Server, sample: &Sample) -> Tried {
    expect(server, Launch, json!({ "program": sample.path, "breakpoints": ["add"] }), &["n = 42"])
}

/// Goes on from [`breakpoint`].
pub fn watchpoint(server: &Server) -> Tried {
    expect(server, SetWatchpoint, json!({ "variable": "total" }), &["watchpoint"])?;
    expect(server, Continue, json!({}), &["total = 42 (was 0)"])
}

pub fn streams(server: &Server, sample: &Sample) -> Tried {
    let launch = json!({ "program": sample.path, "args": "echo", "breakpoints": ["echo"] });
    expect(server, Launch, launch, &["#0 echo"])?;
    expect(server, SendInput, json!({ "text": "typed\n" }), &[])?;
    expect(server, Continue, json!({}), &["exited with code 0", "read typed", "to stderr"])
}

pub fn interrupt(server: &Server, sample: &Sample) -> Tried {
    expect(server, Launch, json!({ "program": sample.path, "args": "spin", "breakpoints": ["main"] }), &["#0 main"])?;
    for _ in 0..2 {
        expect(server, Continue, json!({ "timeout": 0.3 }), &["[state:running]"])?;
        expect(server, Interrupt, json!({}), &["interrupted", " spin at "])?;
    }
    Ok(())
}

pub fn crash(server: &Server, sample: &Sample) -> Tried {
    let wanted = ["0x20 (null pointer + 32)", "#0 crash", "last words"];
    expect(server, Launch, json!({ "program": sample.path, "args": "crash" }), &wanted)
}

pub fn memory_error(server: &Server, sample: &Sample) -> Tried {
    let arguments = json!({ "program": sample.path, "args": "crash", "check_memory": true });
    expect(server, Launch, arguments, &["Valgrind: Invalid read of size 4", "#0 crash"])
}

pub fn exception(server: &Server, sample: &Sample) -> Tried {
    let wanted = ["uncaught std::runtime_error: \"second\"", " refuse at "];
    expect(server, Launch, json!({ "program": sample.path, "args": "throw" }), &wanted)
}

pub fn attach(server: &Server, sample: &Sample) -> Tried {
    let mut command = Command::new(&sample.path);
    let started = command.arg("idle").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut process = scopeguard::guard(started.map_err(|error| error.to_string())?, |mut process| {
        let _ = process.kill().and_then(|()| process.wait());
    });
    if let Some(output) = &mut process.stdout {
        output.read_exact(&mut [0]).map_err(|error| format!("the program did not start: {error}"))?;
    }
    expect(server, Stop, json!({}), &[])?;
    expect(server, Attach, json!({ "pid": process.id() }), &[" idle at "])?;
    expect(server, Evaluate, json!({ "expression": "total + 7" }), &["= 7"])?;
    expect(server, Stop, json!({}), &["detached from"])?;
    process.stdin = None;
    let mut end = None;
    crate::os::poll_until(PATIENCE, || {
        end = process.try_wait().ok().flatten();
        end.is_some()
    });
    match end {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(format!("after the detach the program ended with {status}")),
        None => Err("after the detach the program did not go on".to_owned()),
    }
}
