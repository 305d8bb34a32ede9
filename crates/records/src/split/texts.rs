//! Records that have been found but not parsed.

use std::fmt;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use zeroize::Zeroizing;

use crate::error::RecordError;

/// Where a record starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// Its first line, counted from 1.
    pub line: u64,
    /// Its place in a JSON array, counted from 1. Such an array is often a single line.
    pub element: Option<NonZeroU64>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}", self.line)?;
        self.element.map_or(Ok(()), |element| write!(f, ": record {element}"))
    }
}

/// Bytes of the file, which are wiped when dropped.
pub(super) type Buffer = Zeroizing<Vec<u8>>;

/// One record as the file has it, without its line end.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    /// Where it starts.
    pub place: Place,
    /// Only the beginning, if the record is longer than `limit`.
    pub(crate) bytes: &'a [u8],
    limit: usize,
}

impl<'a> Text<'a> {
    /// Its bytes, unless it is too long or starts with a byte-order mark.
    pub(crate) fn to_bytes(self) -> Result<&'a [u8], RecordError> {
        match self.bytes {
            bytes if bytes.len() > self.limit => Err(RecordError::TooLong(self.limit)),
            [0xef, 0xbb, 0xbf, ..] => Err(RecordError::ByteOrderMark),
            bytes => Ok(bytes),
        }
    }

    /// Its text, unless it is too long or not UTF-8.
    pub fn to_str(self) -> Result<&'a str, RecordError> {
        str::from_utf8(self.to_bytes()?).map_err(|_| RecordError::NotText(None))
    }
}

/// A record's place in the file, and its bytes in the buffer.
pub(super) type Span = (Place, Range<usize>);

/// At least one record, and those that follow it.
pub struct Texts {
    buffer: Arc<Buffer>,
    /// From the start of the first record to just past the end of the last.
    whole: Range<usize>,
    first_line: u64,
    count: usize,
    /// Where each record is a line, they are found only by the thread that parses them.
    spans: OnceLock<Vec<Span>>,
    limit: usize,
}

impl Texts {
    /// `None` if there are no `spans`.
    pub(super) fn listed(buffer: &Arc<Buffer>, spans: Vec<Span>, limit: usize) -> Option<Self> {
        let ((place, first), (_, last)) = spans.first().zip(spans.last())?;
        let (whole, first_line, count) = (first.start..last.end + 1, place.line, spans.len());
        Some(Self { buffer: buffer.clone(), whole, first_line, count, spans: spans.into(), limit })
    }

    /// The bytes in `whole` are these `lines` of the file, each with its LF.
    pub(super) fn lines(buffer: &Arc<Buffer>, whole: Range<usize>, lines: Range<u64>, limit: usize) -> Self {
        let count = (lines.end - lines.start) as usize;
        Self { buffer: buffer.clone(), whole, first_line: lines.start, count, spans: OnceLock::new(), limit }
    }

    fn find_lines(&self) -> Vec<Span> {
        let (mut spans, mut start) = (Vec::with_capacity(self.count), self.whole.start);
        for (line, end) in
            (self.first_line..).zip(memchr::memchr_iter(b'\n', &self.buffer[self.whole.clone()]))
        {
            let end = self.whole.start + end;
            spans.push((Place { line, element: None }, start..end));
            start = end + 1;
        }
        spans
    }

    /// Each record in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Text<'_>> {
        self.spans.get_or_init(|| self.find_lines()).iter().map(|(place, span)| {
            let bytes = &self.buffer[span.clone()];
            Text { place: *place, bytes: bytes.strip_suffix(b"\r").unwrap_or(bytes), limit: self.limit }
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// Bytes of the file that they cover.
    pub(crate) fn bytes(&self) -> usize {
        self.whole.len()
    }
}
