//! The buffers between a source and a scanner.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::cut::Cut;
use super::scanner::Scanner;
use super::texts::{Buffer, Place, Span, Texts};
use crate::error::FileError;

/// Bytes that are asked for at once. They are still in the core's cache when they are scanned.
const READ_BYTES: usize = 256 << 10;
/// Records that are handed out at once, which bounds what very short ones grow to when parsed.
const MOST_RECORDS: usize = 4096;
const LONGEST_RECORD: usize = 1 << 30;

/// Cuts a stream into the texts of its records.
///
/// A [`Reader`](crate::Reader) has one inside. On its own it serves JSON records of any other kind.
pub struct Splitter<R> {
    source: DecodeReaderBytes<R, Vec<u8>>,
    pub(crate) scanner: Scanner,
    limit: usize,
    buffer: Arc<Buffer>,
    /// Earlier buffers, which texts may still hold.
    lent: Vec<Arc<Buffer>>,
    /// The part of the buffer that has not been handed out. It starts with the current record.
    unread: Range<usize>,
    /// Bytes of that part that the scanner has seen.
    scanned: usize,
    place: Place,
    /// The current record was too long and has been reported. Its rest is dropped as it comes.
    is_dropping: bool,
    /// Nothing has been taken since the last read.
    is_fresh: bool,
    is_at_end: bool,
}

impl<R: Read> Splitter<R> {
    /// Cuts a JSON array, or objects that follow one another, into records of at most `limit` bytes.
    pub fn json(source: R, limit: usize) -> Self {
        Self::new(source, Scanner::json(), limit)
    }

    pub(crate) fn new(source: R, scanner: Scanner, limit: usize) -> Self {
        Self {
            source: DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source),
            scanner,
            limit: limit.min(LONGEST_RECORD),
            buffer: Arc::default(),
            lent: Vec::new(),
            unread: 0..0,
            scanned: 0,
            place: Place::default(),
            is_dropping: false,
            is_fresh: false,
            is_at_end: false,
        }
    }

    /// The next records, waiting for at least one. `None` at the end.
    pub fn next_texts(&mut self) -> Result<Option<Texts>, FileError> {
        loop {
            let texts = self.take(MOST_RECORDS)?;
            if texts.is_some() || self.is_at_end {
                return Ok(texts);
            }
            self.fill()?;
        }
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.is_at_end
    }

    pub(crate) fn fill(&mut self) -> Result<(), FileError> {
        self.make_room();
        let room = &mut Arc::make_mut(&mut self.buffer)[self.unread.end..];
        let wanted = room.len().min(READ_BYTES);
        let len = loop {
            match self.source.read(&mut room[..wanted]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.unread.end += len;
        (self.is_fresh, self.is_at_end) = (true, len == 0);
        Ok(())
    }

    /// Moves the unread bytes to the start of a buffer that no text holds, and that has room after them.
    fn make_room(&mut self) {
        let (kept, is_free) = (self.unread.len(), |buffer: &Arc<Buffer>| Arc::strong_count(buffer) == 1);
        let is_usable = |buffer: &Arc<Buffer>| is_free(buffer) && buffer.len() >= kept + READ_BYTES / 2;
        if !is_usable(&self.buffer) {
            let found = self.lent.iter().position(is_usable).map(|index| self.lent.swap_remove(index));
            let mut next = found.unwrap_or_else(|| {
                // Any free ones are too small. Doubling keeps the copying of a long record linear.
                self.lent.retain(|buffer| !is_free(buffer));
                Arc::new(Buffer::new(vec![0; 2 * kept + READ_BYTES]))
            });
            Arc::make_mut(&mut next)[..kept].copy_from_slice(&self.buffer[self.unread.clone()]);
            self.lent.push(std::mem::replace(&mut self.buffer, next));
        } else if self.unread.start > 0 {
            Arc::make_mut(&mut self.buffer).copy_within(self.unread.clone(), 0);
        }
        self.unread = 0..kept;
    }

    /// Up to `most` of the records that have been read whole. This never waits.
    pub(crate) fn take(&mut self, most: usize) -> Result<Option<Texts>, FileError> {
        let (mut spans, most) = (Vec::new(), most.min(MOST_RECORDS));
        if std::mem::take(&mut self.is_fresh)
            && let Some(lines) = self.take_lines(most)
        {
            return Ok(Some(lines));
        }
        while spans.len() < most && self.scanned < self.unread.len() {
            if self.scanned == 0 {
                self.place = self.scanner.place();
            }
            match self.scanner.scan(&self.buffer[self.unread.clone()], self.scanned) {
                Cut::Gap(len) => self.unread.start += len,
                Cut::End(len) => spans.extend(self.end_record(len, 1)),
                Cut::More => spans.extend(self.go_on()),
            }
        }
        if self.is_at_end && spans.is_empty() {
            if self.scanned > 0 {
                spans.extend(self.end_record(self.scanned, 0));
            }
            if spans.is_empty() && self.scanner.place().element.is_some() {
                return Err(FileError::UnclosedArray);
            }
        }
        Ok(Texts::listed(&self.buffer, spans, self.limit))
    }

    /// All whole lines at once, if each is a record and there are no more than `most`. Counting them is several
    /// times as fast as finding each, and a file is answered no faster than this one thread gets through it.
    fn take_lines(&mut self, most: usize) -> Option<Texts> {
        let unread = &self.buffer[self.unread.clone()];
        let last_end = memchr::memrchr(b'\n', &unread[self.scanned..]).filter(|_| !self.is_dropping)?;
        let whole = self.unread.start..self.unread.start + self.scanned + last_end + 1;
        let lines = self.scanner.pass_lines(&unread[..whole.len()], most)?;
        (self.unread.start, self.scanned) = (whole.end, 0);
        Some(Texts::lines(&self.buffer, whole, lines, self.limit))
    }

    /// Passes a record of `len` bytes and its `ending`, and gives it unless it was reported already.
    fn end_record(&mut self, len: usize, ending: usize) -> Option<Span> {
        let span = self.unread.start..self.unread.start + len;
        (self.unread.start, self.scanned) = (span.end + ending, 0);
        (!std::mem::take(&mut self.is_dropping)).then_some((self.place, span))
    }

    /// Notes that the record has not ended yet. It is given as soon as it proves too long, even if its
    /// last byte should be a CR.
    fn go_on(&mut self) -> Option<Span> {
        self.scanned = self.unread.len();
        let is_reported = self.is_dropping;
        self.is_dropping |= self.scanned > self.limit + 1;
        let span = (self.is_dropping && !is_reported).then(|| (self.place, self.unread.clone()));
        if self.is_dropping {
            (self.unread.start, self.scanned) = (self.unread.end - 2, 2);
        }
        span
    }
}
