//! Values that a forked child must not touch.

use crate::error::{Result, classes};

/// A value that belongs to the process that made it. A child of `fork` has none of its parent's threads,
/// so using or even dropping an engine or a GPU's memory there could wait for ever.
pub struct Local<T> {
    /// `None` only while it is dropped.
    value: Option<T>,
    process: u32,
}

impl<T> Local<T> {
    pub fn new(value: T) -> Self {
        Self { value: Some(value), process: std::process::id() }
    }

    pub fn if_here(&self) -> Option<&T> {
        self.value.as_ref().filter(|_| self.process == std::process::id())
    }

    /// For a value that holds a GPU's memory.
    pub fn get(&self) -> Result<&T> {
        let text = "this is on a GPU, and a GPU cannot be inherited through fork; make it anew";
        Ok(self.if_here().ok_or_else(|| classes::DeviceError::new_err(text))?)
    }
}

impl<T> Drop for Local<T> {
    fn drop(&mut self) {
        if self.if_here().is_none() {
            std::mem::forget(self.value.take());
        }
    }
}
