//! Turning the caller's pointers into references, after every check that can be made.
//!
//! # Safety
//!
//! A pointer that is not null points to as many values as is said, which stay for the chosen lifetime.
//! Nothing else changes them meanwhile, nor reads those that are to be written. `name` is the parameter's in
//! C.

use std::ffi::{CStr, c_char};
use std::str::FromStr;

use crate::status::{Failure, Result};

/// No array has this many bytes, so such a length is a negative number or garbage.
const IMPOSSIBLE_BYTES: usize = 1 << 46;

/// Fails unless `pointer` can be that of `len` values.
fn check<T>(pointer: *const T, len: usize, name: &str) -> Result<()> {
    let fault = match () {
        () if len.saturating_mul(size_of::<T>()) >= IMPOSSIBLE_BYTES => "has an impossible length".into(),
        () if pointer.is_null() => "is NULL".into(),
        () if !pointer.is_aligned() => format!("is not aligned to {} bytes", align_of::<T>()),
        () => return Ok(()),
    };
    Err(Failure::argument(format!("`{name}` {fault}")))
}

pub(crate) unsafe fn array<'a, T>(pointer: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    // SAFETY: it has passed the check, and the caller answers for the rest.
    check(pointer, len, name).map(|()| unsafe { std::slice::from_raw_parts(pointer, len) })
}

pub(crate) unsafe fn array_mut<'a, T>(pointer: *mut T, len: usize, name: &str) -> Result<&'a mut [T]> {
    if len == 0 {
        return Ok(&mut []);
    }
    // SAFETY: as in `array`.
    check(pointer, len, name).map(|()| unsafe { std::slice::from_raw_parts_mut(pointer, len) })
}

pub(crate) unsafe fn one<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: the caller answers for it.
    unsafe { array(pointer, 1, name) }.map(|values| &values[0])
}

pub(crate) unsafe fn optional<'a, T>(pointer: *const T, name: &str) -> Result<Option<&'a T>> {
    // SAFETY: the caller answers for it.
    (!pointer.is_null()).then(|| unsafe { one(pointer, name) }).transpose()
}

/// Where a result goes. It is checked before the work and written after it, so it may overlap an input.
pub(crate) struct Output<T> {
    start: *mut T,
    len: usize,
}

impl<T> Output<T> {
    pub unsafe fn array(start: *mut T, len: usize, name: &str) -> Result<Self> {
        if len > 0 {
            check(start, len, name)?;
        }
        Ok(Self { start, len })
    }

    pub unsafe fn one(place: *mut T, name: &str) -> Result<Self> {
        // SAFETY: the caller answers for it.
        unsafe { Self::array(place, 1, name) }
    }

    /// Writes the first of `values`, as many as there is room for.
    pub fn fill(&self, values: impl IntoIterator<Item = T>) {
        for (index, value) in (0..self.len).zip(values) {
            // SAFETY: the place is inside the checked array.
            unsafe { self.start.add(index).write(value) };
        }
    }

    pub fn set(&self, value: T) {
        self.fill([value]);
    }

    /// Writes each of `runs` to its own `stride` places, with zeros after it.
    pub fn fill_slots(&self, stride: usize, runs: impl Iterator<Item = impl Iterator<Item = T>>)
    where
        T: Default,
    {
        self.fill(runs.flat_map(|run| run.chain(std::iter::repeat_with(T::default)).take(stride)));
    }
}

/// The place for a new handle, which is NULL until that is made.
pub(crate) struct NewHandle<T>(Output<*mut T>);

impl<T: Send + Sync> NewHandle<T> {
    pub unsafe fn at(place: *mut *mut T, name: &str) -> Result<Self> {
        // SAFETY: the caller answers for it.
        let place = unsafe { Output::one(place, name) }?;
        place.set(std::ptr::null_mut());
        Ok(Self(place))
    }

    pub fn set(self, value: T) {
        self.0.set(handle(value));
    }
}

/// The bounds are the header's promise that any thread may use a handle.
pub(crate) fn handle<T: Send + Sync>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

/// `pointer` is null, or is from [`handle`] and never used again.
pub(crate) unsafe fn free<T>(pointer: *mut T) {
    crate::status::guard(|| {
        // SAFETY: the caller answers for it.
        drop((!pointer.is_null()).then(|| unsafe { Box::from_raw(pointer) }));
        Ok(())
    });
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    check(pointer, 1, name)?;
    // SAFETY: it is not null, and the caller answers for its NUL.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map_err(|_| Failure::argument(format!("`{name}` is not UTF-8")))
}

/// The algorithm, instance or devices that a string names.
pub(crate) unsafe fn named<T: FromStr<Err: Into<hashmill::Error>>>(
    pointer: *const c_char,
    name: &str,
) -> Result<T> {
    // SAFETY: the caller answers for it.
    Ok(unsafe { text(pointer, name) }?.parse::<T>().map_err(Into::<hashmill::Error>::into)?)
}

/// The bytes of `text` and a NUL, if they fit in `capacity`.
pub(crate) fn terminated(text: &str, capacity: usize) -> Result<impl Iterator<Item = c_char>> {
    let needed = text.len() + 1;
    if needed > capacity {
        return Err(Failure::argument(format!("the text needs a `capacity` of {needed}, not {capacity}")));
    }
    Ok(text.bytes().chain([0]).map(|byte| byte as c_char))
}

/// Whether `len` values at `start` have a byte in common with `other`.
pub(crate) fn overlaps<A, B>(start: *const A, len: usize, other: &[B]) -> bool {
    let (start, other) = (start as usize, other.as_ptr_range());
    let end = start.saturating_add(len.saturating_mul(size_of::<A>()));
    start.max(other.start as usize) < end.min(other.end as usize)
}
