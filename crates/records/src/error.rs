//! What can be wrong with a file or with one record. No message quotes the input.

use std::io;

use hashmill::Algorithm;
use hashmill::argon2::credential::CredentialError;

use crate::binary::HexError;
use crate::key::Key;

/// Why a file cannot be read any further.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The source failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is in another format than it is read as.
    #[error("this looks like {0}")]
    WrongFormat(Lookalike),
    /// No row near the top of a table names a column that the task needs.
    #[error("the table has no header row with a column {}", one_of(.0))]
    MissingColumn(&'static [Key]),
    /// Every row under the header would have this error.
    #[error("in the header, {0}")]
    Header(RecordError),
    /// A row could be the header, but the one above it could be data.
    #[error("line {0} could be the header or a record; remove the lines above it, or add a header")]
    UnclearHeader(u64),
    /// A JSON array has no closing bracket.
    #[error("the file is truncated: its JSON array is not closed")]
    UnclosedArray,
}

/// What a file seems to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Lookalike {
    /// A table with a header row.
    #[error("a table, such as CSV or TSV")]
    Table,
    /// Rows of equally many cells.
    #[error("a CSV or TSV table with no header row of known keys")]
    TableWithoutHeader,
    /// A JSON array, or objects that span lines.
    #[error("a JSON array or document")]
    Json,
    /// One JSON object on each line.
    #[error("JSON Lines")]
    JsonLines,
    /// Bytes that no text format has.
    #[error("a workbook, an archive or other binary data, or UTF-16 without a byte-order mark")]
    Binary,
}

/// Why a value is not accepted as a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PasswordFault {
    /// Decoding left U+FFFD in it, or joining files left U+FEFF.
    #[error("the password holds U+FFFD or a byte-order mark, so its text was damaged")]
    Encoding,
    /// A bare CR may be a line end, and a NUL may be padding.
    #[error("the password holds a carriage return or a NUL, which may not belong to it")]
    Control,
    /// Databases write tables with backslash escapes, and spreadsheets with quotes.
    #[error("the password has a backslash or quotes that may be the table's own escapes")]
    Escapes,
    /// A spreadsheet has replaced it with an error or a rounded number.
    #[error("the password was replaced by a spreadsheet's error or rounded number")]
    Spreadsheet,
    /// In a table with a space after each separator, more spaces or a quote may not belong to it.
    #[error("the password starts with a space or a quote after the table's own space")]
    Alignment,
    /// It is blank, a null, a disabled account's marker or a stored hash.
    #[error(transparent)]
    Credential(#[from] CredentialError),
}

/// Why one record has no item.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// It is longer than this limit.
    #[error("the record is longer than {0} bytes")]
    TooLong(usize),
    /// Its bytes, or those of one cell, are not text.
    #[error("{} is not UTF-8 text", .0.map_or("the line".into(), |key| key.to_string()))]
    NotText(Option<Key>),
    /// A byte-order mark is not at the start of the file.
    #[error("the record starts with a byte-order mark, as where two files were joined")]
    ByteOrderMark,
    /// A row in a table of passwords has no values of its own.
    #[error("the row is empty or repeats the header")]
    NoData,
    /// The file has the line ends of old Macs.
    #[error("lines end in a bare CR; save the file with LF or CRLF")]
    BareCr,
    /// It is not well-formed JSON.
    #[error("bad JSON item: {cause} at column {column}")]
    Json {
        /// The parser's own words.
        cause: String,
        /// Where on its line the parser stopped, counted from 1.
        column: usize,
    },
    /// It is not a JSON object, and nothing else will do.
    #[error("this is not a JSON object")]
    NotAnObject,
    /// A bare line is not hex.
    #[error("the line is no JSON object and {0}")]
    BareNotHex(HexError),
    /// In this cell, counted from 1, a quote is not closed or text follows the closing one.
    #[error("cell {0} has an unmatched quote")]
    Quote(usize),
    /// A row has more or fewer cells than the header.
    #[error("the row has {found} cells, and the header has {expected}")]
    Cells {
        /// Cells in the row.
        found: usize,
        /// Cells in the header.
        expected: usize,
    },
    /// A share or a raw Argon2 item has a field that would not be used. It is given by its position, from 1,
    /// since its name may be a password.
    #[error("field {0} has an unknown name")]
    Unknown(usize),
    /// A key appears twice.
    #[error("duplicate field {0}")]
    Repeated(Key),
    /// A key that is needed is absent or null.
    #[error("{0} is missing")]
    Missing(Key),
    /// The name that a key was mapped to is not in the record.
    #[error("there is no field with the name given for {0}")]
    MissingRenamed(Key),
    /// There is neither a hash nor a target.
    #[error("there is no `hash` to verify, and no `difficulty` or `target`")]
    NothingToVerify,
    /// There is nothing to audit.
    #[error("there is no stored hash in `phc`, `hash` or `password`")]
    NoStoredHash,
    /// A key that would be checked has no value, as JavaScript and data frames write NaN.
    #[error("{0} is null or empty, so it cannot be checked; give a value or leave it out")]
    Null(Key),
    /// A threshold is given where nothing would check it.
    #[error("{0} is checked only when verifying")]
    Unchecked(Key),
    /// Two keys exclude each other.
    #[error("give {0} or {1}, not both")]
    Both(Key, Key),
    /// The record has its own secret, and there is a pepper as well.
    #[error("it has a `secret`, and a pepper was given too")]
    TwoPeppers,
    /// The record names a secret and has none.
    #[error("the pepper in `secret` is empty or null")]
    EmptySecret,
    /// A `secret` beside a password was not mapped.
    #[error("`secret` beside a password is a pepper only if it is mapped")]
    UnmappedSecret,
    /// A blank or a marker stands in place of a stored hash.
    #[error("the account is disabled: it has no usable password hash")]
    Disabled,
    /// The algorithm would ignore a key.
    #[error("{0} does not go with {1}")]
    Unused(Key, Algorithm),
    /// A proof of work is among passwords.
    #[error("{0} is a proof of work, not a password hash")]
    ProofOfWork(Algorithm),
    /// `algo` is not a known name.
    #[error("`algo` is not a known algorithm")]
    UnknownAlgorithm,
    /// A value's type does not suit its key.
    #[error("{0} is of the wrong type")]
    WrongType(Key),
    /// A value is an array or an object, as when a data frame is saved column by column.
    #[error(
        "{0} holds several values; save one object for each record, as pandas does with orient='records'"
    )]
    Nested(Key),
    /// A value must be a whole number of this many bits.
    #[error("{0} must be a whole number below 2^{1}")]
    NotANumber(Key, usize),
    /// In a table with semicolons, `10.000` may be ten or ten thousand.
    #[error("the point in {0} may mark thousands; write the number without it")]
    Thousands(Key),
    /// A value must be hex.
    #[error("{0} {1}")]
    NotHex(Key, HexError),
    /// A value is neither hex nor Base64.
    #[error("{0} is neither hex nor Base64")]
    NotBase64(Key),
    /// A password's text is damaged or ambiguous.
    #[error(transparent)]
    Password(#[from] PasswordFault),
    /// A stored hash is of another function.
    #[error("the stored hash is of {0}, not of Argon2")]
    OtherScheme(&'static str),
    /// One of Keycloak's two documents lacks an entry, or has it in another form.
    #[error("{0} has no valid \"{1}\"")]
    Keycloak(Key, &'static str),
    /// The library refuses a value.
    #[error(transparent)]
    Item(#[from] hashmill::Error),
}

impl From<serde_json::Error> for RecordError {
    /// For errors of syntax only. Those of type quote the value.
    fn from(error: serde_json::Error) -> Self {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default().into();
        Self::Json { cause, column: error.column() }
    }
}

fn one_of(keys: &[Key]) -> String {
    keys.iter().map(Key::to_string).collect::<Vec<_>>().join(" or ")
}
