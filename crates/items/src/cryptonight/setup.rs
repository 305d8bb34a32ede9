//! One variant at one height or at several, and the records of its items.

use super::interpreter::Encoded;
use super::record::Record;
use crate::Item;
use crate::algorithm::cryptonight::{Base, Variant};

#[derive(Clone, Copy)]
pub(super) struct Setup {
    pub variant: Variant,
    /// For cn/r, if all items have this one.
    pub height: Option<u64>,
}

impl Setup {
    pub fn new(variant: Variant, height: Option<u64>) -> Self {
        Self { variant, height: height.filter(|_| variant.uses_height()) }
    }

    pub fn record(&self, item: &Item<'_>) -> Record {
        let record = Record::new(item.input);
        if self.variant.rules().base == Base::Conceal { record.with_zero_floats() } else { record }
    }

    /// With mixed heights, each record on a device is followed by its program.
    pub fn record_bytes(&self) -> usize {
        size_of::<Record>() + usize::from(self.mixes_heights()) * size_of::<Encoded>()
    }

    pub fn mixes_heights(&self) -> bool {
        self.variant.uses_height() && self.height.is_none()
    }
}
