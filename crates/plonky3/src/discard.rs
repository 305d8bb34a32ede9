//! Freeing large values on another thread, since unmapping a trace can take as long as its proof.

use p3_matrix::dense::RowMajorMatrix;

/// This many elements of a matrix, or symbolic constraints, take longer to free than a thread takes to start.
const MIN_ELEMENTS: usize = 1 << 22;
const MIN_CONSTRAINTS: usize = 1 << 9;

pub(crate) fn drop_matrix<F: Copy + Send + 'static>(matrix: RowMajorMatrix<F>) {
    drop_in_background(matrix.values, MIN_ELEMENTS, release_pages);
}

pub(crate) fn drop_constraints<T: Send + 'static>(constraints: Vec<T>) {
    drop_in_background(constraints, MIN_CONSTRAINTS, drop);
}

fn drop_in_background<T: Send + 'static>(values: Vec<T>, min_len: usize, free: fn(Vec<T>)) {
    // If the system refuses a thread, the closure and its values are dropped here.
    drop((values.len() >= min_len).then(|| std::thread::Builder::new().spawn(move || free(values))));
}

/// Drops `values` after returning their pages in small ranges. One `munmap` would hold the address space's lock for
/// tens of milliseconds, during which no concurrent proof could spawn a thread or grow its heap.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "a request to the kernel")]
fn release_pages<T: Copy>(mut values: Vec<T>) {
    /// A multiple of every page size.
    const RANGE_BYTES: usize = 2 << 20;
    let (start, bytes) = (values.as_mut_ptr().cast::<u8>(), size_of_val(&values[..]));
    values.clear();
    let first = start.align_offset(RANGE_BYTES);
    for offset in (first..bytes.saturating_sub(RANGE_BYTES)).step_by(RANGE_BYTES) {
        // SAFETY: these whole pages lie in the spare capacity of `values`, whose contents are never read again.
        unsafe { libc::madvise(start.wrapping_add(offset).cast(), RANGE_BYTES, libc::MADV_DONTNEED) };
    }
}

#[cfg(not(target_os = "linux"))]
fn release_pages<T: Copy>(_: Vec<T>) {}
