//! A value that is in memory already.

/// One value of a record that needs no parsing. It means what the same value would in JSON.
#[derive(Clone, Copy)]
pub enum Datum<'a> {
    /// The record names the key, but has no value for it.
    Null,
    /// A string. Where bytes are wanted, it is their hex.
    Text(&'a str),
    /// The bytes that a file would give as hex. A password given so need not be text.
    Bytes(&'a [u8]),
    /// A whole number.
    Whole(u64),
    /// Any other number. NaN is null, as in a data frame.
    Float(f64),
    /// A value of some other type, which suits no key.
    Other,
}

impl Datum<'_> {
    pub(crate) fn is_null(self) -> bool {
        matches!(self, Self::Null) || matches!(self, Self::Float(number) if number.is_nan())
    }

    pub(crate) fn len(self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => 0,
        }
    }
}
