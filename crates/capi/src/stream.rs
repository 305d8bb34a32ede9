//! The caller's streams, and the memory on their devices.

use std::collections::HashMap;
use std::ffi::{c_char, c_int, c_void};
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use hashmill::device::{Backend, Buffer, Device, DeviceId, Stream};
use hashmill::merkle::{AnyHasher, DeviceHasher, SharedHasher, TreeInstance};
use hashmill::poseidon2::{self, Instance};
use hashmill::{Engine, Field, Goldilocks};

use crate::engine::{engine_of, hashmill_engine};
use crate::pointers::{NewHandle, Output, free, one, text};
use crate::status::{Failure, Result, guard};

/// CUDA's `CU_STREAM_PER_THREAD`.
const STREAM_PER_THREAD: usize = 2;

/// One of the caller's own CUDA streams or OpenCL queues, for work on the caller's device memory. Keep it for
/// as long as that stream: it remembers which scratch memory the stream may use again without waiting.
///
/// Device memory is passed as a CUDA device pointer or a `cl_mem`. The driver is asked whether it is this
/// device's and whether its allocation has the room. Digests and elements must be aligned to 16 bytes. The
/// memory must stay until the work that was queued on it has ended.
///
/// The `hashmill_queue_` functions copy nothing, and return without waiting. So they cannot report on the
/// data, and take a word that is outside the field modulo p. The first use of a kernel does wait, while it is
/// compiled and checked.
pub struct hashmill_stream {
    pub(crate) engine: Engine,
    pub(crate) stream: Stream,
    /// Making one looks for tuned settings, which takes longer than a launch.
    hashers: Cache<TreeInstance, AnyDeviceHasher>,
    permutations: Cache<Instance, poseidon2::DeviceHasher>,
}

type Cache<K, V> = Mutex<HashMap<K, Arc<V>>>;

pub(crate) enum AnyDeviceHasher {
    Monty31(DeviceHasher<SharedHasher<Field>>),
    Goldilocks(DeviceHasher<SharedHasher<Goldilocks>>),
}

fn get_or_create<K: Eq + Hash, V>(
    cache: &Cache<K, V>,
    key: K,
    create: impl FnOnce() -> hashmill::Result<Arc<V>>,
) -> Result<Arc<V>> {
    let mut entries = cache.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(value) = entries.get(&key) {
        return Ok(value.clone());
    }
    Ok(entries.entry(key).or_insert(create()?).clone())
}

impl hashmill_stream {
    pub(crate) fn get_hasher(&self, instance: TreeInstance) -> Result<Arc<AnyDeviceHasher>> {
        let (engine, device) = (&self.engine, self.stream.device());
        get_or_create(&self.hashers, instance, || {
            Ok(Arc::new(match instance.hasher() {
                AnyHasher::Monty31(hasher) => AnyDeviceHasher::Monty31(engine.hasher_on(device, hasher)?),
                AnyHasher::Goldilocks(hasher) => {
                    AnyDeviceHasher::Goldilocks(engine.hasher_on(device, hasher)?)
                }
            }))
        })
    }

    pub(crate) fn get_permutation(&self, instance: Instance) -> Result<Arc<poseidon2::DeviceHasher>> {
        get_or_create(&self.permutations, instance, || {
            self.engine.poseidon2_on(self.stream.device(), instance)
        })
    }

    /// # Safety
    ///
    /// `memory` is as the header says of device memory, and on OpenCL is null or live.
    pub(crate) unsafe fn buffer<T: bytemuck::Pod>(
        &self,
        memory: *const c_void,
        len: usize,
        name: &str,
    ) -> Result<Buffer<T>> {
        // SAFETY: the caller answers for it.
        unsafe { self.stream.device().adopt_checked_buffer(memory as usize, len) }.map_err(|error| {
            let Failure { status, message } = error.into();
            Failure::new(status, format!("`{name}`: {message}"))
        })
    }
}

/// After this wait, the pool knows that the stream's scratch memory is free for any other.
impl Drop for hashmill_stream {
    fn drop(&mut self) {
        let _ = self.stream.synchronize();
    }
}

unsafe fn find<'a>(engine: *mut hashmill_engine, device: *const c_char) -> Result<(&'a Engine, Device)> {
    // SAFETY: the caller answers for both.
    let (engine, name) = unsafe { (engine_of(engine)?, text(device, "device")?) };
    let found =
        engine.devices().into_iter().find(|device| Some(device.properties().id) == DeviceId::parse(name));
    let missing =
        || format!("{name:?} is no GPU of this engine, which has {}", engine.device_names().join(","));
    Ok((engine, found.ok_or_else(|| Failure::argument(missing()))?))
}

/// Gives the `cl_context` or `CUcontext` of one of the engine's devices, such as "opencl:0". It lasts as long
/// as the engine. Queues and memory of OpenCL must be made in it. CUDA's is the primary context, which the
/// runtime API uses by itself.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_engine_context(
    engine: *mut hashmill_engine,
    device: *const c_char,
    context: *mut *mut c_void,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (context, (_, device)) = unsafe { (Output::one(context, "context")?, find(engine, device)?) };
        context.set(device.raw_context() as *mut c_void);
        Ok(())
    })
}

/// Wraps `native`: a `cudaStream_t`, which may be NULL for the default stream, or an in-order
/// `cl_command_queue`. It stays the caller's, and must outlive `*stream`. `cudaStreamPerThread` is refused,
/// since it is not one stream. The caller frees `*stream`, which is NULL after a failure.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_stream_new(
    engine: *mut hashmill_engine,
    device: *const c_char,
    native: *mut c_void,
    stream: *mut *mut hashmill_stream,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (handle, (engine, device)) = unsafe { (NewHandle::at(stream, "stream")?, find(engine, device)?) };
        match (device.properties().id.backend, native as usize) {
            (Backend::OpenCl, 0) => {
                return Err(Failure::argument("`native` is NULL; OpenCL has no default queue"));
            }
            (Backend::Cuda, STREAM_PER_THREAD) => {
                return Err(Failure::argument("cudaStreamPerThread is not one stream; create one"));
            }
            _ => {}
        }
        // SAFETY: this function's description asks that of the caller.
        let stream = unsafe { device.adopt_stream(native as usize) };
        handle.set(hashmill_stream {
            engine: engine.clone(),
            stream,
            hashers: Cache::default(),
            permutations: Cache::default(),
        });
        Ok(())
    })
}

/// Waits for all work on the stream. The driver's own wait does as well.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_stream_wait(stream: *mut hashmill_stream) -> c_int {
    // SAFETY: the header's rules.
    guard(|| Ok(unsafe { one(stream, "stream") }?.stream.synchronize()?))
}

/// Waits for the stream, and lets go of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_stream_free(stream: *mut hashmill_stream) {
    // SAFETY: the header's rules.
    unsafe { free(stream) }
}
