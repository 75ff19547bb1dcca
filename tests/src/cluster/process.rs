//! Servers that log to a file and never outlive the test.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};

use super::wait_until;

/// A port on 127.0.0.1 that is free now and that this process has not handed out before.
pub fn free_port() -> u16 {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    loop {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let port = listener.local_addr().expect("a listener has an address").port();
        if TAKEN.lock().unwrap_or_else(PoisonError::into_inner).insert(port) {
            return port;
        }
    }
}

/// A child process, killed on drop.
pub struct Process {
    child: Child,
    /// Kills the child if our end of its input closes, which covers deaths that run no destructor.
    watchdog: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `command`, with both outputs appended to `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let file = File::options().create(true).append(true).open(log).expect("the log opens");
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone().expect("the log is shared"))
            .stderr(file)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let watchdog = Command::new("sh")
            .args(["-c", "trap '' INT TERM HUP; read -r _ || kill -9 $0", &child.id().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("sh starts");
        Self { child, watchdog, log: log.to_owned() }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has written so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).expect("the log is readable")).into_owned()
    }

    /// A field of Linux's `/proc/PID/status`, such as `VmRSS` or `VmHWM`, in MiB.
    pub fn memory_mib(&self, field: &str) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).ok()?;
        let line = status.lines().find(|line| line.starts_with(field))?;
        Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("the child can be waited for");
        if status.is_some() {
            self.dismiss_watchdog();
        }
        status
    }

    /// Waits until `ready`, and fails at once with the end of the log if the process exits first.
    #[track_caller]
    pub fn wait_until_ready(&mut self, mut ready: impl FnMut(&Self) -> bool) {
        let what = format!("the process behind {} to be ready", self.log.display());
        wait_until(&what, || {
            if let Some(status) = self.exit_status() {
                let log = self.log();
                let lines: Vec<_> = log.lines().collect();
                let end = lines[lines.len().saturating_sub(20)..].join("\n");
                panic!("{status} while waiting for {what}:\n{end}");
            }
            ready(self)
        });
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.dismiss_watchdog();
        let _ = self.child.wait();
    }

    /// Sends SIGTERM and waits for the end.
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal("TERM");
        wait_until("the process to obey SIGTERM", || self.exit_status().is_some());
        self.exit_status().expect("it has ended")
    }

    /// Sends the signal of that name, such as `STOP` or `CONT`, unless the process has ended.
    pub fn signal(&mut self, name: &str) {
        if self.exit_status().is_none() {
            let arguments = ["-c", "kill -s $0 $1", name, &self.id().to_string()];
            let status = Command::new("sh").args(arguments).status().expect("sh starts");
            assert!(status.success(), "cannot send SIG{name}");
        }
    }

    fn dismiss_watchdog(&mut self) {
        let _ = self.watchdog.kill();
        // Unlike `wait`, this leaves its input open until it is gone.
        while matches!(self.watchdog.try_wait(), Ok(None)) {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
