//! Fallible allocation of host memory, within what the process has available.

#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
pub use self::linux::available;
use crate::{Error, Result, Threads};

pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// `len` zeros, or an error where `vec!` would abort or the system would kill the process.
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    // Below this size, querying the available memory costs too much in proportion.
    const MIN_CHECKED_BYTES: u64 = 64 << 20;
    let needed = len.saturating_mul(size_of::<T>()) as u64;
    let fits = needed < MIN_CHECKED_BYTES || needed <= available();
    let zeros =
        fits.then(|| bytemuck::try_zeroed_vec(len).ok()).flatten().ok_or(Error::HostMemory { needed })?;
    #[cfg(target_os = "linux")]
    advise_huge_pages(&zeros);
    Ok(zeros)
}

/// Writes to each page of `words`, which are about to be overwritten by `threads` that share pages.
///
/// Threads that are the first to touch one huge page together would each have the system clear one, and all but
/// one of those are thrown away. Here each page has one thread.
pub fn map_pages(threads: &Threads, words: &mut [u32]) {
    const PAGE: usize = 4096 / size_of::<u32>();
    const CHUNK: usize = 2 * HUGE_PAGE / size_of::<u32>();
    if threads.count() > 1 && words.len() > CHUNK {
        threads
            .each_chunk(words, CHUNK, |_, chunk| chunk.iter_mut().step_by(PAGE).for_each(|word| *word = 0));
    }
}

/// A new page faults when it is first written. With small pages, the faults of a large result take longer than
/// computing it.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "a hint to the kernel")]
fn advise_huge_pages<T>(memory: &[T]) {
    let (start, bytes) = (memory.as_ptr().cast::<u8>(), size_of_val(memory));
    let skipped = start.align_offset(HUGE_PAGE);
    if let whole_pages @ 1.. = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE {
        // SAFETY: the range lies inside `memory`, and this advice changes none of its contents.
        unsafe { libc::madvise(start.wrapping_add(skipped) as _, whole_pages, libc::MADV_HUGEPAGE) };
    }
}

/// Bytes that the system has available, or `u64::MAX` if it does not report that.
#[cfg(not(target_os = "linux"))]
pub fn available() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
    system.refresh_memory();
    Some(system.available_memory()).filter(|&bytes| bytes > 0).unwrap_or(u64::MAX)
}
