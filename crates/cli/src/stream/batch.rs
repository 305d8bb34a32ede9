//! Gathering chunks, or parts of them, into batches of the size that the engine likes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashmill::{Algorithm, Engine, Item};
use hashmill_records::Record;
use rayon::iter::ParallelIterator;

use super::chunks::{Chunk, Chunks};
use super::pool::Pool;

/// Bytes that one batch may take, and the share of a limited address space that it may take.
const BATCH_BYTES: u64 = 256 << 20;
const BATCHES_IN_ADDRESS_SPACE: u64 = 32;
/// Bytes that a record takes beside its text and its hash: parsed, as an item, and as an answer.
const RECORD_BYTES: usize = 400;
/// Records in a batch for each CPU thread, which is milliseconds of even the quickest hash.
const RECORDS_PER_THREAD: usize = 8192;
/// Faults in a batch. They are no work for a GPU, so a GPU is no reason to hold more.
const MOST_FAULTS: usize = 1 << 14;

/// A pipe that delivers this many records at once is fed by a program that writes in bulk.
const BULK_RECORDS: usize = 16;
/// How long a batch waits for that program's next write, and how long it waits in all.
const PATIENCE: Duration = Duration::from_millis(1);
const LONGEST_GATHERING: Duration = Duration::from_secs(1);

/// Consecutive records of a chunk.
pub struct Piece {
    chunk: Arc<Chunk>,
    indices: Range<usize>,
    /// Items in the batch before this piece's.
    pub first_item: usize,
}

impl Piece {
    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        self.chunk.records.range(self.indices.clone())
    }

    fn items(&self) -> impl Iterator<Item = Item<'_>> {
        self.records().filter_map(|record| Some(record.entry.ok()?.item))
    }
}

#[derive(Default)]
pub struct Batch {
    pub pieces: Vec<Piece>,
    pub records: usize,
    /// The records that have no fault.
    pub items: usize,
}

impl Batch {
    /// The items of the records that have no fault. Other cores have parsed those, so one thread would spend
    /// longer fetching them than a GPU takes to hash them.
    pub fn collect_items(&self, pool: &Pool) -> Vec<Item<'_>> {
        let mut all = self.pieces.iter().flat_map(Piece::items).peekable();
        let Some((threads, &first)) = pool.for_records(self.items).zip(all.peek()) else {
            let mut items = Vec::with_capacity(self.items);
            items.extend(all);
            return items;
        };
        let mut items: Vec<_> = threads.install(|| rayon::iter::repeat_n(first, self.items).collect());
        let mut rest = &mut items[..];
        let parts = self.pieces.iter().rev().map(|piece| (piece, rest.split_off_mut(piece.first_item..)));
        pool.map(parts.collect(), self.items, |(piece, places)| {
            places.into_iter().flatten().zip(piece.items()).for_each(|(place, item)| *place = item);
        });
        items
    }
}

/// Algorithms that get batches of one size: those of one name whose work has the same logarithm.
type Class = (&'static str, u32);

/// How much of a batch is left, and how much of one each kind of record takes.
struct Room {
    /// From 1 down.
    left: f64,
    bytes: f64,
    threads: usize,
    /// The engine's answers, by the number of running GPUs too. To give one it reads the system's files,
    /// which takes longer than a quick hash.
    preferred: HashMap<(Class, usize), usize>,
}

impl Room {
    /// How many items of `algorithm` make a batch.
    fn most_items(&mut self, algorithm: Algorithm, engine: Option<&Engine>) -> usize {
        let on_cpu = self.threads * RECORDS_PER_THREAD;
        let Some(engine) = engine else { return on_cpu };
        let passes = if let Algorithm::Argon2(params) = algorithm { params.passes() } else { 1 };
        let class = (algorithm.name(), algorithm.memory().saturating_mul(passes.into()).max(1).ilog2());
        let gpus = engine.started_cards();
        let preferred =
            *self.preferred.entry((class, gpus)).or_insert_with(|| engine.preferred_batch(algorithm));
        if gpus > 0 { preferred } else { preferred.min(on_cpu) }
    }

    /// Makes room for up to `wanted` records of `text_len` bytes, and at least for one.
    fn take(
        &mut self,
        algorithm: Option<Algorithm>,
        text_len: usize,
        wanted: usize,
        engine: Option<&Engine>,
    ) -> usize {
        let most = algorithm.map_or(MOST_FAULTS, |algorithm| self.most_items(algorithm, engine));
        // A hash is held as bytes, and again as hex.
        let bytes = text_len + RECORD_BYTES + 3 * algorithm.map_or(0, |algorithm| algorithm.hash_len());
        let each = (1.0 / most as f64).max(bytes as f64 / self.bytes);
        let taken = wanted.min((self.left / each).ceil() as usize);
        self.left -= taken as f64 * each;
        taken
    }
}

/// What is left of a chunk.
struct Rest {
    chunk: Arc<Chunk>,
    /// The last run comes first.
    runs: Vec<(Option<Algorithm>, usize)>,
    next: usize,
}

impl Rest {
    fn new(mut chunk: Chunk) -> Self {
        let runs = chunk.runs.drain(..).rev().collect();
        Self { chunk: Arc::new(chunk), runs, next: 0 }
    }

    fn move_to(&mut self, batch: &mut Batch, room: &mut Room, engine: Option<&Engine>) {
        let (start, first_item, text_len) =
            (self.next, batch.items, self.chunk.bytes / self.chunk.records.len());
        while let Some((algorithm, len)) = self.runs.pop_if(|_| room.left > 0.0) {
            let taken = room.take(algorithm, text_len, len, engine);
            self.next += taken;
            batch.items += algorithm.map_or(0, |_| taken);
            self.runs.extend((taken < len).then_some((algorithm, len - taken)));
        }
        batch.records += self.next - start;
        batch.pieces.push(Piece { chunk: self.chunk.clone(), indices: start..self.next, first_item });
    }
}

pub struct Batches {
    pub chunks: Chunks,
    rest: Option<Rest>,
    /// Bytes in a regular file, until its first chunk has come.
    unseen: Option<u64>,
    room: Room,
}

impl Batches {
    pub fn new(chunks: Chunks, threads: usize) -> Self {
        let allowed =
            crate::address_space::limit().map_or(u64::MAX, |limit| limit / BATCHES_IN_ADDRESS_SPACE);
        let room =
            Room { left: 1.0, bytes: BATCH_BYTES.min(allowed) as f64, threads, preferred: HashMap::new() };
        Self { unseen: chunks.input.size(), chunks, rest: None, room }
    }

    /// As many records as the engine likes to have at once, or as have arrived. `None` at the end.
    pub fn next(&mut self, engine: Option<&Engine>, pool: &Pool) -> Option<Batch> {
        self.room.left = 1.0;
        let (mut batch, mut patience, mut begun) = (Batch::default(), None, None);
        while self.room.left > 0.0 {
            if let Some(rest) = self.rest.as_mut().filter(|rest| !rest.runs.is_empty()) {
                rest.move_to(&mut batch, &mut self.room, engine);
                let may_wait = begun.get_or_insert_with(Instant::now).elapsed() < LONGEST_GATHERING;
                let is_bulk = rest.chunk.records.len() >= BULK_RECORDS;
                patience = Some(if is_bulk && may_wait { PATIENCE } else { Duration::ZERO });
                continue;
            }
            let Some(chunk) = self.chunks.next(pool, patience) else { break };
            engine.inspect(|engine| self.announce(&chunk, engine));
            self.rest = Some(Rest::new(chunk));
        }
        (batch.records > 0).then_some(batch)
    }

    /// A file that starts with one algorithm is expected to go on so.
    fn announce(&mut self, chunk: &Chunk, engine: &Engine) {
        if let Some(size) = self.unseen.take()
            && let Some(&(Some(algorithm), len)) = chunk.runs.iter().max_by_key(|(_, len)| len)
        {
            engine.expect_items(algorithm, (size as f64 / chunk.bytes as f64 * len as f64) as u64);
        }
    }
}
