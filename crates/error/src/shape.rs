//! Sizes and indices that do not fit together.

/// Which sizes or indices do not fit together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its values are")]
pub enum ShapeError {
    #[error("{what} must be {expected}, not {found}")]
    Unequal { what: &'static str, expected: usize, found: usize },
    #[error("{what} must be at least {least}, not {found}")]
    TooFew { what: &'static str, least: usize, found: usize },
    #[error("{what} must be at most {most}, not {found}")]
    TooMany { what: &'static str, most: usize, found: usize },
    #[error("{what} must be a multiple of {unit}, not {found}")]
    NotAMultiple { what: &'static str, unit: usize, found: usize },
    #[error("{what} must be a power of two, not {found}")]
    NotAPowerOfTwo { what: &'static str, found: usize },
    #[error("there is no {what} {index} in a {whole} of {count} {what}s")]
    NoSuch { what: &'static str, index: usize, whole: &'static str, count: usize },
    #[error("{rows} rows of {columns} columns take {needed} bytes, but there are {bytes}")]
    Cells { rows: usize, columns: usize, needed: u128, bytes: usize },
    #[error("integers of {bytes} bytes are not supported")]
    IntegerSize { bytes: usize },
    #[error("a source must be read row by row, in its own shape of {rows} rows and {columns} columns")]
    SourceShape { rows: usize, columns: usize },
    #[error("a matrix of {height} rows is out of order, or fits no level of a tree of {rows} rows")]
    NoLevel { height: usize, rows: usize },
    #[error("a transform in this field has at most 2^{log_limit} rows, and this one would have {rows}")]
    TooTallForField { rows: u128, log_limit: u32 },
    #[error("with strides of {0:?}, cells of the output would lie on one another")]
    OverlappingCells([usize; 2]),
    #[error("there is no matrix")]
    NoMatrix,
    #[error("this needs a matrix in host memory")]
    NotOnHost,
    #[error("this needs a matrix on a device")]
    NotOnDevice,
    #[error("this needs a matrix of Montgomery words")]
    NotMontgomery,
    #[error("this field has no Montgomery encoding; pass canonical values")]
    NotCanonical,
    #[error(
        "a Merkle cap of height {cap_height} does not bind a matrix of {rows} rows; \
         the largest safe cap_height is {max_cap_height}"
    )]
    CapAboveMatrix { cap_height: usize, rows: usize, max_cap_height: usize },
    #[error("{first} overlaps {second}")]
    Overlap { first: &'static str, second: &'static str },
}

impl ShapeError {
    /// Fails unless `found`, which `what` describes, is as `expected`.
    pub fn ensure_equal(what: &'static str, expected: usize, found: usize) -> Result<(), Self> {
        if found == expected { Ok(()) } else { Err(Self::Unequal { what, expected, found }) }
    }

    /// Fails unless `found` is from `least` to `most`.
    pub fn ensure_within(what: &'static str, least: usize, most: usize, found: usize) -> Result<(), Self> {
        match found {
            _ if found < least => Err(Self::TooFew { what, least, found }),
            _ if found > most => Err(Self::TooMany { what, most, found }),
            _ => Ok(()),
        }
    }

    /// `found / unit`, if nothing is left over.
    pub fn ensure_multiple(what: &'static str, unit: usize, found: usize) -> Result<usize, Self> {
        if found.is_multiple_of(unit) {
            Ok(found / unit)
        } else {
            Err(Self::NotAMultiple { what, unit, found })
        }
    }

    /// The logarithm of `found`, if it is a power of two.
    pub fn ensure_power_of_two(what: &'static str, found: usize) -> Result<u32, Self> {
        if found.is_power_of_two() { Ok(found.ilog2()) } else { Err(Self::NotAPowerOfTwo { what, found }) }
    }
}
