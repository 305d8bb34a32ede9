//! Finding where a table's rows end.

use csv_core::ReadRecordResult;

use super::cut::Cut;
use crate::cells::build_csv_reader;

pub(super) struct Rows {
    /// `None` down to the header, where quotes mean nothing.
    reader: Option<Box<csv_core::Reader>>,
    /// The header's line end, which is CR or LF.
    terminator: u8,
}

impl Rows {
    pub fn new() -> Self {
        Self { reader: None, terminator: b'\n' }
    }

    pub fn set_separator(&mut self, separator: u8) {
        self.reader = Some(Box::new(build_csv_reader(separator, self.terminator)));
    }

    pub fn scan(&mut self, row: &[u8], from: usize, line: &mut u64) -> Cut {
        // `csv_core` would skip an empty line, which is a row in a table of one column.
        let Some(reader) = self.reader.as_mut().filter(|_| from > 0 || row[0] != self.terminator) else {
            let follows_cr = |index: usize| index > 0 && row[index - 1] == b'\r' && row[index] != b'\r';
            let end = match self.reader {
                Some(_) => Some(0),
                None => (from..row.len()).find(|&index| row[index] == b'\n' || follows_cr(index)),
            };
            let Some(end) = end else { return Cut::More };
            let end = if end > 0 && row[end] != b'\n' { end - 1 } else { end };
            (self.terminator, *line) = (row[end], *line + 1);
            return Cut::End(end);
        };
        let (mut output, mut ends, mut end) = ([0; 256], [0; 16], from);
        let cut = loop {
            let (result, len, ..) = reader.read_record(&row[end..], &mut output, &mut ends);
            end += len;
            match result {
                ReadRecordResult::Record => break Cut::End(end - 1),
                _ if end == row.len() => break Cut::More,
                _ => {}
            }
        };
        *line += memchr::memchr_iter(self.terminator, &row[from..end]).count() as u64;
        cut
    }

    /// Whether the rows in `bytes`, which start with a row, end at each LF and nowhere else. If so,
    /// the next scan starts a new row.
    pub fn take_if_lines(&mut self, bytes: &[u8]) -> bool {
        self.terminator == b'\n'
            && memchr::memchr(b'"', bytes).is_none()
            && self.reader.as_mut().map(|reader| reader.reset()).is_some()
    }
}
