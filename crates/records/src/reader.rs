//! Reading a file in blocks of records.

use std::io::Read;
use std::sync::Arc;

use crate::block::Block;
use crate::error::{FileError, Lookalike};
use crate::header::{Header, HeaderSearch};
use crate::lookalike;
use crate::options::{Format, Options};
use crate::split::{Scanner, Splitter, Texts};

/// Cuts a file into [`Block`]s. Its memory does not grow with the file.
///
/// As an iterator it waits for the source as need be. A caller that must not wait while it has answers
/// to give uses [`fill`](Self::fill) and [`take_block`](Self::take_block) instead.
pub struct Reader<R> {
    splitter: Splitter<R>,
    options: Arc<Options>,
    /// Present while a table's header has not been found.
    search: Option<HeaderSearch>,
    header: Option<Arc<Header>>,
    /// Whether the file's first lines have been checked for being in another format.
    has_begun: bool,
    has_failed: bool,
}

impl<R: Read> Reader<R> {
    /// Reads UTF-8, or UTF-16 that starts with a byte-order mark.
    pub fn new(source: R, options: Options) -> Self {
        let (scanner, search) = match options.format {
            None | Some(Format::Lines | Format::JsonLines) => (Scanner::lines(), None),
            Some(Format::Json) => (Scanner::json(), None),
            Some(Format::Csv | Format::Tsv) => (Scanner::rows(), Some(HeaderSearch::default())),
        };
        let splitter = Splitter::new(source, scanner, options.max_record);
        Self {
            splitter,
            options: Arc::new(options),
            search,
            header: None,
            has_begun: false,
            has_failed: false,
        }
    }

    /// Reads from the source once. Call it when `take_block` has nothing.
    pub fn fill(&mut self) -> Result<(), FileError> {
        self.splitter.fill().inspect_err(|_| self.has_failed = true)
    }

    /// Whether the source has ended, so that nothing more will come once `take_block` has nothing.
    pub fn is_at_end(&self) -> bool {
        self.splitter.is_at_end() || self.has_failed
    }

    /// The next of the records that have been read whole. This never waits.
    pub fn take_block(&mut self) -> Result<Option<Block>, FileError> {
        if self.has_failed {
            return Ok(None);
        }
        self.try_take_block().inspect_err(|_| self.has_failed = true)
    }

    fn try_take_block(&mut self) -> Result<Option<Block>, FileError> {
        let texts = if self.pass_header()? { self.splitter.take(usize::MAX)? } else { None };
        match texts.as_ref().and_then(|texts| self.find_lookalike(texts)) {
            Some(lookalike) => Err(FileError::WrongFormat(lookalike)),
            None => Ok(texts.map(|texts| Block {
                texts,
                header: self.header.clone(),
                options: self.options.clone(),
            })),
        }
    }

    /// Reads past a table's title and header. False while they have not all arrived.
    fn pass_header(&mut self) -> Result<bool, FileError> {
        let missing = || FileError::MissingColumn(self.options.task.required_keys());
        while let Some(search) = &mut self.search {
            let Some(texts) = self.splitter.take(1)? else {
                let is_missing = self.splitter.is_at_end() && search.has_passed_text;
                return if is_missing { Err(missing()) } else { Ok(false) };
            };
            for text in texts.iter() {
                if let Some(found) =
                    lookalike::classify_first_line(text.bytes).filter(|_| !search.has_passed_text)
                {
                    return Err(FileError::WrongFormat(found));
                }
                let row = text.to_bytes().map_err(|_| missing())?;
                self.header = search.consider(row, text.place.line, &self.options)?.map(Arc::new);
            }
            if let Some(header) = &self.header {
                self.splitter.scanner.set_separator(header.dialect.separator);
                (self.search, self.has_begun) = (None, true);
            }
        }
        Ok(true)
    }

    fn find_lookalike(&mut self, texts: &Texts) -> Option<Lookalike> {
        let options = &*self.options;
        // Any line is a valid password, so one that is really a record would pass unseen. All are checked.
        let may_be_records = options.makes_passwords() && options.format.is_none();
        let lines = || texts.iter().map(|text| text.bytes).filter(|line| !line.trim_ascii().is_empty());
        if self.has_begun {
            return (may_be_records && lines().any(lookalike::is_object)).then_some(Lookalike::JsonLines);
        }
        let lines: Vec<&[u8]> = lines().collect();
        self.has_begun = !lines.is_empty();
        match options.format {
            Some(Format::Lines) if options.makes_passwords() => None,
            Some(Format::Json) if texts.iter().any(|text| text.place.element.is_some()) => None,
            _ => lookalike::classify_lines(&lines, options).filter(|found| match found {
                Lookalike::JsonLines => may_be_records,
                Lookalike::Json => options.format != Some(Format::Json),
                _ => true,
            }),
        }
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Block, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let block = self.take_block().transpose();
            if block.is_some() || self.is_at_end() {
                return block;
            }
            if let Err(error) = self.fill() {
                return Some(Err(error));
            }
        }
    }
}
