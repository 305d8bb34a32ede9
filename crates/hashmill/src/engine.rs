//! The engine itself. Each family's module adds its jobs.

use std::fmt;
use std::sync::LazyLock;

use hashmill_device::{Device, DeviceId};
use hashmill_error::{Error, Result};
#[cfg(feature = "items")]
use hashmill_items::algorithm::argon2::Limits;
use hashmill_runtime::{Cancel, Runtime, SettingError, Worker};

/// The configuration of an [`Engine`]. Start from `Options::default()`. Its `limits` bound the size of an Argon2 item.
pub type Options = hashmill_runtime::Options<Limits>;

/// Only item hashes have limits.
#[cfg(not(feature = "items"))]
type Limits = ();

/// Runs jobs on the CPU and on GPUs.
///
/// An engine keeps compiled kernels and memory between jobs, so make one and share it, or clone it:
/// clones share everything. Any thread may call it at any time, rayon's workers and a search's callback
/// included, and jobs take turns in the order in which they came. A device that fails is named in a
/// `tracing` warning and not used again.
#[derive(Clone)]
pub struct Engine {
    pub(crate) runtime: Runtime,
    pub(crate) limits: Limits,
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}

impl Engine {
    /// An engine that puts each job where it finishes soonest. No driver is started until the time
    /// that a GPU would have saved exceeds the time to start it.
    pub fn auto() -> Result<Self> {
        Self::new(Options::default())
    }

    /// An engine on the named devices, such as `"cuda:0"`; see [`Selection`](crate::Selection). A device that is
    /// missing is an error.
    pub fn on(devices: &str) -> Result<Self> {
        let mut options = Options::default();
        options.devices = devices.parse()?;
        Self::new(options)
    }

    /// The default engine of this process, which the first call creates. The environment variable `HASHMILL_DEVICE`
    /// selects its devices as the argument of [`on`](Self::on) does, and is `auto` if it is unset or empty.
    pub fn global() -> Result<&'static Self> {
        static GLOBAL: LazyLock<Result<Engine>> = LazyLock::new(|| {
            let value = std::env::var_os("HASHMILL_DEVICE").unwrap_or_default();
            match value.to_string_lossy().trim() {
                "" => Engine::auto(),
                value => Engine::on(value).map_err(|error| {
                    let error =
                        SettingError::DeviceVariable { value: value.into(), cause: error.to_string() };
                    hashmill_runtime::Error::from(error).into()
                }),
            }
        });
        GLOBAL.as_ref().map_err(Clone::clone)
    }

    /// An engine with these options.
    pub fn new(options: Options) -> Result<Self> {
        let (options, limits) = options.split_limits();
        Ok(Self { runtime: Runtime::new(options)?, limits })
    }

    /// An engine on a `device` that is already open, such as one with altered properties.
    #[cfg(feature = "testing")]
    pub fn from_device(device: Device) -> Self {
        Self { runtime: Runtime::from_device(device), limits: Limits::default() }
    }

    /// An engine on the CPU alone, which cannot fail to start.
    pub fn cpu_only() -> Self {
        Self { runtime: Runtime::cpu_only(), limits: Limits::default() }
    }

    /// For hashmill's own crates.
    #[doc(hidden)]
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    fn with_runtime(&self, runtime: Runtime) -> Self {
        Self { runtime, limits: self.limits }
    }

    /// The same engine, whose jobs end in [`Error::Cancelled`] soon after `flag` is raised. Jobs that
    /// were started through the original go on.
    ///
    /// ```
    /// use hashmill::{Cancel, Engine, Error, Item};
    ///
    /// let (engine, flag) = (Engine::auto()?, Cancel::new());
    /// let cancellable = engine.with_cancel(&flag);
    /// flag.cancel(); // from any thread, at any time
    /// assert_eq!(cancellable.hash(&[Item::new("cn/0".parse()?, b"")]), [Err(Error::Cancelled)]);
    /// # Ok::<(), hashmill::Error>(())
    /// ```
    #[must_use]
    pub fn with_cancel(&self, flag: &Cancel) -> Self {
        self.with_runtime(self.runtime.with_cancel(flag))
    }

    /// The same engine, in which the CPU takes over even from a device that was named, as it does
    /// under `auto`.
    #[must_use]
    pub fn with_cpu_in_reserve(&self) -> Self {
        self.with_runtime(self.runtime.with_cpu_in_reserve())
    }

    /// The same engine, in which the named devices get every job. In a list such as `cuda:0,cpu` the CPU is then only
    /// their fallback. `None` if no device is named, or if the CPU is [in reserve](Self::with_cpu_in_reserve) already.
    pub fn prefer_named_devices(&self) -> Option<Self> {
        self.runtime.prefer_named_devices().map(|runtime| self.with_runtime(runtime))
    }

    /// The same threads, memory and limits, without the other devices.
    #[must_use]
    pub fn on_cpu(&self) -> Self {
        self.with_runtime(self.runtime.on_cpu())
    }

    /// The GPUs and OpenCL devices that this engine can use, for making buffers and streams. Under
    /// `auto` and `all` this starts the driver.
    pub fn devices(&self) -> Vec<Device> {
        self.runtime.workers().iter().filter_map(|worker| Some(worker.gpu()?.device().clone())).collect()
    }

    /// The names of the devices that a large job would run on, such as `cuda:0` and `cpu:avx2`.
    /// Under `auto` and `all` this starts the driver.
    pub fn device_names(&self) -> Vec<String> {
        self.runtime.workers().iter().map(Worker::name).collect()
    }

    /// How many healthy GPUs are running. Unlike [`devices`](Self::devices), this starts no driver.
    pub fn started_cards(&self) -> usize {
        self.runtime.running_gpus().count()
    }

    /// The first named device, if every job must run on a named device or fail. That is so unless the engine is
    /// `auto` or `all`, names the CPU too, or has it [in reserve](Self::with_cpu_in_reserve).
    pub fn get_required_device(&self) -> Option<DeviceId> {
        self.runtime.get_required_device()
    }

    /// The devices that have failed, and why.
    pub fn failures(&self) -> Vec<(DeviceId, Error)> {
        self.runtime.failures().into_iter().map(|(device, error)| (device, error.into())).collect()
    }

    /// How many CPU threads it uses.
    pub fn thread_count(&self) -> usize {
        self.runtime.threads().count()
    }

    /// Frees the memory that earlier jobs have left on the host and the devices.
    pub fn release_memory(&self) {
        self.runtime.release_memory();
    }
}
