//! A table's header: finding it under any title, and reading rows by it.

use crate::cells::{Cell, Dialect, RowParser, SEPARATORS};
use crate::columns::{Columns, Role};
use crate::error::{FileError, RecordError};
use crate::fields::{Fields, Value};
use crate::key::Key;
use crate::options::{Format, Options, Task};

/// The header is among this many first rows.
pub(crate) const MAX_TITLE_ROWS: usize = 64;

const CLAIMS: &[Key] = &[Key::Phc, Key::Hash, Key::Difficulty, Key::Target, Key::SecretData];

pub(crate) struct Header {
    pub dialect: Dialect,
    columns: Vec<(String, Role)>,
    /// Each row is a user, so none may be skipped.
    has_passwords: bool,
}

impl Header {
    /// `row` as a header, split at whichever separator shows the most keys. `None` if none shows any.
    pub fn parse(row: &[u8], columns: &Columns) -> Option<Self> {
        let split = |&separator: &u8| {
            let mut parser = RowParser::new(separator);
            let cells = parser.parse(row).ok()?;
            let is_spaced = cells.len() > 1 && cells[1..].iter().all(|cell| cell.bytes.starts_with(b" "));
            let may_lack_quoting = !cells.iter().any(|cell| cell.is_quoted);
            let names = cells.iter().map(|cell| String::from_utf8_lossy(cell.bytes.trim_ascii()));
            let columns = names.map(|name| (name.to_string(), columns.role(&name))).collect();
            Some(Self {
                dialect: Dialect { separator, is_spaced, may_lack_quoting },
                columns,
                has_passwords: true,
            })
        };
        // Of equals the last is taken, which is then the comma.
        let headers = SEPARATORS.iter().rev().filter_map(split);
        headers
            .filter(|header| header.keys().count() > 0)
            .max_by_key(|header| (header.keys().count(), header.width()))
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    fn keys(&self) -> impl Iterator<Item = Key> {
        self.columns.iter().filter_map(|(_, role)| if let Role::Key(key) = role { Some(*key) } else { None })
    }

    pub fn has_any(&self, keys: &[Key]) -> bool {
        self.keys().any(|key| keys.contains(&key))
    }

    /// The fields of a row that has `get_cell(index)` in each column.
    fn collect_fields<'a>(&self, get_cell: impl Fn(usize) -> Cell<'a>) -> Fields<'a> {
        let mut fields = Fields::default();
        for (index, (_, role)) in self.columns.iter().enumerate() {
            let mut cell = get_cell(index);
            if self.dialect.is_spaced && index > 0 && !cell.is_quoted {
                cell.bytes = cell.bytes.strip_prefix(b" ").unwrap_or(cell.bytes);
            }
            match role {
                Role::Key(key) => fields.set(*key, Value::Cell(cell, self.dialect)),
                Role::Unknown if !cell.is_blank() => fields.unknown = fields.unknown.or(Some(index + 1)),
                _ => {}
            }
        }
        fields
    }

    /// Fails if no row under this header could serve the task, so that this is said only once.
    fn check(&self, options: &Options) -> Result<(), FileError> {
        let fields = self.collect_fields(|_| Cell { bytes: b"value", is_quoted: false });
        fields.check_keys(&options.columns).map_err(FileError::Header)?;
        match fields.unknown.filter(|_| !self.has_passwords) {
            Some(position) => Err(FileError::Header(RecordError::Unknown(position))),
            _ if options.task == Task::Verify && !self.has_any(CLAIMS) => {
                Err(FileError::MissingColumn(CLAIMS))
            }
            _ => Ok(()),
        }
    }

    /// The fields of a row, or `None` if it is skipped.
    pub fn read<'a>(&self, cells: &[Cell<'a>]) -> Result<Option<Fields<'a>>, RecordError> {
        let (found, expected) = (cells.len(), self.width());
        let is_name =
            |(cell, (name, _)): (&Cell<'_>, &(String, Role))| cell.bytes.trim_ascii() == name.as_bytes();
        // In a table of one column, an empty line is a null and the column's name is a common password.
        if expected > 1 && (cells.iter().all(Cell::is_blank) || cells.iter().zip(&self.columns).all(is_name))
        {
            return if self.has_passwords && found > 1 { Err(RecordError::NoData) } else { Ok(None) };
        }
        if found.max(1) != expected {
            return Err(RecordError::Cells { found, expected });
        }
        Ok(Some(self.collect_fields(|index| cells.get(index).copied().unwrap_or_default())))
    }
}

/// The search for the header among a table's first rows.
#[derive(Default)]
pub(crate) struct HeaderSearch {
    row_count: usize,
    /// Whether a row that is not blank has been passed.
    pub has_passed_text: bool,
    /// The cells with text in the row before this one, under each separator.
    filled_above: Vec<(u8, usize)>,
}

impl HeaderSearch {
    /// The header, if `row` is it.
    pub fn consider(
        &mut self,
        row: &[u8],
        line: u64,
        options: &Options,
    ) -> Result<Option<Header>, FileError> {
        let required = options.task.required_keys();
        let Some(mut header) = Header::parse(row, &options.columns).filter(|header| header.has_any(required))
        else {
            let count_filled = |cells: Vec<Cell<'_>>| cells.iter().filter(|cell| !cell.is_blank()).count();
            let filled =
                |separator| (separator, RowParser::new(separator).parse(row).map_or(0, count_filled));
            self.filled_above = SEPARATORS.map(filled).into();
            self.has_passed_text |= !row.trim_ascii().is_empty();
            self.row_count += 1;
            return if self.row_count < MAX_TITLE_ROWS {
                Ok(None)
            } else {
                Err(FileError::MissingColumn(required))
            };
        };
        // In a table with no header, a user whose password is "password" would pass for one, and all rows
        // above for a title. A real title is narrower than the table, or has a blank row under it.
        if header.keys().count() == 1
            && self.filled_above.contains(&(header.dialect.separator, header.width()))
        {
            return Err(FileError::UnclearHeader(line));
        }
        let is_tsv = options.format == Some(Format::Tsv);
        // With one column the header shows no separator, and a comma is then just text.
        if is_tsv && header.width() == 1 {
            header.dialect.separator = b'\t';
        }
        header.dialect.may_lack_quoting &= is_tsv && header.dialect.separator == b'\t';
        header.has_passwords = !matches!(options.task, Task::Hash | Task::Verify)
            || header.has_any(&[Key::Password, Key::Phc, Key::SecretData]);
        header.check(options).map(|()| Some(header))
    }
}
