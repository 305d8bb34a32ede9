//! Raw integers. They have no header, so almost any file would pass for them and give a root that
//! means nothing. The usual mistakes are therefore looked for.

use anyhow::{Result, ensure};
use hashmill::{IntegerType, Layout};

use super::header::{Header, Shape};

/// Without a `dtype`, the integers are unsigned and little-endian, and have `word_size` bytes.
pub fn header(
    bytes: &[u8],
    columns: usize,
    dtype: Option<IntegerType>,
    word_size: usize,
    layout: Layout,
) -> Result<Header> {
    let integer = dtype.unwrap_or(IntegerType { size: word_size, signed: false, big_endian: false });
    let (len, row) = (bytes.len(), columns.saturating_mul(integer.size));
    ensure!(
        len % row == 0,
        "{len} bytes are not whole rows of {columns} {}-bit words; is the file truncated?",
        8 * integer.size
    );
    ensure!(
        dtype.is_some() || word_size != 4 || !could_be_64_bit(bytes, len / row),
        "every second 32-bit word is 0, so these may be 64-bit numbers; give --dtype int64 or --dtype uint32"
    );
    ensure!(
        dtype.is_some() || word_size != 8 || !could_be_31_bit(bytes),
        "every 32-bit word is below 2^31, so these may be 32-bit numbers; if they have 64 bits, give --dtype uint64"
    );
    Ok(Header { start: 0, integer, shape: Shape { rows: len / row, columns, layout, is_flat: false } })
}

/// Whether `rows` rows of 32-bit words are also half as many rows of 64-bit numbers, as `tofile`
/// writes NumPy's default types. One half of each such number is zero.
fn could_be_64_bit(bytes: &[u8], rows: usize) -> bool {
    let are_zero = |half: u64| bytes.as_chunks().0.iter().all(|&pair| u64::from_le_bytes(pair) & half == 0);
    rows > 0 && rows.is_multiple_of(2) && (are_zero(u64::MAX << 32) || are_zero(u64::MAX >> 32))
}

/// Whether 64-bit integers are more likely pairs of 31-bit values: all halves are below 2^31, and most high halves
/// are not zero. Random Goldilocks values pass with a probability of 2^-32 at most.
fn could_be_31_bit(bytes: &[u8]) -> bool {
    const MIN_COUNT: usize = 16;
    let integers = || bytes.as_chunks().0.iter().map(|&pair| u64::from_le_bytes(pair));
    integers().len() >= MIN_COUNT
        && integers().all(|integer| integer & 0x8000_0000_8000_0000 == 0)
        && 2 * integers().filter(|integer| integer >> 32 != 0).count() > integers().len()
}

/// Past a first line, which may be a heading, there are only numbers and separators.
pub fn is_table_of_numbers(bytes: &[u8]) -> bool {
    let rest =
        bytes.iter().take(1 << 20).position(|&byte| byte == b'\n').map_or(&[][..], |end| &bytes[end..]);
    rest.len() >= 8 && rest.iter().all(|byte| byte.is_ascii_digit() || b" \t\r\n,;.+-eE\"".contains(byte))
}
