//! Rejecting a password whose text is damaged or ambiguous, since its hash would lock its user out.

use crate::cells::{Cell, Dialect};
use crate::error::PasswordFault;

type Result = std::result::Result<(), PasswordFault>;

/// For a password from any format.
pub(crate) fn check_text(text: &str) -> Result {
    reject_if(text.contains([char::REPLACEMENT_CHARACTER, '\u{feff}']), PasswordFault::Encoding)
}

/// For a password that is the `text` of a table's `cell`.
pub(crate) fn check_cell(text: &str, cell: Cell<'_>, dialect: Dialect) -> Result {
    reject_if(text.contains('\0') || !cell.is_quoted && text.contains(['\r', '\n']), PasswordFault::Control)?;
    reject_if(
        dialect.is_spaced && !cell.is_quoted && text.starts_with([' ', '"']),
        PasswordFault::Alignment,
    )?;
    reject_if(is_from_spreadsheet(text), PasswordFault::Spreadsheet)?;
    // A writer that quotes only where it must would not have quoted this, so the quotes may be text.
    let has_literal_quotes =
        dialect.may_lack_quoting && cell.is_quoted && !text.contains(['"', '\t', '\r', '\n', ',', ';']);
    reject_if(has_literal_quotes || has_only_escapes(text), PasswordFault::Escapes)
}

fn reject_if(is_faulty: bool, fault: PasswordFault) -> Result {
    if is_faulty { Err(fault) } else { Ok(()) }
}

/// Whether there are backslashes, and PostgreSQL or MySQL could have written every one as an escape.
fn has_only_escapes(text: &str) -> bool {
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        if byte == b'\\' && !bytes.next().is_some_and(|next| b"\\tnrbfv0\"\n".contains(&next)) {
            return false;
        }
    }
    text.contains('\\')
}

/// A spreadsheet takes `=abc` for a formula, and rounds a long row of digits to `1.23457E+15`.
fn is_from_spreadsheet(text: &str) -> bool {
    const ERRORS: [&str; 7] = ["#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#N/A", "#ERROR!"];
    let is_rounded = matches!(text.as_bytes(), [b'1'..=b'9', b'.' | b',', .., b'E', b'+', _, _])
        && text.replace(',', ".").parse::<f64>().is_ok();
    is_rounded || ERRORS.contains(&text)
}
