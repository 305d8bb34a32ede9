//! Splitting a table's row into cells.

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};
use zeroize::Zeroizing;

use crate::error::RecordError;

pub(crate) const SEPARATORS: [u8; 4] = *b",;\t|";

/// How a table is written, as its header shows.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub separator: u8,
    /// A space follows each separator, and is no part of the cell.
    pub is_spaced: bool,
    /// The writer may be a database whose TSV never has quotes.
    pub may_lack_quoting: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Cell<'a> {
    pub bytes: &'a [u8],
    pub is_quoted: bool,
}

impl Cell<'_> {
    pub fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }
}

pub(crate) fn build_csv_reader(separator: u8, terminator: u8) -> csv_core::Reader {
    ReaderBuilder::new().delimiter(separator).terminator(Terminator::Any(terminator)).build()
}

pub(crate) struct RowParser {
    reader: csv_core::Reader,
    separator: u8,
    output: Zeroizing<Vec<u8>>,
    ends: Vec<usize>,
}

impl RowParser {
    pub fn new(separator: u8) -> Self {
        Self { reader: build_csv_reader(separator, b'\n'), separator, output: vec![].into(), ends: vec![] }
    }

    /// The cells of `row`. `csv_core` reads `"ab"cd` as `abcd`, which would change a password, so each cell
    /// is checked against its position in `row`.
    pub fn parse(&mut self, row: &[u8]) -> Result<Vec<Cell<'_>>, RecordError> {
        // Python's `csv` writes a second CR on Windows.
        let row = row.strip_suffix(b"\r").unwrap_or(row);
        if self.output.len() <= row.len() {
            self.output = vec![0; row.len() + 64].into();
        }
        self.ends.resize(memchr::memchr_iter(self.separator, row).count() + 2, 0);
        self.reader.reset();
        let (result, _, len, mut count) = self.reader.read_record(row, &mut self.output, &mut self.ends);
        if result == ReadRecordResult::InputEmpty {
            count += self.reader.read_record(&[], &mut self.output[len..], &mut self.ends[count..]).3;
        }
        let (mut cells, mut start, mut offset) = (Vec::with_capacity(count), 0, 0);
        for &end in &self.ends[..count] {
            let (bytes, is_quoted) = (&self.output[start..end], row.get(offset) == Some(&b'"'));
            offset += bytes.len() + if is_quoted { 2 + memchr::memchr_iter(b'"', bytes).count() } else { 0 };
            cells.push(Cell { bytes, is_quoted });
            if is_quoted && row.get(offset - 1) != Some(&b'"')
                || row.get(offset).is_some_and(|&next| next != self.separator)
            {
                return Err(RecordError::Quote(cells.len()));
            }
            (start, offset) = (end, offset + 1);
        }
        Ok(cells)
    }
}
