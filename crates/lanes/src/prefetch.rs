//! Asking for memory ahead of its use, and writing it past the cache.
#![allow(unsafe_code, reason = "the instructions that steer the cache")]

/// Starts bringing `value` into the cache, without waiting for it. Any address is harmless.
#[inline(always)]
pub fn prefetch<T>(value: *const T) {
    for offset in (0..size_of::<T>()).step_by(64) {
        let _line = value.cast::<i8>().wrapping_add(offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has SSE, and a prefetch has no effect that a program can see.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_line);
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a prefetch has no effect that a program can see.
        unsafe {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _line, options(nostack, readonly, preserves_flags));
        }
    }
}

/// Copies the first slice of each of `runs` to the second, for data that this core will not read again. On x86
/// whole cache lines are written straight to memory, which saves reading each of them first.
///
/// # Panics
///
/// If the lengths of a pair differ.
pub fn copy_past_cache<'a>(runs: impl Iterator<Item = (&'a [u32], &'a mut [u32])>) {
    #[cfg(not(target_arch = "x86_64"))]
    runs.for_each(|(from, to)| to.copy_from_slice(from));
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
        /// Orders the streamed stores before any later access, even after a panic.
        struct Fence;
        impl Drop for Fence {
            fn drop(&mut self) {
                // SAFETY: every x86-64 has SSE.
                unsafe { _mm_sfence() }
            }
        }
        let _fence = Fence;
        for (from, to) in runs {
            assert_eq!(from.len(), to.len());
            // SAFETY: any bits are valid in both types.
            let (head, vectors, tail) = unsafe { to.align_to_mut::<__m128i>() };
            let (first, rest) = from.split_at(head.len());
            let (middle, last) = rest.split_at(rest.len() - tail.len());
            head.copy_from_slice(first);
            tail.copy_from_slice(last);
            for (vector, words) in vectors.iter_mut().zip(middle.as_chunks::<4>().0) {
                // SAFETY: every x86-64 has SSE2. Both are 16 bytes long, and `vector` is aligned. It stays
                // borrowed until the fence.
                unsafe { _mm_stream_si128(vector, _mm_loadu_si128(words.as_ptr().cast())) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_copy_past_the_cache_takes_any_alignment_and_length() {
        let from: Vec<u32> = (1..=40).collect();
        for (start, len) in (0..5).flat_map(|start| (0..20).map(move |len| (start, len))) {
            let (mut found, mut expected) = ([0; 30], [0; 30]);
            super::copy_past_cache([(&from[3..][..len], &mut found[start..][..len])].into_iter());
            expected[start..][..len].copy_from_slice(&from[3..][..len]);
            assert_eq!(found, expected);
        }
    }
}
