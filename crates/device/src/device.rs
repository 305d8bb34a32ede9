//! Finding and opening devices.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::driver::{Driver, Held};
use crate::error::require;
use crate::fault::Faults;
use crate::pool::Pool;
use crate::sync::Mutex;
use crate::{ArgumentError, Backend, Cache, DeviceId, DeviceProperties, Error, Result};

/// The devices that `backend` sees, or why it sees none. The list is never empty.
pub fn discover(backend: Backend) -> Result<Vec<DeviceProperties>> {
    crate::fork::unless_inherited(backend, || match backend {
        #[cfg(feature = "cuda")]
        Backend::Cuda => crate::cuda::discover(),
        #[cfg(feature = "opencl")]
        Backend::OpenCl => crate::opencl::discover(),
        #[allow(unreachable_patterns, reason = "reached when a feature is off")]
        _ => Err(not_built(backend)),
    })
}

fn connect(properties: &DeviceProperties) -> Result<Arc<dyn Driver>> {
    match properties.id.backend {
        #[cfg(feature = "cuda")]
        Backend::Cuda => Ok(Arc::new(crate::cuda::Cuda::open(properties)?)),
        #[cfg(feature = "opencl")]
        Backend::OpenCl => Ok(Arc::new(crate::opencl::OpenCl::open(properties)?)),
        #[allow(unreachable_patterns, reason = "reached when a feature is off")]
        backend => Err(not_built(backend)),
    }
}

fn not_built(backend: Backend) -> Error {
    let reason = format!("this build leaves out the `{}` feature", backend.prefix());
    Error::Unavailable { backend, reason, remedy: "build with the default features" }
}

/// How to open a device.
#[derive(Clone, Debug, Default)]
pub struct DeviceOptions {
    /// Where compiled kernels are kept.
    pub cache: Cache,
    /// The most bytes to have allocated on the device at once.
    pub max_memory: Option<u64>,
}

/// The owner of an adopted buffer that has been dropped. It is kept until the work on the buffer ends.
pub(crate) struct Parked {
    pub events: Vec<Arc<Held>>,
    pub _owner: Box<dyn Any + Send + Sync>,
}

impl Parked {
    fn is_in_use(&self) -> bool {
        // SAFETY: the events are live.
        self.events.iter().any(|event| unsafe { event.driver.has_happened(event.handle) } == Ok(false))
    }
}

impl Drop for Parked {
    fn drop(&mut self) {
        for event in &self.events {
            // SAFETY: the event is live. A failed wait means that the device is gone.
            let _ = unsafe { event.driver.synchronize_event(event.handle) };
        }
    }
}

pub(crate) struct Inner {
    pub driver: Arc<dyn Driver>,
    pub properties: DeviceProperties,
    pub cache: Cache,
    pub memory: Pool,
    pub pinned: Pool,
    pub parked: Mutex<Vec<Parked>>,
    pub faults: Faults,
}

/// An open device. Clones refer to the same one, and it stays open while anything made on it lives.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Inner>);

impl Device {
    /// Opens a device. On CUDA this joins its primary context, the one that the runtime API uses.
    pub fn open(id: DeviceId, options: DeviceOptions) -> Result<Self> {
        let found = discover(id.backend)?;
        let properties = found.get(id.index).ok_or(Error::NoSuchDevice { device: id, count: found.len() })?;
        Self::open_described(properties.clone(), options)
    }

    pub(crate) fn open_described(mut properties: DeviceProperties, options: DeviceOptions) -> Result<Self> {
        if let Some(obstacle) = properties.obstacle {
            return Err(Error::Unsuitable { device: properties.id, obstacle });
        }
        properties.memory = properties.memory.min(options.max_memory.unwrap_or(u64::MAX));
        Ok(Self(Arc::new(Inner {
            driver: connect(&properties)?,
            memory: Pool::new(properties.memory),
            pinned: Pool::new(u64::MAX),
            parked: Mutex::default(),
            cache: options.cache,
            properties,
            faults: Faults::default(),
        })))
    }

    /// What the driver reports of this device.
    pub fn properties(&self) -> &DeviceProperties {
        &self.0.properties
    }

    /// Bytes that can still be allocated, those in the pool included. OpenCL cannot see other
    /// programs' memory, so there this is an upper bound.
    pub fn free_memory(&self) -> Result<u64> {
        Ok(self.0.memory.room(self.driver().free_memory()?))
    }

    /// The most bytes that were allocated at once, since the device was opened or this was last called.
    pub fn take_peak_memory(&self) -> u64 {
        self.0.memory.take_peak()
    }

    /// Waits for all work in a CUDA context, other libraries' included. OpenCL has no such wait, so there
    /// this does nothing.
    pub fn synchronize_context(&self) -> Result<()> {
        self.driver().synchronize_context()
    }

    /// Gives the memory of dropped buffers back to the driver. The driver may first wait for all work
    /// in the context.
    pub fn trim(&self) {
        self.drop_unused_owners();
        self.0.memory.trim();
        self.0.pinned.trim();
    }

    pub(crate) fn drop_unused_owners(&self) {
        // They are dropped after the lock, since an owner's own code may call this device.
        let _unused: Vec<Parked> = self.0.parked.lock().extract_if(.., |owner| !owner.is_in_use()).collect();
    }

    /// The `CUcontext` or `cl_context`, in which a caller can make buffers and streams to share.
    pub fn raw_context(&self) -> usize {
        self.driver().context()
    }

    pub(crate) fn driver(&self) -> &dyn Driver {
        &*self.0.driver
    }

    /// Fails unless things made on `other` can be used here.
    pub(crate) fn require_same(&self, other: &Device, what: &'static str) -> Result<()> {
        let (there, here) = (other.properties().id, self.properties().id);
        require(self.raw_context() == other.raw_context(), ArgumentError::OtherContext { what, there, here })
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.properties().id)
    }
}
