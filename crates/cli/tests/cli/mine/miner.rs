//! A running `hashmill mine --json`, and its events.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Instant;

use serde_json::Value;

use super::pool::{PATIENCE, Pool};
use crate::support::program;

pub struct Miner {
    child: Child,
    incoming: Receiver<Value>,
    /// Those read so far.
    pub events: Vec<Value>,
}

/// The command, on one CPU thread unless `arguments` name devices.
pub fn mine(arguments: &str) -> Command {
    let device = if arguments.contains("--device") { "" } else { "--device cpu --threads 1" };
    let mut command = program(&format!("mine {device} {arguments}"));
    command.env_remove("HASHMILL_PASSWORD");
    command
}

impl Miner {
    pub fn start(arguments: &str) -> Self {
        Self::spawn(&mut mine(arguments))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child =
            command.arg("--json").stdout(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        let (lines, (sender, incoming)) = (BufReader::new(child.stdout.take().unwrap()).lines(), channel());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { child, incoming, events: Vec::new() }
    }

    /// The next event of this kind.
    #[track_caller]
    pub fn next(&mut self, kind: &str) -> Value {
        self.next_of(&[kind])
    }

    #[track_caller]
    pub fn next_of(&mut self, kinds: &[&str]) -> Value {
        let started = Instant::now();
        loop {
            let event = match self.incoming.recv_timeout(PATIENCE.saturating_sub(started.elapsed())) {
                Ok(event) if started.elapsed() < PATIENCE => event,
                Err(RecvTimeoutError::Disconnected) => {
                    panic!("it ended with no {kinds:?}: {:?}", self.events.last())
                }
                _ => panic!("no {kinds:?} came: {:?}", self.events.last()),
            };
            self.events.push(event.clone());
            if kinds.iter().any(|&kind| event["event"] == kind) {
                return event;
            }
        }
    }

    #[track_caller]
    pub fn loses_pool(&mut self, cause: &str) {
        let event = self.next("disconnected");
        assert!(event["reason"].as_str().unwrap().contains(cause), "{event} does not say {cause:?}");
    }

    /// Waits until it has logged in to `pool` and had a share accepted there.
    #[track_caller]
    pub fn earns_at(&mut self, pool: &Pool) {
        let (started, mut is_there) = (Instant::now(), false);
        loop {
            let event = self.next_of(&["connected", "share"]);
            match event["pool"].as_str() {
                Some(address) => is_there = address.ends_with(&pool.url()),
                None if is_there && event["result"] == "accepted" => return,
                None => {}
            }
            assert!(started.elapsed() < PATIENCE, "it earned nothing at {}: {event}", pool.url());
        }
    }

    /// Waits for a share that is not accepted.
    #[track_caller]
    pub fn next_unpaid(&mut self) -> Value {
        let started = Instant::now();
        let shares = std::iter::repeat_with(|| self.next("share"));
        shares
            .take_while(|_| started.elapsed() < PATIENCE)
            .find(|share| share["result"] != "accepted")
            .unwrap()
    }

    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["event"] == kind).collect()
    }

    /// Waits for the summary and this exit status.
    #[track_caller]
    pub fn ends(&mut self, status: i32) -> Value {
        let summary = self.next("summary");
        assert_eq!(self.child.wait().unwrap().code(), Some(status));
        summary
    }

    /// Presses Ctrl-C, and gives the summary.
    #[track_caller]
    pub fn stop(&mut self) -> Value {
        signal(&self.child, "INT");
        self.ends(0)
    }

    pub fn peak_memory(&self) -> Option<u64> {
        peak_memory(&self.child)
    }
}

pub fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// The most memory that it has had resident, in KiB, where the system tells.
pub fn peak_memory(child: &Child) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

impl Drop for Miner {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
