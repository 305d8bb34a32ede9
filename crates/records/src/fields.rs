//! One record's values by key, whether they came from a JSON object or from a table's row.

use std::borrow::Cow;

use crate::cells::{Cell, Dialect};
use crate::columns::Columns;
use crate::datum::Datum;
use crate::error::RecordError;
use crate::key::Key;
use crate::password;

type Result<T> = std::result::Result<T, RecordError>;

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    /// Well-formed JSON, not yet unescaped.
    Json(&'a str),
    Cell(Cell<'a>, Dialect),
    Datum(Datum<'a>),
}

#[derive(Default)]
pub(crate) struct Fields<'a> {
    values: [Option<Value<'a>>; Key::COUNT],
    /// The position, from 1, of the first field that has no key.
    pub unknown: Option<usize>,
    repeated: Option<Key>,
    /// The JSON objects and arrays that have no key.
    pub nested: Vec<&'a str>,
}

/// The text of the well-formed JSON string `json`. `None` if it has half a surrogate pair.
pub(crate) fn unescape(json: &str) -> Option<Cow<'_, str>> {
    match memchr::memchr(b'\\', json.as_bytes()).is_some() {
        true => serde_json::from_str::<String>(json).ok().map(Cow::Owned),
        false => Some(json[1..json.len() - 1].into()),
    }
}

impl<'a> Fields<'a> {
    pub fn set(&mut self, key: Key, value: Value<'a>) {
        if self.values[key as usize].replace(value).is_some() {
            self.repeated = Some(key);
        }
    }

    /// Fails on a repeated key, and on a misspelt mapping, which could leave a threshold or a pepper unused.
    pub fn check_keys(&self, columns: &Columns) -> Result<()> {
        let missing = columns.renamed().find(|&key| !self.names(key)).map(RecordError::MissingRenamed);
        self.repeated.map(RecordError::Repeated).or(missing).map_or(Ok(()), Err)
    }

    /// Whether the record has the key, even if it is null.
    pub fn names(&self, key: Key) -> bool {
        self.values[key as usize].is_some()
    }

    pub fn names_any(&self, keys: &[Key]) -> bool {
        keys.iter().any(|&key| self.names(key))
    }

    /// Whether the key's value comes from the caller, not from a file.
    pub fn is_in_memory(&self, key: Key) -> bool {
        matches!(self.values[key as usize], Some(Value::Datum(_)))
    }

    pub fn inherit_id(&mut self, parent: &Self) {
        self.values[Key::Id as usize] = parent.get(Key::Id).or(self.get(Key::Id));
    }

    #[inline]
    pub fn has(&self, key: Key) -> bool {
        self.get(key).is_some()
    }

    /// The value, unless it is null. In a table that is an empty cell or a database's word for one.
    #[inline]
    fn get(&self, key: Key) -> Option<Value<'a>> {
        let is_null = |value: &Value<'_>| match *value {
            Value::Json(json) => json == "null",
            Value::Datum(datum) => datum.is_null(),
            Value::Cell(Cell { bytes: b"\\N", is_quoted: false }, _) => true,
            // Spaces and those words are good passwords and names.
            Value::Cell(cell, _) if matches!(key, Key::Password | Key::Id) => cell.bytes.is_empty(),
            Value::Cell(cell, _) => matches!(cell.bytes.trim_ascii(), b"" | b"NULL" | b"NA"),
        };
        self.values[key as usize].filter(|value| !is_null(value))
    }

    #[inline]
    pub fn text(&self, key: Key) -> Result<Option<Cow<'a, str>>> {
        let text = |value| match value {
            Value::Cell(cell, _) => {
                str::from_utf8(cell.bytes).map(Cow::Borrowed).map_err(|_| RecordError::NotText(Some(key)))
            }
            Value::Json(json) if json.starts_with('"') => {
                unescape(json).ok_or(RecordError::NotText(Some(key)))
            }
            Value::Json(json) if json.starts_with(['{', '[']) => Err(RecordError::Nested(key)),
            Value::Datum(Datum::Text(text)) => Ok(text.into()),
            Value::Datum(Datum::Bytes(bytes)) if matches!(key, Key::Phc | Key::Algo) => {
                str::from_utf8(bytes).map(Cow::Borrowed).map_err(|_| RecordError::NotText(Some(key)))
            }
            Value::Datum(Datum::Bytes(bytes)) if matches!(key, Key::Hash | Key::Salt | Key::Target) => {
                Ok(const_hex::encode(bytes).into())
            }
            Value::Json(_) | Value::Datum(_) => Err(RecordError::WrongType(key)),
        };
        self.get(key).map(text).transpose()
    }

    /// The value, if it was given as bytes.
    #[inline]
    pub fn bytes(&self, key: Key) -> Option<&'a [u8]> {
        let Some(Value::Datum(Datum::Bytes(bytes))) = self.values[key as usize] else { return None };
        Some(bytes)
    }

    /// A value as it is written, without quotes if it has them. Exporters often quote numbers, and
    /// documents inside a record.
    pub fn literal(&self, key: Key) -> Result<Option<Cow<'a, str>>> {
        match self.get(key) {
            Some(Value::Json(json)) if !json.starts_with('"') => Ok(Some(json.into())),
            Some(Value::Datum(Datum::Whole(number))) => Ok(Some(number.to_string().into())),
            Some(Value::Datum(Datum::Float(number))) => Ok(Some(number.to_string().into())),
            _ => self.text(key),
        }
    }

    /// A number as it is written.
    pub fn digits(&self, key: Key) -> Result<Option<Cow<'a, str>>> {
        // Semicolons separate cells where the comma is the decimal sign, and there a point marks thousands.
        if let Some(Value::Cell(cell, Dialect { separator: b';', .. })) = self.get(key)
            && let [b'1'..=b'9', middle @ .., b'.', _, _, _] = cell.bytes.trim_ascii()
            && middle.len() <= 2
        {
            return Err(RecordError::Thousands(key));
        }
        self.literal(key)
    }

    pub fn number<T: TryFrom<u64>>(&self, key: Key) -> Result<Option<T>> {
        let whole = |digits: &str| {
            // A column with gaps comes out of a data frame as floats, which are exact below 2^53.
            let is_exact = |float: &f64| float.fract() == 0.0 && (0.0..2f64.powi(53)).contains(float);
            digits.parse().ok().or_else(|| digits.parse().ok().filter(is_exact).map(|float| float as u64))
        };
        let number = |digits: Cow<'_, str>| {
            let number = whole(digits.trim()).and_then(|number| number.try_into().ok());
            number.ok_or(RecordError::NotANumber(key, 8 * size_of::<T>()))
        };
        self.digits(key)?.map(number).transpose()
    }

    pub fn password(&self) -> Result<Option<Cow<'a, str>>> {
        let Some(text) = self.text(Key::Password)? else { return Ok(None) };
        if let Some(Value::Cell(cell, dialect)) = self.get(Key::Password) {
            password::check_cell(&text, cell, dialect)?;
        }
        password::check_text(&text)?;
        Ok(Some(text))
    }

    /// The `id` as JSON. A cell's is always a string, so that `007` keeps its zeros.
    pub fn id(&self) -> Result<Option<Cow<'a, str>>> {
        Ok(match self.get(Key::Id) {
            // Outside its strings, the only control characters in JSON are white space.
            Some(Value::Json(json)) if json.contains(['\t', '\r', '\n']) => {
                Some(json.replace(['\t', '\r', '\n'], " ").into())
            }
            Some(Value::Json(json)) => Some(json.into()),
            _ => self.text(Key::Id)?.map(|text| serde_json::Value::from(text).to_string().into()),
        })
    }
}
