//! The workers, each of which takes one batch at a time from the input to the output.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::channel;

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use parking_lot::Mutex;

use super::answerer::Answerer;
use super::batch::{Batch, Batches, Piece};
use super::chunks::Chunks;
use super::pool::Pool;
use super::turns::Turns;
use crate::outcome::Outcome;
use crate::output::progress;
use crate::reply::Reply;

/// One for each step: reading, hashing and printing.
const WORKERS: usize = 3;

struct Reading {
    batches: Batches,
    next_ticket: u64,
    has_ended: bool,
}

/// What has been printed.
#[derive(Clone, Copy)]
pub struct Tally {
    pub records: u64,
    pub worst: Outcome,
}

struct Stream<A> {
    answerer: Arc<A>,
    json: bool,
    pool: Pool,
    reading: Mutex<Reading>,
    turns: Turns,
    tally: Mutex<Tally>,
    progress: ProgressBar,
}

/// Answers every batch, on `threads` CPU threads.
pub fn answer_all(chunks: Chunks, answerer: Arc<impl Answerer>, threads: usize, json: bool) -> Result<Tally> {
    let stream = Arc::new(Stream {
        answerer,
        json,
        pool: Pool::new(threads),
        reading: Mutex::new(Reading {
            batches: Batches::new(chunks, threads),
            next_ticket: 0,
            has_ended: false,
        }),
        turns: Turns::new(threads),
        tally: Mutex::new(Tally { records: 0, worst: Outcome::Success }),
        progress: progress("0 items done".into()),
    });
    let (to_main, ends) = channel();
    let worker = || {
        let (stream, to_main) = (stream.clone(), to_main.clone());
        move || {
            let end = catch_unwind(AssertUnwindSafe(|| stream.work()));
            end.unwrap_or_else(|_| Some(Err(anyhow!("a thread has failed")))).map(|end| to_main.send(end));
        }
    };
    // If the system refuses threads, fewer do the same work, down to this one alone.
    let workers: Vec<_> =
        (0..WORKERS).map_while(|_| std::thread::Builder::new().spawn(worker()).ok()).collect();
    if workers.is_empty() {
        worker()();
    }
    let end = ends.recv()?;
    stream.turns.stop();
    stream.progress.finish_and_clear();
    // After a failure the workers are not joined, since one may be waiting on a pipe that stays open.
    end?;
    workers.into_iter().for_each(|worker| drop(worker.join()));
    Ok(*stream.tally.lock())
}

impl<A: Answerer> Stream<A> {
    /// Works until there is no more to do. The worker that meets the end or a failure returns it.
    fn work(&self) -> Option<Result<()>> {
        loop {
            let mut reading = self.reading.lock();
            if reading.has_ended {
                return None;
            }
            let (batch, ticket) =
                (reading.batches.next(self.answerer.engine(), &self.pool), reading.next_ticket);
            reading.next_ticket += 1;
            let Some(batch) = batch else {
                reading.has_ended = true;
                return self.turns.start_printing(ticket).then(|| reading.batches.chunks.take_end());
            };
            drop(reading);
            let (records, answers) = (batch.records, self.answer(&batch, ticket)?);
            let texts = self.pool.map(batch.pieces, records, |piece| self.format(&piece, &answers));
            self.turns.start_printing(ticket).then_some(())?;
            if let Err(error) = self.print(&texts, records) {
                return Some(Err(error.into()));
            }
            self.turns.end_printing();
        }
    }

    fn answer(&self, batch: &Batch, ticket: u64) -> Option<A::Answers> {
        let items = batch.collect_items(&self.pool);
        // A GPU would idle during the host's share of a batch, so there batches overlap.
        let is_on_cpu = self.answerer.engine().is_some_and(|engine| engine.started_cards() == 0);
        let _hashing = self.turns.start_hashing(ticket, if is_on_cpu { items.len() } else { 0 })?;
        Some(self.answerer.answer(&items))
    }

    fn format(&self, piece: &Piece, answers: &A::Answers) -> (String, Outcome) {
        // Enough for hashes of 32 bytes in hex.
        let mut text = String::with_capacity(65 * piece.records().len());
        let (mut index, mut worst) = (piece.first_item, Outcome::Success);
        for record in piece.records() {
            let reply = Reply { json: self.json, place: record.place, id: record.id, out: &mut text };
            worst = worst.max(match &record.entry {
                Ok(entry) => self.answerer.print(answers, index, entry, reply),
                Err(error) => self.answerer.print_error(error, reply),
            });
            index += usize::from(record.entry.is_ok());
        }
        (text, worst)
    }

    fn print(&self, texts: &[(String, Outcome)], records: usize) -> io::Result<()> {
        let mut tally = self.tally.lock();
        for (text, outcome) in texts {
            self.progress.suspend(|| io::stdout().write_all(text.as_bytes()))?;
            tally.worst = tally.worst.max(*outcome);
        }
        tally.records += records as u64;
        if !self.progress.is_hidden() {
            self.progress.set_message(format!("{} items done", tally.records));
        }
        Ok(())
    }
}
