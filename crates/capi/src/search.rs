//! Searching for nonces.

use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;

use hashmill::{Cancel, Engine, Hit, Job, Progress};

use crate::engine::{engine_of, hashmill_cancel, hashmill_engine};
use crate::hashes::hashmill_bytes;
use crate::pointers::{NewHandle, free, named, one, optional};
use crate::shares::hashmill_target;
use crate::status::{Failure, Result, guard};

/// What to search for.
#[repr(C)]
pub struct hashmill_job {
    /// A proof of work.
    pub algo: *const c_char,
    /// Each nonce goes into a copy of this, little-endian: at byte 39, or 76 for Bastion.
    pub blob: hashmill_bytes,
    /// The block's height, which "cn/r" needs and the rest ignore.
    pub height: u64,
    pub target: hashmill_target,
    /// The first nonce, and how many to try. They end at 2^32 at the latest.
    pub first_nonce: u64,
    pub nonce_count: u64,
}

/// A nonce whose hash meets the target. The CPU has computed that hash again.
#[repr(C)]
pub struct hashmill_hit {
    pub nonce: u32,
    pub hash: [u8; 32],
}

/// The outcome of a search, or of one range of it. The library owns `hits`.
#[repr(C)]
pub struct hashmill_found {
    /// Every hit among the nonces tried, ascending.
    pub hits: *const hashmill_hit,
    pub hit_count: usize,
    /// How many nonces were tried.
    pub hashes: u64,
}

/// Told of each range of nonces that has been finished: `found->hashes` of them from `first_nonce` on.
/// `found` lasts until this returns. It is called from the working threads, several at once and in no
/// particular order. It may use the engine and raise the flag, but must not throw or `longjmp`.
pub type hashmill_progress =
    Option<unsafe extern "C" fn(context: *mut c_void, first_nonce: u64, found: *const hashmill_found)>;

// SAFETY: it owns its hits, which never change.
unsafe impl Send for hashmill_found {}
// SAFETY: as above.
unsafe impl Sync for hashmill_found {}

impl hashmill_found {
    fn new(hits: &[Hit], hashes: u64) -> Self {
        let hits: Box<[_]> = hits.iter().map(|&Hit { nonce, hash }| hashmill_hit { nonce, hash }).collect();
        Self { hit_count: hits.len(), hits: Box::into_raw(hits).cast(), hashes }
    }
}

impl Drop for hashmill_found {
    fn drop(&mut self) {
        // SAFETY: these are the parts of the box that `new` made, since the caller sees them as constant.
        drop(unsafe {
            Box::from_raw(std::ptr::slice_from_raw_parts_mut(self.hits.cast_mut(), self.hit_count))
        });
    }
}

/// The arguments that both searches have.
unsafe fn read<'a>(
    engine: *mut hashmill_engine,
    job: *const hashmill_job,
    cancel: *mut hashmill_cancel,
) -> Result<(&'a Engine, Job, Range<u64>, Cancel)> {
    // SAFETY: the caller answers for all of them.
    let (engine, job, cancel) =
        unsafe { (engine_of(engine)?, one(job, "job")?, optional(cancel, "cancel")?) };
    // SAFETY: and for the pointers in the job.
    let (algorithm, blob) = unsafe { (named(job.algo, "algo")?, job.blob.get("blob")?) };
    let nonces = job.first_nonce..job.first_nonce.saturating_add(job.nonce_count);
    let job =
        Job { algorithm, blob: blob.into(), height: Some(job.height), target: job.target.get(algorithm)? };
    Ok((engine, job, nonces, cancel.map(|cancel| cancel.0.clone()).unwrap_or_default()))
}

/// Tries the job's nonces until done, or until `cancel`, which may be NULL, is raised. That is no error:
/// `hashes` says how many were tried. The caller frees `*found`, which is NULL after a failure.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_search(
    engine: *mut hashmill_engine,
    job: *const hashmill_job,
    cancel: *mut hashmill_cancel,
    found: *mut *const hashmill_found,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (place, (engine, job, nonces, cancel)) =
            unsafe { (NewHandle::at(found.cast(), "found")?, read(engine, job, cancel)?) };
        let found = engine.search(&job, nonces, &cancel)?;
        place.set(hashmill_found::new(&found.hits, found.hashes));
        Ok(())
    })
}

/// Frees what `hashmill_search` gave.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_found_free(found: *const hashmill_found) {
    // SAFETY: the header's rules.
    unsafe { free(found.cast_mut()) }
}

/// Like `hashmill_search`, but passes hits to `progress` as they come, along with `context`. No call of it
/// outlasts this one.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_search_with(
    engine: *mut hashmill_engine,
    job: *const hashmill_job,
    cancel: *mut hashmill_cancel,
    progress: hashmill_progress,
    context: *mut c_void,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (engine, job, nonces, cancel) = unsafe { read(engine, job, cancel) }?;
        let (progress, context) =
            (progress.ok_or(Failure::argument("`progress` is NULL"))?, context as usize);
        let report = |Progress { nonces, hits, .. }| {
            let found = hashmill_found::new(&hits, nonces.end - nonces.start);
            // SAFETY: the header tells the caller that any thread may make this call.
            unsafe { progress(context as *mut c_void, nonces.start, &found) }
        };
        Ok(engine.search_with(&job, nonces, &cancel, report)?)
    })
}
