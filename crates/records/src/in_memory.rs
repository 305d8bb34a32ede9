//! Records whose values are in memory already, as the cells of a data frame are.

use std::sync::Arc;

use crate::credential::check_password;
use crate::datum::Datum;
use crate::error::RecordError;
use crate::fields::{Fields, Value};
use crate::item::from_fields;
use crate::key::Key;
use crate::options::Options;
use crate::records::Records;
use crate::split::Place;

impl Records {
    /// The most bytes in the values that one call of [`from_data`](Self::from_data) takes.
    pub const MOST_BYTES: usize = u32::MAX as usize;

    /// `count` records, of which `record` gives the keys and values. Their places are lines from 1 on.
    ///
    /// # Panics
    ///
    /// If `count` records of `options.max_record` bytes could be more than [`Self::MOST_BYTES`].
    pub fn from_data<'a, I: Iterator<Item = (Key, Datum<'a>)>>(
        options: &Arc<Options>,
        count: usize,
        record: impl Fn(usize) -> I,
    ) -> Self {
        let limit = options.max_record;
        assert!(count.saturating_mul(limit) <= Self::MOST_BYTES, "too many records at once");
        let len = |index| record(index).fold(0, |sum: usize, (_, datum)| sum.saturating_add(datum.len()));
        let bytes = (0..count).map(len).filter(|&len| len <= limit).sum();
        let mut records = Self::new(count, bytes, options.clone());
        for index in 0..count {
            let (mut fields, mut checked) = (Fields::default(), Ok(()));
            for (mut key, datum) in record(index) {
                if let (Key::Password, Datum::Bytes(bytes)) = (key, datum) {
                    (key, checked) =
                        (Key::Input, if options.makes_passwords() { check_password(bytes) } else { Ok(()) });
                }
                fields.set(key, Value::Datum(datum));
            }
            let entry = match checked {
                _ if len(index) > limit => Err(RecordError::TooLong(limit)),
                Err(fault) => Err(fault.into()),
                Ok(()) => from_fields(&fields, options, &mut records.arena),
            };
            records.push(Place { line: index as u64 + 1, element: None }, None, entry);
        }
        records
    }
}
