//! Reading ahead, with the blocks being parsed on other threads meanwhile.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Duration;

use anyhow::{Result, anyhow};
use hashmill::Algorithm;
use hashmill::argon2::credential::CredentialError;
use hashmill_records::{Block, FileError, Options, PasswordFault, Reader, RecordError, Records, Task};

use super::pool::Pool;
use crate::input::Input;
use crate::remedy;

/// A parsed block.
pub struct Chunk {
    pub records: Records,
    /// The records, as runs of one algorithm or of faults, each with its length.
    pub runs: Vec<(Option<Algorithm>, usize)>,
    /// Bytes of the file that it came from.
    pub bytes: usize,
    /// The error that ends the run after the last of `runs`.
    fatal_error: Option<String>,
}

impl Chunk {
    fn parse(block: Block) -> Self {
        let (bytes, records, mut runs) = (block.bytes(), block.parse(), Vec::new());
        let mut fatal_error = None;
        for record in records.iter() {
            // The column is the wrong one, so its other values are not passwords either.
            if let Err(
                error @ RecordError::Password(PasswordFault::Credential(CredentialError::StoredHash)),
            ) = record.entry
            {
                fatal_error = Some(format!("{}: {}", record.place, remedy::for_record(error)));
                break;
            }
            let algorithm = record.entry.ok().map(|entry| entry.item.algorithm);
            match runs.last_mut() {
                Some((last, len)) if *last == algorithm => *len += 1,
                _ => runs.push((algorithm, 1)),
            }
        }
        Self { records, runs, bytes, fatal_error }
    }
}

enum Coming {
    Parsed(Chunk),
    InPool(Receiver<Chunk>),
}

pub struct Chunks {
    pub input: Input,
    reader: Reader<File>,
    task: Task,
    ahead: VecDeque<Coming>,
    /// How the reading ended, once it has.
    end: Option<Result<()>>,
}

impl Chunks {
    pub fn new(input: Input, options: Options) -> Result<Self> {
        let (task, reader) = (options.task, Reader::new(input.file.try_clone()?, options));
        Ok(Self { input, reader, task, ahead: VecDeque::new(), end: None })
    }

    /// The next chunk. `None` at the end, or if a pipe has nothing within the `patience` given.
    pub fn next(&mut self, pool: &Pool, patience: Option<Duration>) -> Option<Chunk> {
        // Two blocks for each thread keep them all busy, and bound the memory.
        while self.ahead.len() < 2 * pool.threads && self.end.is_none() {
            match self.read(pool, if self.ahead.is_empty() { patience } else { Some(Duration::ZERO) }) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => {
                    let error = anyhow!("{}: {}", self.input.name, remedy::for_file(&error, self.task));
                    self.end = Some(self.input.require_unchanged().and(Err(error)));
                }
            }
        }
        let chunk = match self.ahead.pop_front()? {
            Coming::Parsed(chunk) => chunk,
            Coming::InPool(parsing) => parsing.recv().expect("the parser has panicked"),
        };
        if let Some(error) = &chunk.fatal_error {
            self.ahead.clear();
            self.end = Some(Err(anyhow!("{}: {error}", self.input.name)));
        }
        Some(chunk)
    }

    /// Takes one step: a block from the reader, or more bytes from the file. False if it would have to wait.
    fn read(&mut self, pool: &Pool, patience: Option<Duration>) -> Result<bool, FileError> {
        if let Some(block) = self.reader.take_block()? {
            self.ahead.push_back(match pool.for_records(block.count()) {
                Some(pool) => {
                    let (parsed, parsing) = sync_channel(1);
                    pool.spawn(move || drop(parsed.send(Chunk::parse(block))));
                    Coming::InPool(parsing)
                }
                None => Coming::Parsed(Chunk::parse(block)),
            });
        } else if self.reader.is_at_end() {
            self.end = Some(self.input.require_unchanged());
        } else if patience.is_none_or(|patience| self.input.is_ready_within(patience)) {
            self.reader.fill()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Why the input ended early, if it did. It is told only once.
    pub fn take_end(&mut self) -> Result<()> {
        self.end.replace(Ok(())).unwrap_or(Ok(()))
    }
}
