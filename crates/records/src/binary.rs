//! Bytes that are written as text.

use base64ct::{Base64Unpadded, Base64UrlUnpadded, Encoding};

/// Why a text is not hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HexError {
    /// The digit at this place, counted from 1, is none.
    #[error("is not hex: digit {0} is not one of 0-9 and a-f")]
    Digit(usize),
    /// There are this many digits.
    #[error("has an odd number of hex digits ({0})")]
    OddLength(usize),
}

/// Hex in either case, with or without `0x` or PostgreSQL's `\x`.
pub fn parse_hex(text: &str) -> Result<Vec<u8>, HexError> {
    let mut bytes = Vec::new();
    append_hex(text, &mut bytes).map(|()| bytes)
}

pub(crate) fn append_hex(text: &str, bytes: &mut Vec<u8>) -> Result<(), HexError> {
    let text = trim_padding(text);
    let digits = ["0x", "0X", "\\x"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
    let start = bytes.len();
    bytes.resize(start + digits.len() / 2, 0);
    const_hex::decode_to_slice(digits, &mut bytes[start..]).map_err(|_| {
        bytes.truncate(start);
        let stray = digits.chars().position(|digit| !digit.is_ascii_hexdigit());
        stray.map_or(HexError::OddLength(digits.len()), |index| HexError::Digit(index + 1))
    })
}

/// Base64 in the standard or the URL alphabet, with or without `=`.
pub(crate) fn parse_base64(text: &str) -> Option<Vec<u8>> {
    let digits = trim_padding(text).trim_end_matches('=');
    Base64Unpadded::decode_vec(digits).or_else(|_| Base64UrlUnpadded::decode_vec(digits)).ok()
}

/// Columns of fixed width are filled up with spaces or NULs.
pub(crate) fn trim_padding(text: &str) -> &str {
    text.trim_start().trim_end_matches(|c: char| c == '\0' || c.is_whitespace())
}
