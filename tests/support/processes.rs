//! What the operating system says, to check the server against.

use std::time::{Duration, Instant};

/// Generous, since it is reached only when a test fails.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Waits for something that has no event.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A field of `/proc/PID/status`.
pub fn status(pid: u32, field: &str) -> Option<String> {
    let text = String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/status")).ok()?).into_owned();
    Some(text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?.trim().to_owned())
}

pub fn is_alive(pid: u32) -> bool {
    status(pid, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

pub fn tracer(pid: u32) -> u32 {
    status(pid, "TracerPid").and_then(|tracer| tracer.parse().ok()).unwrap_or(0)
}

pub fn parent(pid: u32) -> u32 {
    status(pid, "PPid").and_then(|parent| parent.parse().ok()).unwrap_or(0)
}

/// The live processes that have `entry` in their environment.
#[cfg(not(target_os = "linux"))]
pub fn with_environment(entry: &str) -> Vec<u32> {
    let system = sysinfo::System::new_all();
    let marked = system.processes().values().filter(|process| process.environ().iter().any(|own| own == entry));
    marked.map(|process| process.pid().as_u32()).collect()
}

#[cfg(target_os = "linux")]
pub fn with_environment(entry: &str) -> Vec<u32> {
    let pids =
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let has_entry = |pid: &u32| {
        std::fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|all| all.split(|byte| *byte == 0).any(|own| own == entry.as_bytes()))
    };
    pids.filter(has_entry).filter(|pid| is_alive(*pid)).collect()
}

#[cfg(unix)]
pub fn signal(pid: u32, name: &str) {
    let _ = nix::sys::signal::kill(
        nix::unistd::Pid::from_raw(pid as i32),
        name.parse::<nix::sys::signal::Signal>().unwrap(),
    );
}

#[cfg(windows)]
pub fn signal(_pid: u32, name: &str) {
    panic!("Windows has no {name}");
}

/// A process that a test started itself. It is killed when dropped.
pub struct Outsider(pub std::process::Child);

impl Drop for Outsider {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn await_sleep(pid: u32) {
    eventually("it sleeps", || status(pid, "State").is_some_and(|state| state.starts_with('S')));
}
