//! Columns of Python's values on their way through the engine: read as records, and answered in batches.

use std::ops::Range;
use std::sync::Arc;

use hashmill::{Engine, Item};
use hashmill_records::{Datum, Entry, Key, Options, RecordError, Records, Task};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::{Call, Meter};
use crate::column::Column;
use crate::engine::State;
use crate::error::{Result, bad_setting, bad_shape};

/// Records that one thread reads at a time.
const BLOCK: usize = 2048;
/// Records that are held at a time, which bounds the memory beside the caller's own. No GPU needs more.
const STRETCH: usize = 1 << 19;
/// A longer table is not read a second time only to estimate its work.
const MOST_ESTIMATED: usize = 256;
/// About how long a stored hash takes to read.
const READING_SECONDS: f64 = 2e-6;

/// Records with the same keys.
pub struct Table {
    options: Arc<Options>,
    columns: Vec<(Key, Column)>,
    pub len: usize,
}

/// Gives the entry of the item at a place in its batch. A table that is only to be hashed has none.
pub type Entries<'a, 'b> = &'b (dyn Fn(usize) -> Entry<'a> + Sync);

/// An answer to each good record of a table, and the fault of each other one.
pub struct Answered<A> {
    /// Each with the number of its items.
    pub batches: Vec<(A, usize)>,
    /// Each with the number of its record, ascending.
    faults: Vec<(usize, RecordError)>,
    len: usize,
}

impl<A> Answered<A> {
    /// For each record, its batch's answers and its place among them.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = std::result::Result<(&A, usize), &RecordError>> {
        let mut faults = self.faults.iter().peekable();
        let mut answers =
            self.batches.iter().flat_map(|(batch, len)| (0..*len).map(move |place| (batch, place)));
        (0..self.len).map(move |number| match faults.next_if(|fault| fault.0 == number) {
            Some((_, fault)) => Err(fault),
            None => Ok(answers.next().expect("each good record is in a batch")),
        })
    }
}

impl Table {
    /// `columns` has the values under each key's name. If none is a column, there is one record.
    pub fn new(options: Options, columns: &Bound<'_, PyDict>) -> Result<Self> {
        let (mut read, mut longest) = (Vec::with_capacity(columns.len()), None);
        for (name, values) in columns {
            let key = Key::named(name.extract()?).ok_or_else(|| bad_setting(format!("{name} is no key")))?;
            let column = Column::new(values)?;
            match (longest, column.len()) {
                (Some((other, expected)), Some(len)) if len != expected => {
                    return Err(bad_shape(format!(
                        "there are {expected} values for {other}, but {len} for {key}"
                    )));
                }
                (_, len) => longest = longest.or(len.map(|len| (key, len))),
            }
            read.push((key, column));
        }
        Ok(Self { options: Arc::new(options), columns: read, len: longest.map_or(1, |(_, len)| len) })
    }

    fn read(&self, numbers: Range<usize>) -> Records {
        let record =
            |index| self.columns.iter().map(move |(key, column)| (*key, column.get(numbers.start + index)));
        Records::from_data(&self.options, numbers.len(), record)
    }

    /// Its record, if no key has a column.
    pub fn only_record(&self) -> Result<Records> {
        match self.columns.iter().find(|(_, column)| column.len().is_some()) {
            Some((key, _)) => Err(bad_shape(format!("give one value for {key}, not a column"))),
            None => Ok(self.read(0..1)),
        }
    }

    /// About how long one CPU thread would take to answer all of it.
    fn cpu_seconds(&self, engine: &Engine) -> f64 {
        match self.options.algorithm.filter(|algorithm| algorithm.nonce_offset().is_some()) {
            _ if self.options.task == Task::Audit => self.len as f64 * READING_SECONDS,
            Some(algorithm) => self.len as f64 * engine.cpu_seconds(algorithm),
            None if self.len > MOST_ESTIMATED => f64::INFINITY,
            None => (self.read(0..self.len).iter().filter_map(|record| record.entry.ok()))
                .map(|entry| engine.cpu_seconds(entry.item.algorithm))
                .sum(),
        }
    }

    /// Tells `auto` of all the work, of which it will see only a batch at a time. The first good record of
    /// the first few stands for all.
    fn announce(&self, engine: &Engine) {
        let first = self.read(0..self.len.min(MOST_ESTIMATED));
        let entry = first.iter().find_map(|record| record.entry.ok());
        if let Some(entry) = entry.filter(|_| self.options.task != Task::Audit) {
            engine.expect_items(entry.item.algorithm, self.len as u64);
        }
    }

    /// If these records differ in nothing but the bytes of their inputs, their items. They are like the
    /// `first`, and reading each as a record would take longer than a quick hash does.
    fn like_items<'a>(
        &'a self,
        engine: &Engine,
        first: &'a Records,
        numbers: Range<usize>,
    ) -> Option<Vec<Item<'a>>> {
        let mut varying = self.columns.iter().filter(|(_, column)| column.len().is_some());
        let (Some((Key::Input, inputs)), None) = (varying.next(), varying.next()) else { return None };
        let item = first.iter().next()?.entry.ok()?.item;
        let input = |number| match inputs.get(number) {
            Datum::Bytes(bytes) if bytes.len() <= self.options.max_record / 2 => Some(bytes),
            _ => None,
        };
        let like = |index| Item { input: input(numbers.start + index).unwrap_or_default(), ..item };
        numbers
            .clone()
            .all(|number| input(number).is_some())
            .then(|| engine.runtime().threads().map(numbers.len(), like))
    }

    /// Has `answer` answer the good records, batch by batch.
    pub fn answer<A: Send + 'static>(
        self,
        py: Python<'_>,
        state: &State,
        progress: Option<&Bound<'_, PyAny>>,
        answer: impl for<'a> Fn(&Engine, &[Item<'a>], Entries<'a, '_>) -> Result<A> + Send + 'static,
    ) -> Result<Answered<A>> {
        let (seconds, algorithm, len) = (self.cpu_seconds(&state.engine), self.options.algorithm, self.len);
        let job = move |engine: &Engine, meter: &Meter| {
            let mut answered = Answered { batches: Vec::new(), faults: Vec::new(), len };
            if meter.is_watched || len > STRETCH {
                self.announce(engine);
            }
            for start in (0..len).step_by(STRETCH) {
                engine.runtime().cancellation().check()?;
                self.answer_stretch(engine, meter, start..len.min(start + STRETCH), &answer, &mut answered)?;
            }
            Ok(answered)
        };
        let progress = progress.map(|function| (function, len as u64));
        state.with_items(seconds, algorithm, |is_short| {
            Call { is_short, writes_in_place: false, progress }.run(py, &state.engine, job)
        })
    }

    fn answer_stretch<A>(
        &self,
        engine: &Engine,
        meter: &Meter,
        numbers: Range<usize>,
        answer: &impl for<'a> Fn(&Engine, &[Item<'a>], Entries<'a, '_>) -> Result<A>,
        answered: &mut Answered<A>,
    ) -> Result<()> {
        let is_only_hashed = self.options.task == Task::Hash && numbers.len() > 1;
        let first = is_only_hashed.then(|| self.read(numbers.start..numbers.start + 1));
        let like = first.as_ref().and_then(|first| self.like_items(engine, first, numbers.clone()));

        let mut blocks: Vec<Option<Records>> = Vec::new();
        blocks.resize_with(if like.is_some() { 0 } else { numbers.len().div_ceil(BLOCK) }, || None);
        let threads = engine.runtime().threads();
        threads.each_chunk(&mut blocks, 1, |block, place| {
            let start = numbers.start + block * BLOCK;
            place[0] = Some(self.read(start..numbers.end.min(start + BLOCK)));
        });
        let mut good = Vec::with_capacity(numbers.len());
        for (index, record) in blocks.iter().flatten().flat_map(Records::iter).enumerate() {
            match record.entry {
                Ok(_) => good.push(index),
                Err(fault) => answered.faults.push((numbers.start + index, fault.clone())),
            }
        }
        let entry = |place: usize| {
            let (block, index) = (blocks[good[place] / BLOCK].as_ref(), good[place] % BLOCK);
            let record = block.and_then(|block| block.range(index..index + 1).next());
            record.and_then(|record| record.entry.ok()).expect("this record was found to be good")
        };
        let items = like.unwrap_or_else(|| threads.map(good.len(), |place| entry(place).item));
        meter.add(numbers.len() - items.len());

        let mut done = 0;
        while let Some(&Item { algorithm, .. }) = items.get(done) {
            let most = if meter.is_watched { engine.preferred_batch(algorithm) } else { STRETCH };
            let batch = &items[done..items.len().min(done + most)];
            answered.batches.push((answer(engine, batch, &|place| entry(done + place))?, batch.len()));
            meter.add(batch.len());
            done += batch.len();
        }
        Ok(())
    }
}
