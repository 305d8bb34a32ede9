//! Finding where a record ends, in any format.

use std::num::NonZeroU64;
use std::ops::Range;

use super::cut::Cut;
use super::json::Json;
use super::rows::Rows;
use super::texts::Place;

/// It keeps its state between calls, so that no byte is looked at twice however the input arrives.
pub(crate) struct Scanner {
    syntax: Syntax,
    /// The line of the next byte.
    line: u64,
}

enum Syntax {
    Lines,
    Rows(Rows),
    Json(Json),
}

impl Scanner {
    pub fn lines() -> Self {
        Self { syntax: Syntax::Lines, line: 1 }
    }

    pub fn rows() -> Self {
        Self { syntax: Syntax::Rows(Rows::new()), line: 1 }
    }

    pub fn json() -> Self {
        Self { syntax: Syntax::Json(Json::default()), line: 1 }
    }

    /// Sets the separator of the rows under a table's header.
    pub fn set_separator(&mut self, separator: u8) {
        if let Syntax::Rows(rows) = &mut self.syntax {
            rows.set_separator(separator);
        }
    }

    /// Where a record would be that starts with the next byte.
    pub(super) fn place(&self) -> Place {
        let elements = if let Syntax::Json(json) = &self.syntax { json.elements } else { None };
        Place { line: self.line, element: elements.and_then(|ended| NonZeroU64::new(ended + 1)) }
    }

    /// Passes `bytes`, which go from the start of a record to an LF, if each line in them is a record and there are
    /// no more than `most`. Returns the numbers of those lines.
    pub(super) fn pass_lines(&mut self, bytes: &[u8], most: usize) -> Option<Range<u64>> {
        let count = memchr::memchr_iter(b'\n', bytes).count();
        let are_records = count <= most
            && match &mut self.syntax {
                Syntax::Lines => true,
                Syntax::Rows(rows) => rows.take_if_lines(bytes),
                Syntax::Json(_) => false,
            };
        are_records.then_some(())?;
        let first = self.line;
        self.line += count as u64;
        Some(first..self.line)
    }

    /// Looks at `record[from..]`, which is not empty. Of a record that is too long to keep, only the last
    /// two bytes before `from` are there.
    #[inline]
    pub(super) fn scan(&mut self, record: &[u8], from: usize) -> Cut {
        match &mut self.syntax {
            Syntax::Lines => memchr::memchr(b'\n', &record[from..]).map_or(Cut::More, |at| {
                self.line += 1;
                Cut::End(from + at)
            }),
            Syntax::Rows(rows) => rows.scan(record, from, &mut self.line),
            Syntax::Json(json) => json.scan(record, from, &mut self.line),
        }
    }
}
