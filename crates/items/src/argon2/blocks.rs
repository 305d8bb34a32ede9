//! Argon2's memory on the CPU, which the threads of one hash can share.
//!
//! Each lane writes a segment of its own while it reads all over the other lanes, so no slices can hold
//! just what one thread needs.
#![allow(unsafe_code, reason = "threads share one hash's memory")]

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use super::block::Block;

/// Like a mutable slice, but it borrows only the one block that is asked for.
pub(super) struct Blocks<'a> {
    start: *mut Block,
    len: usize,
    memory: PhantomData<&'a mut [Block]>,
}

// SAFETY: a shared reference to it gives only reads, unless the caller of `alias` answers for more.
unsafe impl Sync for Blocks<'_> {}

impl<'a> Blocks<'a> {
    pub fn new(memory: &'a mut [Block]) -> Self {
        Self { start: memory.as_mut_ptr(), len: memory.len(), memory: PhantomData }
    }

    /// Another way to the same blocks.
    ///
    /// # Safety
    ///
    /// While it lives, a block that is written through it is not used in any other way.
    pub unsafe fn alias(&self) -> Blocks<'_> {
        Blocks { start: self.start, len: self.len, memory: PhantomData }
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *const Block {
        self.start
    }
}

impl Index<usize> for Blocks<'_> {
    type Output = Block;

    #[inline(always)]
    fn index(&self, index: usize) -> &Block {
        assert!(index < self.len);
        // SAFETY: it is inside the borrowed memory, and no alias is writing it.
        unsafe { &*self.start.add(index) }
    }
}

impl IndexMut<usize> for Blocks<'_> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut Block {
        assert!(index < self.len);
        // SAFETY: it is inside the borrowed memory, and no alias is using it.
        unsafe { &mut *self.start.add(index) }
    }
}
