//! Hashing, verifying and searching, and the jobs on tables of passwords.

use hashmill::argon2::{Kind, Params, Pepper, SALT_LEN, needs_rehash};
use hashmill::{Algorithm, Cancel, Engine, Error, Hashes, Hit, Item, Job, Layout, device};
use hashmill_device::sync::Mutex;
use hashmill_records::{Options, Prefix, RecordError, Task};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};

use crate::call::{Call, Meter};
use crate::engine::Core;
use crate::error::{Failure, Result, bad_setting, classes, message, optional_whole, whole};
use crate::exit::call_python;
use crate::host_array::to_numpy;
use crate::table::{Answered, Table};

/// One past the last nonce.
const NONCES: u64 = 1 << 32;

/// The algorithm of every record, unless they have a column of names.
fn options(task: Task, algorithm: Option<&str>) -> Result<Options> {
    let mut options = Options::new(task);
    let unknown = |error| bad_setting(format!("{error}; hashmill.algorithms() lists them"));
    options.algorithm = algorithm.map(str::parse::<Algorithm>).transpose().map_err(unknown)?;
    Ok(options)
}

/// Fails on an error that is no item's own fault. A call with a broken device has no answers worth giving.
fn require_working<'a>(mut errors: impl Iterator<Item = &'a Error>) -> Result<()> {
    let is_the_item_s = |error: &Error| match error {
        Error::Device(device::Error::Driver { .. } | device::Error::Compile { .. }) => false,
        error => !matches!(error, Error::WrongResult { .. } | Error::Cancelled | Error::Randomness { .. }),
    };
    errors.find(|error| !is_the_item_s(error)).map_or(Ok(()), |error| Err(error.clone().into()))
}

/// The hashes of a batch, which are wiped when dropped if any is of a password.
struct Found(Hashes, bool);

impl Found {
    fn of(engine: &Engine, items: &[Item<'_>]) -> Result<Self> {
        let is_secret = items.iter().any(|item| matches!(item.algorithm, Algorithm::Argon2(_)));
        let found = Self(engine.hash_packed(items), is_secret);
        require_working((0..items.len()).filter_map(|place| found.0.get(place).err())).map(|()| found)
    }
}

impl Drop for Found {
    fn drop(&mut self) {
        if self.1 {
            self.0.wipe();
        }
    }
}

/// A list of what `answer` makes of each record's answer, with exceptions in the places of those that failed.
fn values_or_errors<'py, A>(
    py: Python<'py>,
    answered: &Answered<A>,
    answer: impl Fn(&A, usize) -> std::result::Result<Bound<'py, PyAny>, Error>,
) -> Result<Bound<'py, PyAny>> {
    let values = answered.iter().map(|found| {
        let value = found.map_err(RecordError::clone).and_then(|(batch, place)| Ok(answer(batch, place)?));
        value.unwrap_or_else(|error| {
            PyErr::from(Failure::from(error)).into_value(py).into_bound(py).into_any()
        })
    });
    Ok(call_python(py, || PyList::new(py, values))?.into_any())
}

/// A word for each record, as the program prints it.
type Words = Vec<std::result::Result<&'static str, Box<Error>>>;

/// A list of `verdict_class(word)` for each record. Records with the same word share one object.
fn build_verdicts<'py>(
    verdict_class: &Bound<'py, PyAny>,
    task: Task,
    answered: &Answered<Words>,
) -> Result<Bound<'py, PyList>> {
    let (py, mut cache) = (verdict_class.py(), Vec::<(&str, Bound<'py, PyAny>)>::new());
    let mut verdicts = answered.iter().map(|found| {
        let word = match found.map(|(batch, index)| &batch[index]) {
            Ok(&Ok(word)) => word,
            Err(RecordError::OtherScheme(_)) if task == Task::Audit => "rehash",
            Err(RecordError::Disabled) if task == Task::Audit => "disabled",
            Ok(Err(error)) => return verdict_class.call1((format!("error: {}", message(error)),)),
            Err(fault) => return verdict_class.call1((format!("error: {fault}"),)),
        };
        match cache.iter().find(|cached| cached.0 == word) {
            Some((_, verdict)) => Ok(verdict.clone()),
            None => verdict_class.call1((word,)).inspect(|verdict| cache.push((word, verdict.clone()))),
        }
    });
    let list = PyList::empty(py);
    call_python(py, || verdicts.try_for_each(|verdict| list.append(verdict?)))?;
    Ok(list)
}

/// The hashes as the rows of an array, if every item has one and all are equally long.
fn as_rows(answered: &Answered<Found>) -> Option<(Vec<u8>, [usize; 2])> {
    let mut hashes =
        answered.iter().map(|found| found.ok().and_then(|(batch, place)| batch.0.get(place).ok())).peekable();
    let (rows, columns) = (hashes.len(), hashes.peek().map_or(Some(32), |first| first.map(<[u8]>::len))?);
    let mut bytes = hashmill_runtime::host_memory::zeroed(rows * columns).ok()?;
    for (row, hash) in bytes.chunks_mut(columns).zip(hashes) {
        row.copy_from_slice(hash.filter(|hash| hash.len() == columns)?);
    }
    Some((bytes, [rows, columns]))
}

/// Gives a list, or if one is wanted and can hold the answers, an array.
#[pyfunction]
pub fn hash<'py>(
    py: Python<'py>,
    core: &Core,
    algorithm: Option<&str>,
    columns: &Bound<'py, PyDict>,
    wants_array: bool,
    progress: Option<&Bound<'py, PyAny>>,
) -> Result<Bound<'py, PyAny>> {
    let table = Table::new(options(Task::Hash, algorithm)?, columns)?;
    let answered =
        table.answer(py, &*core.state(py)?, progress, |engine, items, _| Found::of(engine, items))?;
    if wants_array && let Some((bytes, lengths)) = py.detach(|| as_rows(&answered)) {
        return to_numpy(py, bytes, &lengths, Layout::RowMajor);
    }
    values_or_errors(py, &answered, |batch, place| {
        Ok(PyBytes::new(py, batch.0.get(place).map_err(Error::clone)?).into_any())
    })
}

#[pyfunction]
pub fn verify<'py>(
    py: Python<'py>,
    core: &Core,
    algorithm: Option<&str>,
    columns: &Bound<'py, PyDict>,
    progress: Option<&Bound<'py, PyAny>>,
    verdict_class: &Bound<'py, PyAny>,
) -> Result<Bound<'py, PyList>> {
    let table = Table::new(options(Task::Verify, algorithm)?, columns)?;
    let answered = table.answer(py, &*core.state(py)?, progress, |engine, items, entries| {
        let found = Found::of(engine, items)?;
        let verdict = |place| entries(place).verify(found.0.get(place).map_err(Error::clone)?);
        let word = |index| match verdict(index) {
            Ok(()) => Ok("ok"),
            Err(Error::Mismatch) => Ok("mismatch"),
            Err(Error::LowDifficulty) => Ok("low-difficulty"),
            Err(error) => Err(Box::new(error)),
        };
        Ok(engine.runtime().threads().map(items.len(), word))
    })?;
    build_verdicts(verdict_class, Task::Verify, &answered)
}

/// The m, t, p and length that new hashes of passwords are to have. `None` is the usual one.
#[derive(FromPyObject)]
pub struct Setting<'py>(Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>);

impl Setting<'_> {
    fn params(&self, usual: Params) -> Result<Params> {
        let Self(m, t, p, length) = self;
        let m = optional_whole("m", m)?.unwrap_or(usual.memory_kib());
        let t = optional_whole("t", t)?.unwrap_or(usual.passes());
        let p = optional_whole("p", p)?.unwrap_or(usual.lanes());
        let length = optional_whole("length", length)?.unwrap_or(usual.tag_len());
        let params = Params::new(Kind::Id, m, t, p).and_then(|params| params.with_tag_len(length));
        params.map_err(|error| bad_setting(error.to_string()))
    }
}

#[pyfunction]
pub fn hash_passwords<'py>(
    py: Python<'py>,
    core: &Core,
    setting: Setting<'py>,
    prefix: Option<&str>,
    columns: &Bound<'py, PyDict>,
    progress: Option<&Bound<'py, PyAny>>,
) -> Result<Bound<'py, PyAny>> {
    let prefix = prefix.map(str::parse::<Prefix>).transpose();
    let prefix = prefix.map_err(|error| bad_setting(format!("unknown prefix; {error}")))?;
    let (defaults, salt_len) =
        prefix.and_then(Prefix::required_setting).unwrap_or((Params::default(), SALT_LEN));
    let params = setting.params(defaults)?;
    let table = Table::new(options(Task::Password(params), None)?, columns)?;
    let answered = table.answer(py, &*core.state(py)?, progress, move |engine, items, _| {
        let passwords: Vec<_> =
            items.iter().map(|item| (item.input, Pepper::new(item.secret).ok())).collect();
        let hashes = engine.hash_with_fresh_salts(params, salt_len, &passwords);
        require_working(hashes.iter().filter_map(|phc| phc.as_ref().err())).map(|()| hashes)
    })?;
    values_or_errors(py, &answered, |batch, place| {
        let phc = batch[place].as_ref().map_err(Error::clone)?;
        Ok(PyString::new(py, &prefix.map_or_else(|| phc.to_string(), |prefix| prefix.apply(phc))).into_any())
    })
}

#[pyfunction]
pub fn audit<'py>(
    py: Python<'py>,
    core: &Core,
    setting: Setting<'py>,
    columns: &Bound<'py, PyDict>,
    progress: Option<&Bound<'py, PyAny>>,
    verdict_class: &Bound<'py, PyAny>,
) -> Result<Bound<'py, PyList>> {
    let (wanted, table) =
        (setting.params(Params::default())?, Table::new(options(Task::Audit, None)?, columns)?);
    let advice = move |item: &Item<'_>| match item.algorithm {
        Algorithm::Argon2(stored) if !needs_rehash(&stored, item.salt.len(), &wanted) => Ok("ok"),
        _ => Ok("rehash"),
    };
    let answered = table.answer(py, &*core.state(py)?, progress, move |engine, items, _| {
        Ok(engine.runtime().threads().map(items.len(), |place| advice(&items[place])))
    })?;
    build_verdicts(verdict_class, Task::Audit, &answered)
}

/// The job in a table of one share, which has a threshold and no hash.
fn job_of(algorithm: &str, share: &Bound<'_, PyDict>) -> Result<Job> {
    let options = options(Task::Verify, Some(algorithm))?;
    if let Some(algorithm) = options.algorithm.filter(|algorithm| algorithm.nonce_offset().is_none()) {
        return Err(bad_setting(
            hashmill::ItemError::NotAProofOfWork { algorithm: algorithm.name() }.to_string(),
        ));
    }
    let records = Table::new(options, share)?.only_record()?;
    let record = records.iter().next().ok_or_else(|| bad_setting("there is no blob"))?;
    let entry = record.entry.map_err(RecordError::clone)?;
    let target = entry.target.ok_or_else(|| classes::ItemError::new_err("give a difficulty or a target"))?;
    Ok(Job {
        algorithm: entry.item.algorithm,
        blob: entry.item.input.into(),
        height: entry.item.height,
        target,
    })
}

/// Gives the nonce and the hash of each hit.
#[pyfunction]
pub fn search<'py>(
    py: Python<'py>,
    core: &Core,
    algorithm: &str,
    share: &Bound<'py, PyDict>,
    bounds: (Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>),
    progress: Option<&Bound<'py, PyAny>>,
) -> Result<Vec<(u32, Bound<'py, PyBytes>)>> {
    let (start, count, max_hits) = bounds;
    let (state, job, start) =
        (core.state(py)?, job_of(algorithm, share)?, u64::from(whole::<u32>("start", &start)?));
    let count = optional_whole("count", &count)?.unwrap_or(NONCES - start);
    let most = optional_whole("max_hits", &max_hits)?.unwrap_or(usize::MAX);
    let (algorithm, progress) = (job.algorithm, progress.map(|function| (function, count)));
    let search = move |engine: &Engine, meter: &Meter| {
        let (hits, enough) = (Mutex::new(Vec::new()), Cancel::new());
        engine.search_with(&job, start..start.saturating_add(count), &enough, |report| {
            meter.add(report.nonces.count());
            let mut hits = hits.lock();
            hits.extend(report.hits);
            if hits.len() >= most {
                enough.cancel();
            }
        })?;
        Ok(std::mem::take(&mut *hits.lock()))
    };
    let seconds = count as f64 * state.engine.cpu_seconds(algorithm);
    let mut hits = state.with_items(seconds, ("search", algorithm), |is_short| {
        Call { is_short, writes_in_place: false, progress }.run(py, &state.engine, search)
    })?;
    hits.sort_unstable();
    Ok(hits.iter().take(most).map(|Hit { nonce, hash }| (*nonce, PyBytes::new(py, hash))).collect())
}
