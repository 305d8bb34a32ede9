//! Parsing a block of records.

use std::num::NonZeroU64;
use std::sync::Arc;

use crate::cells::RowParser;
use crate::credential::is_stored_hash;
use crate::error::{PasswordFault, RecordError};
use crate::fields::{Fields, unescape};
use crate::header::Header;
use crate::options::{Format, Options, Task};
use crate::records::Records;
use crate::split::{Place, Text, Texts};
use crate::{item, nested, object};

/// Consecutive records that are not parsed yet.
pub struct Block {
    pub(crate) texts: Texts,
    pub(crate) header: Option<Arc<Header>>,
    pub(crate) options: Arc<Options>,
}

impl Block {
    /// How many records it has, blank ones included.
    pub fn count(&self) -> usize {
        self.texts.count()
    }

    /// Bytes of the file that it covers.
    pub fn bytes(&self) -> usize {
        self.texts.bytes()
    }

    /// Parses every record.
    pub fn parse(self) -> Records {
        let mut records = Records::new(self.count(), self.bytes(), self.options.clone());
        let mut table = self.header.as_ref().map(|header| (header, RowParser::new(header.dialect.separator)));
        for text in self.texts.iter() {
            let parsed = match &mut table {
                Some((header, parser)) => (text.to_bytes().and_then(|row| header.read(&parser.parse(row)?)))
                    .map(|row| row.iter().for_each(|fields| self.push(text.place, fields, &mut records))),
                None => self.parse_line(text, &mut records),
            };
            if let Err(error) = parsed {
                records.push(text.place, None, Err(error));
            }
        }
        records
    }

    fn push(&self, place: Place, fields: &Fields<'_>, records: &mut Records) {
        let entry = item::from_fields(fields, &self.options, &mut records.arena);
        match fields.id() {
            Ok(id) => records.push(place, id.as_deref(), entry),
            Err(error) => records.push(place, None, Err(error)),
        }
    }

    /// Parses a line or a JSON value.
    fn parse_line(&self, text: Text<'_>, records: &mut Records) -> Result<(), RecordError> {
        let (options, line) = (&*self.options, text.to_str()?);
        let (is_json, is_plain) =
            (options.format == Some(Format::Json), matches!(options.format, None | Some(Format::Lines)));
        let value = match line.trim().as_bytes() {
            _ if is_plain && options.makes_passwords() => {
                Some(line).filter(|line| !line.contains(['\r', '\0'])).ok_or(PasswordFault::Control)?.into()
            }
            // In a list of stored hashes, a blank line is a user without one.
            [] if !is_plain || options.task != Task::Audit => return Ok(()),
            bytes if !is_json && memchr::memchr(b'\r', bytes).is_some() => return Err(RecordError::BareCr),
            // A stored hash's prefix starts with a brace too.
            bytes @ [b'{', next, ..] if !next.is_ascii_alphabetic() || !is_stored_hash(bytes) => {
                return self.parse_object(line.trim(), text.place, records);
            }
            [b'"', ..] if is_json => {
                serde_json::from_str::<serde::de::IgnoredAny>(line)?;
                unescape(line.trim()).ok_or(RecordError::NotText(None))?
            }
            _ if is_json || options.makes_passwords() => return Err(RecordError::NotAnObject),
            _ => line.trim().into(),
        };
        let entry = item::from_value(&value, options, &mut records.arena);
        records.push(text.place, None, entry);
        Ok(())
    }

    /// Parses a record, or a document that has records in its arrays.
    fn parse_object(&self, json: &str, place: Place, records: &mut Records) -> Result<(), RecordError> {
        let mut fields = Fields::default();
        object::read(json, &self.options.columns, &mut fields)?;
        let inner = nested::find_records(&fields, &self.options.columns, 0);
        if inner.is_empty() {
            self.push(place, &fields, records);
        }
        for (number, mut record) in (1..).zip(inner) {
            // An element of the file's own array is a user, with credentials inside.
            place.element.inspect(|_| record.inherit_id(&fields));
            self.push(
                Place { element: place.element.or(NonZeroU64::new(number)), ..place },
                &record,
                records,
            );
        }
        Ok(())
    }
}
