//! What must be known to read an array's bytes.

use hashmill::{IntegerType, Layout};

#[derive(Clone, Copy)]
pub struct Header {
    /// Where the cells begin in the file.
    pub start: usize,
    pub integer: IntegerType,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub layout: Layout,
    /// The array has only one dimension, and stands for a single column.
    pub is_flat: bool,
}

impl Shape {
    pub fn row_major(rows: usize, columns: usize) -> Self {
        Self { rows, columns, layout: Layout::RowMajor, is_flat: false }
    }
}

/// An integer type by one of NumPy's names. Booleans count as bytes.
///
/// NumPy reads a type without `<` or `>` in the machine's own order. Nearly every file comes from a
/// little-endian machine, so that order is taken.
pub fn parse_dtype(name: &str) -> Result<IntegerType, &'static str> {
    let (size, signed) = match name.strip_prefix(['<', '>', '=', '|']).unwrap_or(name) {
        "u1" | "uint8" | "B" | "b1" | "bool" | "?" => (1, false),
        "i1" | "int8" | "b" => (1, true),
        "u2" | "uint16" | "u16" | "H" => (2, false),
        "i2" | "int16" | "i16" | "h" => (2, true),
        "u4" | "uint32" | "u32" | "I" => (4, false),
        "i4" | "int32" | "i32" | "i" => (4, true),
        "u8" | "uint64" | "u64" | "Q" => (8, false),
        "i8" | "int64" | "i64" | "q" => (8, true),
        _ => return Err("give one of NumPy's integer types, such as uint32, int64 or '>u4'"),
    };
    Ok(IntegerType { size, signed, big_endian: name.starts_with('>') })
}
