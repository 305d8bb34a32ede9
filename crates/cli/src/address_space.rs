//! Running under a limit on the address space, as `ulimit -v` and batch schedulers set.
#![allow(unsafe_code, reason = "system calls")]

/// Bytes to allow for each CPU thread: the stacks of its helpers, their buffers and a hash's scratch.
const BYTES_PER_THREAD: u64 = 48 << 20;

/// The most bytes that the process may map, if there is a limit.
pub fn limit() -> Option<u64> {
    #[cfg(unix)]
    let limits = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the pointer is to a live structure of the right type.
        unsafe { libc::getrlimit(resource, &mut limit) };
        #[allow(clippy::unnecessary_cast, reason = "the type is narrower on some systems")]
        (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as u64)
    });
    #[cfg(not(unix))]
    let limits = [None];
    limits.into_iter().flatten().min()
}

/// The most CPU threads that fit, if there is a limit.
pub fn most_threads() -> Option<usize> {
    limit().map(|limit| (limit / BYTES_PER_THREAD).clamp(1, 1 << 16) as usize)
}

/// glibc reserves 64 MiB of addresses for each thread's heap. This keeps those to an eighth of the limit.
pub fn fit_heaps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if let Some(limit) = limit() {
        // SAFETY: it takes no pointer, and no other thread has started yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, (limit >> 29).clamp(1, 1 << 16) as i32) };
    }
}
