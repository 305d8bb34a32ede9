//! Output that is unread, closed, hushed or copied to a file.

use std::io::{BufRead, BufReader, PipeReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::miner::{mine, peak_memory, signal};
use super::pool::{Manner, PATIENCE, Pool};
use super::{easy, flags_for};
use crate::support::finish;

/// A miner whose output is full from the start and is never read.
struct Unheard {
    child: Child,
    _reader: UnixStream,
}

impl Unheard {
    fn start(arguments: &str) -> Self {
        let (mut writer, reader) = UnixStream::pair().unwrap();
        writer.set_nonblocking(true).unwrap();
        while writer.write(b"-").is_ok() {}
        writer.set_nonblocking(false).unwrap();
        let end = || OwnedFd::from(writer.try_clone().unwrap());
        Self { child: mine(arguments).stdout(end()).stderr(end()).spawn().unwrap(), _reader: reader }
    }

    #[track_caller]
    fn status(&mut self) -> Option<i32> {
        let started = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                return status.code();
            }
            assert!(started.elapsed() < PATIENCE, "it is still running");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Unheard {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Has the miner log `count` lines of 300 characters, and waits until it has read them all.
fn flood(pool: &Pool, count: usize) {
    let message = json!({"method": "client.show_message", "params": ["m".repeat(300)]});
    let answers = pool.books.lock().requests.len();
    pool.say(
        format!("{message}\n").repeat(count) + &format!("{}\n", json!({"id": 1, "method": "mining.ping"})),
    );
    pool.wait_until(|books| books.requests.len() > answers);
}

#[test]
fn unread_output_stops_neither_hashing_nor_a_signal_and_takes_no_more_memory() {
    for format in ["--json", "--verbose"] {
        let pool = Pool::start(easy("a"));
        let mut miner = Unheard::start(&format!("{} {format} --print-time 0.05", flags_for(&pool)));
        pool.collect("a", 3);
        let peaks = [10_000, 60_000].map(|count| {
            flood(&pool, count);
            peak_memory(&miner.child).unwrap_or(0)
        });
        assert!(peaks[1] < peaks[0] + 8192, "{peaks:?} KiB");
        pool.post(easy("b"));
        pool.collect("b", 3);
        signal(&miner.child, "TERM");
        assert_eq!(miner.status(), Some(0));
    }
}

#[test]
fn unread_output_holds_up_neither_the_time_limit_nor_an_error() {
    let greeting = Some("not a pool\n".into());
    let (pool, broken) =
        (Pool::start(easy("a")), Pool::with(easy("a"), Manner { greeting, ..Manner::default() }));
    let mut timed = Unheard::start(&format!("{} --time-limit 2", flags_for(&pool)));
    let mut failing = Unheard::start(&format!("{} --retries 0", flags_for(&broken)));
    assert_eq!([timed.status(), failing.status()], [Some(0), Some(2)]);
}

#[test]
fn a_late_reader_learns_how_many_lines_it_has_missed() {
    let (pool, (reader, writer)) = (Pool::start(easy("a")), std::io::pipe().unwrap());
    let spawn = |mut command: Command| command.stdout(writer).spawn().unwrap();
    let mut child = spawn(mine(&format!("{} --json", flags_for(&pool))));
    pool.collect("a", 1);
    flood(&pool, 20_000);
    let events = |reader: PipeReader| {
        BufReader::new(reader).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap())
    };
    let mut events = events(reader);
    let gap = events.find(|event| event["event"] == "dropped").unwrap();
    signal(&child, "INT");
    assert!(gap["lines"].as_u64().unwrap() > 10_000, "{gap}");
    assert_eq!(events.last().unwrap()["event"], "summary");
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_is_a_quiet_failure() {
    let pool = Pool::start(easy("a"));
    let mut child = mine(&format!("{} --json", flags_for(&pool))).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(2), &[][..]));
}

#[test]
fn quiet_keeps_the_troubles_and_the_log_file_keeps_all() {
    let share_error = Some(json!({"message": "not today"}));
    let (pool, log) = (
        Pool::with(easy("a"), Manner { share_error, ..Manner::default() }),
        tempfile::NamedTempFile::new().unwrap(),
    );
    std::fs::write(&log, "earlier\n").unwrap();
    let run = finish(mine(&format!("{} -q -r 0 -p hunter2 -l", flags_for(&pool))).arg(log.path()), b"");
    assert!(run.stderr.contains("on job a: not today") && !run.stderr.contains("difficulty 50"), "{run:?}");
    let logged = std::fs::read_to_string(&log).unwrap();
    assert!(
        logged.starts_with("earlier\n") && logged.contains("difficulty 50") && !logged.contains("hunter2")
    );
    assert!(run.stdout.lines().chain(run.stderr.lines()).all(|line| logged.contains(line)), "{logged}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_ends_the_run_only_if_it_holds_the_output() {
    let pool = Pool::start(easy("a"));
    let mut miner = super::miner::Miner::start(&format!("{} -l /dev/full", flags_for(&pool)));
    assert!(miner.next("note")["text"].as_str().unwrap().starts_with("the log file is no longer written"));
    pool.collect("a", 3);
    miner.stop();
    let full = std::fs::File::create("/dev/full").unwrap();
    finish(mine(&format!("{} --json", flags_for(&pool))).stdout(full), b"")
        .fails_with("cannot write the output");
}
