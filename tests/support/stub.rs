//! Stands in for `debug_launch` where a program can only be reached through a stub.

use super::client::{Client, Reply};
use super::processes::eventually;
use serde_json::{Value, json};
use std::process::{Child, Command, Stdio};

/// Dropping it ends the program.
pub struct Stub(Child);

impl Drop for Stub {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

impl Client {
    #[track_caller]
    pub(super) fn launch_under(&mut self, stub: &str, arguments: &Value) -> Reply {
        self.call("stop", json!({}));
        self.stub = None;
        let socket = self.file("stub");
        let _ = std::fs::remove_file(&socket);
        let program = arguments["program"].as_str().unwrap();
        let line =
            format!("ulimit -c 0; exec {stub} stub {program} {}", arguments["args"].as_str().unwrap_or_default());
        let mut command = Command::new("sh");
        command.args(["-c", &line]).current_dir(self.file("")).stdin(Stdio::null()).stdout(Stdio::null());
        self.stub = Some(Stub(command.stderr(Stdio::null()).spawn().unwrap()));
        let address = socket.to_str().unwrap().to_owned();
        // The last column is the name that it was bound with, and the fourth has a flag for listening.
        let pid = self.stub.as_ref().unwrap().0.id();
        eventually("the stub listens", || {
            let sockets = std::fs::read_to_string("/proc/net/unix").unwrap();
            let held: Vec<_> = std::fs::read_dir(format!("/proc/{pid}/fd"))
                .unwrap()
                .flatten()
                .flat_map(|entry| entry.path().read_link())
                .collect();
            sockets.lines().any(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                [_, _, _, "00010000", _, _, inode, "stub"] => held.contains(&format!("socket:[{inode}]").into()),
                _ => false,
            })
        });
        self.call("attach", json!({ "remote": address, "program": program }));
        if arguments["stop_at_entry"] == true {
            self.call("continue", json!({ "until": "main" }));
        }
        let mut reply = None;
        for location in arguments["breakpoints"].as_array().into_iter().flatten() {
            reply = Some(self.call("set_breakpoint", json!({ "location": location })));
        }
        match (arguments["stop_at_entry"] == true, reply) {
            (true, Some(reply)) => reply,
            (true, None) => self.call("diagnose", json!({})),
            (false, _) => self.try_call("continue", json!({})),
        }
    }
}
