//! Where each line goes: standard output, standard error and the log file, as text or as JSON.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::outlet::Outlet;
use crate::outcome::Outcome;
use crate::output::printable;

/// How long the readers get to take the last lines.
const LAST_LINES: Duration = Duration::from_secs(2);

/// Stamps a line with the time since the start.
#[derive(Clone, Copy)]
struct Format {
    is_json: bool,
    started: Instant,
}

impl Format {
    fn clock(self) -> String {
        let seconds = self.started.elapsed().as_secs();
        format!("[{}:{:02}:{:02}]", seconds / 3600, seconds / 60 % 60, seconds % 60)
    }

    fn line(self, event: &str, mut fields: Value, text: &str) -> String {
        if !self.is_json {
            return format!("{} {}", self.clock(), printable(text));
        }
        fields["event"] = json!(event);
        fields["time"] = json!(self.started.elapsed().as_millis() as f64 / 1e3);
        fields.to_string()
    }

    fn outlet(self, sink: impl Write + Send + 'static) -> Result<Outlet> {
        let gap = move |lines| {
            self.line("dropped", json!({"lines": lines}), &format!("{lines} unread lines were dropped"))
        };
        Outlet::start(sink, gap).context("cannot start a thread")
    }
}

/// Only [`drain`](Self::drain) ever waits.
#[derive(Clone)]
pub struct Streams {
    format: Format,
    stdout: Outlet,
    stderr: Outlet,
    file: Option<Outlet>,
}

impl Streams {
    pub fn open(is_json: bool, log_file: Option<&Path>) -> Result<Self> {
        let format = Format { is_json, started: Instant::now() };
        let append = |path: &Path| {
            let file = File::options().create(true).append(true).open(path);
            format.outlet(file.with_context(|| format!("cannot write {}", path.display()))?)
        };
        let file = log_file.map(append).transpose()?;
        let stderr = Format { is_json: false, ..format }.outlet(io::stderr())?;
        Ok(Self { format, stdout: format.outlet(io::stdout())?, stderr, file })
    }

    pub fn clock(&self) -> String {
        self.format.clock()
    }

    /// An event of the log. One that `is_hushed` is still in the log file and in JSON.
    pub fn log(&self, event: &str, fields: Value, text: &str, is_hushed: bool) {
        let line = self.format.line(event, fields, text);
        self.file.iter().for_each(|file| file.push(&line));
        if self.format.is_json {
            self.stdout.push(&line);
        } else if !is_hushed {
            self.stderr.push(&line);
        }
    }

    pub fn note(&self, text: &str) {
        self.log("note", json!({"text": printable(text)}), &format!("note: {text}"), false);
    }

    /// An event for standard output. `text` is printable already, and may have several lines.
    pub fn result(&self, event: &str, fields: Value, text: &str) {
        let line = if self.format.is_json { &self.format.line(event, fields, text) } else { text };
        self.file.iter().chain([&self.stdout]).for_each(|outlet| outlet.push(line));
    }

    /// A warning or an error of the program's own, which is text even among JSON events.
    pub fn diagnostic(&self, text: &str) {
        let file = self.file.iter().filter(|_| !self.format.is_json);
        file.chain([&self.stderr]).for_each(|outlet| outlet.push(text));
    }

    /// Whether standard output is closed or has failed, which ends the run.
    pub fn is_closed(&self) -> bool {
        self.stdout.failure().is_some()
    }

    /// A full disk is no reason to stop mining, so it is only said.
    pub fn file_failure(&self) -> Option<String> {
        self.file.as_ref()?.failure().map(|error| format!("the log file is no longer written: {error}"))
    }

    /// Gives the readers a moment to take the last lines, `result`'s error among them.
    pub fn drain(&self, result: Result<Outcome>) -> Outcome {
        let deadline = Instant::now() + LAST_LINES;
        // Half of the time, since the error that follows needs some too.
        self.stdout.drain(deadline - LAST_LINES / 2);
        let result = result.and_then(|outcome| match self.stdout.failure() {
            Some(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Outcome::Failure),
            Some(error) => bail!("cannot write the output: {error}"),
            None => Ok(outcome),
        });
        if let Err(error) = &result {
            self.diagnostic(&format!("error: {}", printable(&format!("{error:#}"))));
        }
        self.file.iter().chain([&self.stderr, &self.stdout]).for_each(|outlet| outlet.drain(deadline));
        result.unwrap_or(Outcome::Failure)
    }
}

/// For `tracing`, which writes each of its events in one piece.
impl Write for Streams {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        String::from_utf8_lossy(bytes).lines().for_each(|line| self.diagnostic(&printable(line)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
