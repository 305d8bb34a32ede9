//! Host memory that several threads write at once, each in elements of its own.
//!
//! A tile's elements are scattered between those of other tiles, so no slice can hold just them.
#![allow(unsafe_code, reason = "threads share one matrix")]

use std::marker::PhantomData;
use std::ptr::NonNull;

use hashmill_field::{CpuWord, StorageWord};

/// The words of a matrix, with their strides.
#[derive(Clone, Copy)]
pub(super) struct RawMatrix<'a, T> {
    start: *mut T,
    len: usize,
    is_writable: bool,
    pub strides: [usize; 2],
    memory: PhantomData<&'a [T]>,
}

// SAFETY: it stands for a borrowed slice, and its accessors leave races to their callers.
unsafe impl<T: Sync> Sync for RawMatrix<'_, T> {}

impl<'a, T: StorageWord> RawMatrix<'a, T> {
    pub fn read_only(words: &'a [T], strides: [usize; 2]) -> Self {
        Self {
            start: words.as_ptr().cast_mut(),
            len: words.len(),
            is_writable: false,
            strides,
            memory: PhantomData,
        }
    }

    pub fn new(words: &'a mut [T], strides: [usize; 2]) -> Self {
        Self { start: words.as_mut_ptr(), len: words.len(), is_writable: true, strides, memory: PhantomData }
    }

    /// How many words it has.
    pub fn len(self) -> usize {
        self.len
    }

    pub fn is_writable(self) -> bool {
        self.is_writable
    }

    /// # Safety
    ///
    /// The word at `offset` exists.
    #[inline(always)]
    unsafe fn at(self, offset: usize) -> NonNull<T> {
        // SAFETY: a word of a slice is not at null. Unless it is told so, LLVM checks that in every access.
        unsafe {
            let word = self.start.add(offset);
            std::hint::assert_unchecked(!word.is_null());
            NonNull::new_unchecked(word)
        }
    }

    /// The lanes from `offset` on.
    ///
    /// # Safety
    ///
    /// They lie inside it, and no other thread writes them meanwhile.
    #[inline(always)]
    pub unsafe fn load<W: CpuWord>(self, offset: usize) -> T::Lanes<W> {
        // SAFETY: the caller's promise.
        T::load_lanes::<W>(unsafe { NonNull::slice_from_raw_parts(self.at(offset), W::COUNT).as_ref() })
    }

    /// Replaces the lanes from `offset` on.
    ///
    /// # Safety
    ///
    /// It is writable, they lie inside it, and no other thread touches them meanwhile.
    #[inline(always)]
    pub unsafe fn store<W: CpuWord>(self, offset: usize, word: T::Lanes<W>) {
        // SAFETY: the caller's promise.
        T::store_lanes::<W>(word, unsafe {
            NonNull::slice_from_raw_parts(self.at(offset), W::COUNT).as_mut()
        });
    }

    /// Copies the words from `offset` on to `to`.
    ///
    /// # Safety
    ///
    /// No other thread writes those words meanwhile.
    #[inline(always)]
    pub unsafe fn read(self, offset: usize, to: &mut [T]) {
        assert!(offset <= self.len && to.len() <= self.len - offset);
        // SAFETY: the range was just checked, and `to` cannot overlap memory that this has borrowed.
        unsafe { self.start.add(offset).copy_to_nonoverlapping(to.as_mut_ptr(), to.len()) };
    }

    /// Copies `from` to the words from `offset` on.
    ///
    /// # Safety
    ///
    /// No other thread reads or writes those words meanwhile.
    #[inline(always)]
    pub unsafe fn write(self, offset: usize, from: &[T]) {
        assert!(self.is_writable && offset <= self.len && from.len() <= self.len - offset);
        // SAFETY: the range was just checked, and the memory was borrowed mutably.
        unsafe { self.start.add(offset).copy_from_nonoverlapping(from.as_ptr(), from.len()) };
    }

    /// Starts bringing the word at `offset` into the cache. It need not exist.
    #[inline(always)]
    pub fn prefetch(self, offset: usize) {
        hashmill_lanes::prefetch(self.start.wrapping_add(offset).cast_const().cast::<[u64; 8]>());
    }
}
