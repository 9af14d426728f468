//! A client of the real binary. When it is dropped, it checks that the server has left nothing behind.

use super::advice;
use super::processes::{self, PATIENCE, eventually};
use super::target::Target;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_cpp-debugger-mcp");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Debugger {
    Gdb,
    Lldb,
}

impl Debugger {
    pub fn name(self) -> &'static str {
        if self == Self::Gdb { "gdb" } else { "lldb" }
    }

    /// The flags that pin it. `TEST_GDB` and `TEST_LLDB` name other versions.
    pub fn flags(self) -> Vec<String> {
        let pinned = std::env::var(format!("TEST_{}", self.name().to_uppercase()))
            .map(|path| format!("--{}={path}", self.name()));
        [format!("--backend={}", self.name())].into_iter().chain(pinned).collect()
    }
}

pub struct Client {
    pub server: Child,
    input: Option<ChildStdin>,
    messages: Receiver<Value>,
    /// What has come and not been asked for yet.
    pub unread: Vec<Value>,
    /// Whether to leave out the transcript, which a failing test shows.
    pub is_quiet: bool,
    pub instructions: String,
    pub(super) stub: Option<super::stub::Stub>,
    last_id: u64,
    /// The tool of each call that awaits its reply.
    called: HashMap<u64, String>,
    home: TempDir,
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub text: String,
    pub is_error: bool,
}

impl Client {
    pub fn new(debugger: Debugger) -> Self {
        Self::with(debugger, &[])
    }

    pub fn with(debugger: Debugger, flags: &[&str]) -> Self {
        Self::spawn(
            Target::chosen().server().args(debugger.flags()).args(["--markers=en", "--run-timeout=80"]).args(flags),
        )
    }

    pub fn spawn(command: &mut Command) -> Self {
        let home = tempfile::tempdir().unwrap();
        ["tmp", "work"].iter().for_each(|name| std::fs::create_dir(home.path().join(name)).unwrap());
        command
            .env("TEST_HOME", home.path())
            .env(Target::chosen().temporary_folder_variable(), home.path().join("tmp"))
            .current_dir(home.path().join("work"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, messages)) = (BufReader::new(server.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(serde_json::from_str(&line).expect("only JSON on stdout")))
        });
        let mut client = Self {
            input: server.stdin.take(),
            server,
            messages,
            unread: Vec::new(),
            is_quiet: false,
            instructions: String::new(),
            stub: None,
            last_id: 0,
            called: HashMap::new(),
            home,
        };
        let hello = client.request("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "tests", "version": "0" } }));
        client.instructions = hello["result"]["instructions"].as_str().unwrap().to_owned();
        client.notify("notifications/initialized", json!({}));
        client
    }

    /// A file in the server's working folder.
    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.path().join("work").join(name)
    }

    /// Runs a script in the server's working folder.
    #[track_caller]
    pub fn shell(&self, script: &str) {
        assert!(Command::new("sh").args(["-ec", script]).current_dir(self.file("")).status().unwrap().success());
    }

    pub fn write_line(&mut self, line: &[u8]) {
        self.input.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write_line(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string().as_bytes());
    }

    pub fn send_request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write_line(
            json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }).to_string().as_bytes(),
        );
        self.last_id
    }

    #[track_caller]
    pub fn message(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(&wanted) {
                return self.unread.remove(at);
            }
            self.unread.push(self.messages.recv_timeout(PATIENCE).expect("the server gave no answer"));
        }
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send_request(method, params);
        self.message(|message| message["id"] == id)
    }

    /// Starts a call of `debug_TOOL` without waiting for it.
    pub fn send(&mut self, tool: &str, mut arguments: Value) -> u64 {
        if let ("launch", Target::Recorded, Some(arguments)) = (tool, Target::chosen(), arguments.as_object_mut()) {
            arguments.entry("record").or_insert(true.into());
        }
        if !self.is_quiet {
            println!("> {tool} {:.300}", arguments.to_string());
        }
        let name = format!("debug_{tool}");
        let id = self.send_request("tools/call", json!({ "name": name, "arguments": arguments }));
        self.called.insert(id, name);
        id
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Reply {
        let message = self.message(|message| message["id"] == id);
        let text = message["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{message}")).to_owned();
        if !self.is_quiet {
            println!("{text:.2500}");
        }
        assert!(!text.contains("a bug of its own") && !text.contains("bridge failed"), "{text}");
        advice::check(&self.called.remove(&id).unwrap_or_default(), &text);
        Reply { text, is_error: message["result"]["isError"] == true }
    }

    #[track_caller]
    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Reply {
        if let ("launch", Some(stub)) = (tool, Target::chosen().stub()) {
            return self.launch_under(stub, &arguments);
        }
        let id = self.send(tool, arguments);
        self.reply(id)
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        let reply = self.try_call(tool, arguments);
        assert!(!reply.is_error, "{}", reply.text);
        self.follow_advice(&reply);
        reply
    }

    /// Makes the calls that a reply spells out, where nothing else is going on. Each must tell something new.
    #[track_caller]
    fn follow_advice(&mut self, reply: &Reply) {
        if !self.called.is_empty() || !reply.text.starts_with("[debugger #0]") || reply.text.contains("[state:running]")
        {
            return;
        }
        for (tool, arguments) in advice::harmless_calls(&reply.text) {
            let followed = self.try_call(tool.trim_start_matches("debug_"), arguments.into());
            let is_new = followed.text.lines().skip(2).any(|line| !reply.text.contains(line));
            assert!(!followed.is_error && is_new, "advice did not help:\n{}\n{}", reply.text, followed.text);
        }
    }

    /// A call that must fail, with the marker and a way on.
    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value) -> Reply {
        let reply = self.try_call(tool, arguments);
        assert!(reply.is_error, "not refused: {}", reply.text);
        reply.has("[error][state:").has("\nnext=[debug_")
    }

    /// The value of an expression in #0, without its type.
    #[track_caller]
    pub fn value(&mut self, expression: &str) -> String {
        let reply = self.call("evaluate", json!({ "expression": expression }));
        let line = reply
            .text
            .lines()
            .find_map(|line| line.strip_prefix(&format!("  {expression} = ")))
            .unwrap_or_else(|| panic!("{}", reply.text));
        line.rsplit_once("  (").map_or(line, |(value, _)| value).to_owned()
    }

    /// Waits until the program has printed `text`.
    #[track_caller]
    pub fn await_output(&mut self, text: &str) -> Reply {
        eventually(text, || self.try_call("get_program_output", json!({})).text.contains(&format!("\n  {text}")));
        self.call("get_program_output", json!({}))
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// The server and everything that it has started.
    pub fn processes(&self) -> Vec<u32> {
        processes::with_environment(&format!("TEST_HOME={}", self.home.path().display()))
    }

    /// The debugger of the only instance: the child of the server's child.
    pub fn debugger_pid(&self) -> u32 {
        let is_debugger = |pid: &u32| {
            processes::status(*pid, "Name")
                .is_some_and(|name| name.starts_with("gdb") || (name.starts_with("lldb") && !name.contains("server")))
        };
        self.processes()
            .into_iter()
            .filter(|pid| processes::parent(processes::parent(*pid)) == self.server.id())
            .find(is_debugger)
            .expect("no debugger")
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.close_input();
        if !std::thread::panicking() {
            eventually("the server and all that it started end", || self.processes().is_empty());
            let left: Vec<_> = self.home.path().join("tmp").read_dir().unwrap().collect();
            assert!(left.is_empty(), "temporary files were left: {left:?}");
        }
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

impl Reply {
    #[track_caller]
    pub fn has(self, part: impl AsRef<str>) -> Self {
        assert!(self.text.contains(part.as_ref()), "missing {:?} in:\n{}", part.as_ref(), self.text);
        self
    }

    #[track_caller]
    pub fn lacks(self, part: impl AsRef<str>) -> Self {
        assert!(!self.text.contains(part.as_ref()), "unwanted {:?} in:\n{}", part.as_ref(), self.text);
        self
    }

    /// Checks the reply's own state marker, not one that the program printed.
    #[track_caller]
    pub fn is(self, state: &str) -> Self {
        assert_eq!(self.state(), state, "in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn in_order(self, parts: &[&str]) -> Self {
        let mut rest = self.text.as_str();
        for part in parts {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its turn:\n{}", self.text)).1;
        }
        self
    }

    pub fn state(&self) -> &str {
        self.text.split_once("[state:").and_then(|(_, rest)| rest.split_once(']')).map_or("", |(state, _)| state)
    }

    /// Checks that the program is paused, with its selected frame at `place`.
    #[track_caller]
    pub fn at(self, place: impl AsRef<str>) -> Self {
        let frame = self.text.lines().find(|line| line.starts_with('#')).unwrap_or_default();
        assert!(
            format!("{frame} ").contains(&format!("{} ", place.as_ref())),
            "not at {} in:\n{}",
            place.as_ref(),
            self.text
        );
        self.is("paused")
    }

    #[track_caller]
    pub fn within(self, bytes: usize) -> Self {
        assert!(self.text.len() <= bytes, "{} bytes, more than {bytes}:\n{}", self.text.len(), self.text);
        self
    }

    /// The number that follows `prefix`.
    #[track_caller]
    pub fn number_after(&self, prefix: &str) -> u64 {
        let (_, rest) = self.text.split_once(prefix).unwrap_or_else(|| panic!("missing {prefix:?} in:\n{}", self.text));
        rest.chars().take_while(char::is_ascii_digit).collect::<String>().parse().unwrap()
    }

    pub fn pid(&self) -> u32 {
        self.number_after("(PID: ") as u32
    }
}
