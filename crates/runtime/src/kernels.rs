//! Compiling kernels once for each device, self-testing them, and caching them.

use std::any::{Any, TypeId};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use hashmill_device::sync::Mutex;
use hashmill_device::{Device, Stream};

use crate::error::is_runtime_error;
use crate::{Error, JobError, Result, ensure_correct_result};

/// Everything that one kernel, or a set that works together, depends on.
pub trait KernelSpec: Clone + PartialEq + Send + Sync + 'static {
    /// What it compiles to.
    type Kernels: Send + Sync + 'static;

    /// The error of compilation and of the self-test.
    type Error: JobError;

    /// The maximum number of specs of this type that stay loaded on a device. The least recently used is evicted.
    const MAX_CACHED: usize = 256;

    /// What the kernels compute, for the error message of a failed self-test.
    fn name(&self) -> String;

    /// Traces and compiles. It may take other kernels from the `store`.
    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels, Self::Error>;

    /// Runs the kernels on fixed data, and compares the results with those of scalar code. It must not
    /// wait for a permit, for scratch memory or for the thread pool, since other jobs wait for it.
    fn run_self_test(&self, kernels: &Self::Kernels, stream: &Stream) -> Result<bool, Self::Error>;

    /// Compiles and self-tests the kernels, for a caller that keeps them itself.
    fn load(&self, store: &KernelStore) -> Result<Self::Kernels, Self::Error> {
        store.loads.fetch_add(1, Ordering::Relaxed);
        let (start, kernels) = (Instant::now(), self.compile(store)?);
        let compiling = start.elapsed();
        let is_correct = self.run_self_test(&kernels, &store.device.stream().map_err(Error::from)?)?;
        tracing::debug!(
            "loaded {} in {compiling:.1?}, and checked it in {:.1?}",
            self.name(),
            start.elapsed() - compiling
        );
        ensure_correct_result(store.device.properties().id, self.name(), is_correct)?;
        Ok(kernels)
    }
}

/// Locked while its kernels are loading, so that other specs are not blocked.
type Slot<R> = Arc<Mutex<Option<Result<Arc<<R as KernelSpec>::Kernels>, <R as KernelSpec>::Error>>>>;

/// The specs of one type, the most recently used first.
type Recent<R> = VecDeque<(R, Slot<R>)>;

/// The kernels of one device. None is returned before it has passed its self-test there.
pub struct KernelStore {
    device: Device,
    by_type: Mutex<HashMap<TypeId, Box<dyn Any + Send>>>,
    loads: AtomicU64,
}

impl KernelStore {
    /// An empty store for `device`.
    pub fn new(device: Device) -> Self {
        Self { device, by_type: Mutex::default(), loads: 0.into() }
    }

    /// The device that its kernels run on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The kernels for `spec`, compiled and self-tested on first use.
    pub fn get<R: KernelSpec>(&self, spec: &R) -> Result<Arc<R::Kernels>, R::Error> {
        let (slot, _evicted) = self.slot(spec);
        let mut slot = slot.lock();
        if let Some(known) = &*slot {
            return known.clone();
        }
        let outcome = spec.load(self).map(Arc::new);
        // A retry would repeat a compile error or a wrong result, but may succeed after an allocation failure.
        if outcome.as_ref().err().is_none_or(|error| is_runtime_error(error, Error::is_permanent)) {
            *slot = Some(outcome.clone());
        }
        outcome
    }

    /// How often it has compiled kernels or taken them from the cache.
    pub(crate) fn loads(&self) -> u64 {
        self.loads.load(Ordering::Relaxed)
    }

    /// The slot for `spec`, and the entry evicted for it. Dropping that may wait for the
    /// device, so it must come after the lock.
    fn slot<R: KernelSpec>(&self, spec: &R) -> (Slot<R>, Option<(R, Slot<R>)>) {
        let mut by_type = self.by_type.lock();
        let recent = by_type.entry(TypeId::of::<R>()).or_insert_with(|| Box::new(Recent::<R>::new()));
        let recent: &mut Recent<R> = recent.downcast_mut().expect("each list is keyed by its type");
        let known = recent.iter().position(|entry| entry.0 == *spec).and_then(|index| recent.remove(index));
        // The caller's own spec is kept, so that its next request can match large parts by their addresses.
        recent.push_front((spec.clone(), known.map(|entry| entry.1).unwrap_or_default()));
        (recent[0].1.clone(), recent.remove(R::MAX_CACHED))
    }
}
