//! The engine behind `hashmill.Engine`, which is made anew in a forked child.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashmill::argon2::Limits;
use hashmill::device::{self, Device, DeviceId, DeviceOptions};
use hashmill::{Engine, Error, Options};
use hashmill_device::sync::Mutex;
use hashmill_runtime::Gpu;
use pyo3::prelude::*;

use crate::call::{briefly, watched_piece};
use crate::error::{Result, bad_setting, classes, optional_whole};
use crate::local::Local;

/// The most in a short job: seconds of one thread's work, cells on the host, and cells on a GPU. Each is
/// about a tenth of a second on a modest machine, and hundreds of times what starting a thread takes.
const SHORT_SECONDS: f64 = 0.1;
const SHORT_CELLS: usize = 1 << 21;
const SHORT_CELLS_ON_GPU: usize = 1 << 30;
/// The kinds of job that are remembered to have run. Input can make any number of them.
const MOST_KINDS: usize = 1024;

/// An engine in one process.
pub struct State {
    pub engine: Engine,
    /// GPUs that the caller's arrays were on, though the engine had not started them.
    guests: Mutex<Vec<Arc<Gpu>>>,
    /// The keys of kinds of job that will not keep a device for long.
    known: Mutex<HashSet<u64>>,
}

fn key(kind: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(kind)
}

impl State {
    /// Whether even small jobs on host data go to a device.
    fn has_named_device(&self) -> bool {
        self.engine.runtime().named_device().is_some()
    }

    /// Notes a kind of job, and says whether it is new.
    fn remember(&self, kind: u64) -> bool {
        let mut known = self.known.lock();
        if known.len() >= MOST_KINDS {
            known.clear();
        }
        known.insert(kind)
    }

    /// Calls `run` with whether items that take one CPU thread so many `seconds` are a short job. A GPU may
    /// take a second for even one, so there they are short only if their `kind` has been so before.
    pub fn with_items<T>(
        &self,
        seconds: f64,
        kind: impl Hash,
        run: impl FnOnce(bool) -> Result<T>,
    ) -> Result<T> {
        if seconds > SHORT_SECONDS || !self.has_named_device() {
            return run(seconds <= SHORT_SECONDS);
        }
        let (kind, start) = (key((kind, seconds.to_bits())), Instant::now());
        let was_short = self.known.lock().contains(&kind);
        let outcome = run(was_short)?;
        if start.elapsed().as_secs_f64() <= SHORT_SECONDS {
            self.remember(kind);
        }
        Ok(outcome)
    }

    /// Whether a job that works on so many `cells` is short. On a device the first of its `kind`
    /// is not, since its kernels may take seconds to compile.
    pub fn is_short(&self, is_on_device: bool, cells: usize, kind: impl Hash) -> bool {
        if !is_on_device && !self.has_named_device() {
            return cells <= SHORT_CELLS;
        }
        !self.remember(key(kind)) && cells <= if is_on_device { SHORT_CELLS_ON_GPU } else { SHORT_CELLS }
    }

    /// The engine's state on the GPU `id`, which is opened if need be.
    pub fn gpu(&self, py: Python<'_>, id: DeviceId) -> Result<Arc<Gpu>> {
        let runtime = self.engine.runtime();
        let known = runtime.started_gpus().chain(&*self.guests.lock()).find(|gpu| gpu.id() == id).cloned();
        known.map(Ok).unwrap_or_else(|| {
            let (cache, max_memory) = (runtime.options().cache.clone(), runtime.options().max_memory);
            let gpu =
                briefly(py, || Ok(runtime.gpu_of(&Device::open(id, DeviceOptions { cache, max_memory })?)))?;
            self.guests.lock().push(gpu.clone());
            Ok(gpu)
        })
    }
}

/// The keyword arguments of `hashmill.Engine`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Arguments<'py> {
    devices: String,
    threads: Bound<'py, PyAny>,
    max_memory: Bound<'py, PyAny>,
    intensity: Bound<'py, PyAny>,
    launch_limit: Option<f64>,
    settings: String,
    max_argon2_memory: Bound<'py, PyAny>,
    max_argon2_work: Bound<'py, PyAny>,
    max_argon2_tag: Bound<'py, PyAny>,
}

impl Arguments<'_> {
    fn options(&self) -> Result<Options> {
        let (mut options, usual) = (Options::default(), Limits::default());
        options.devices = self.devices.parse()?;
        options.threads = optional_whole("threads", &self.threads)?;
        if options.threads == Some(0) {
            return Err(bad_setting("threads must be at least 1"));
        }
        options.max_memory = optional_whole("max_memory", &self.max_memory)?;
        options.intensity = optional_whole("intensity", &self.intensity)?;
        let positive = |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero());
        let refusal = || bad_setting("launch_limit must be a positive number of seconds");
        options.launch_limit =
            self.launch_limit.map(|limit| positive(limit).ok_or_else(refusal)).transpose()?;
        options.settings = self.settings.parse()?;
        options.limits = Limits {
            memory: optional_whole("max_argon2_memory", &self.max_argon2_memory)?.unwrap_or(usual.memory),
            work: optional_whole("max_argon2_work", &self.max_argon2_work)?.unwrap_or(usual.work),
            tag: optional_whole("max_argon2_tag", &self.max_argon2_tag)?.unwrap_or(usual.tag),
        };
        Ok(options)
    }
}

#[pyclass(frozen, module = "hashmill._native")]
pub struct Core {
    options: Options,
    state: Mutex<Local<Arc<State>>>,
}

fn start(py: Python<'_>, options: &Options) -> Result<Local<Arc<State>>> {
    let engine = briefly(py, || Ok(Engine::new(options.clone())?))?;
    Ok(Local::new(Arc::new(State { engine, guests: Mutex::default(), known: Mutex::default() })))
}

fn warn_of_fork(py: Python<'_>) -> Result<()> {
    let text = c"a GPU cannot be inherited through fork, so this process hashes on the CPU; \
                 use the GPU only after the fork, or spawn the process";
    Ok(PyErr::warn(py, &py.get_type::<classes::ForkWarning>(), text, 2)?)
}

impl Core {
    /// The engine of this process.
    pub fn state(&self, py: Python<'_>) -> Result<Arc<State>> {
        if let Some(state) = self.state.lock().if_here() {
            return Ok(state.clone());
        }
        // Devices that were named are refused at once here, since the parent has started their driver.
        let (state, has_lost_devices) = match start(py, &self.options) {
            Ok(state) => (state, self.options.devices.is_open() && device::gpus_are_inherited()),
            Err(_) => {
                let mut options = self.options.clone();
                options.devices = "cpu".parse()?;
                (start(py, &options)?, true)
            }
        };
        // If the warning is an error, the next call says so again.
        if has_lost_devices {
            warn_of_fork(py)?;
        }
        let mut current = self.state.lock();
        if current.if_here().is_none() {
            *current = state;
        }
        current.get().cloned()
    }
}

#[pymethods]
impl Core {
    #[new]
    fn new(py: Python<'_>, arguments: &Bound<'_, PyAny>) -> Result<Self> {
        let options = arguments.extract::<Arguments<'_>>()?.options()?;
        if options.devices.is_open() && device::gpus_are_inherited() {
            warn_of_fork(py)?;
        }
        Ok(Self { state: Mutex::new(start(py, &options)?), options })
    }

    fn device_names(&self, py: Python<'_>) -> Result<Vec<String>> {
        let state = self.state(py)?;
        briefly(py, || Ok(state.engine.device_names()))
    }

    fn thread_count(&self, py: Python<'_>) -> Result<usize> {
        Ok(self.state(py)?.engine.thread_count())
    }

    fn watched_piece(&self, py: Python<'_>) -> Result<usize> {
        Ok(watched_piece(&self.state(py)?.engine))
    }

    fn failures(&self, py: Python<'_>) -> Result<Vec<(String, String)>> {
        let described = |(id, error): (DeviceId, Error)| (id.to_string(), error.to_string());
        Ok(self.state(py)?.engine.failures().into_iter().map(described).collect())
    }

    fn release_memory(&self, py: Python<'_>) -> Result<()> {
        let state = self.state(py)?;
        briefly(py, || {
            state.engine.release_memory();
            Ok(())
        })
    }
}
