//! What is to be read, and for what.

use std::path::Path;
use std::str::FromStr;

use hashmill::Algorithm;
use hashmill::argon2::Params;
use zeroize::Zeroizing;

use crate::columns::Columns;
use crate::key::Key;

/// What will be done with the records, which decides the fields that each needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Hashing items.
    Hash,
    /// Checking items against a hash or a target.
    Verify,
    /// Making new hashes of passwords, with this setting.
    Password(Params),
    /// Looking at stored hashes, without their passwords.
    Audit,
}

impl Task {
    /// The keys of which a table's header has at least one.
    pub(crate) fn required_keys(self) -> &'static [Key] {
        match self {
            Self::Audit => &[Key::Phc, Key::Hash, Key::Password, Key::SecretData],
            _ => &[Key::Password, Key::Input],
        }
    }
}

/// How a file is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// One value on each line: a password, a stored hash or hex. Except among passwords, a line may also
    /// be a JSON object.
    Lines,
    /// One JSON object on each line.
    JsonLines,
    /// A JSON array of objects or of strings, or objects one after another.
    Json,
    /// A table with a header row. Commas, semicolons, tabs or bars separate its cells.
    Csv,
    /// The same, except that the writer may not use quotes.
    Tsv,
}

/// A name is not among those that are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("give one of {choices}")]
pub struct UnknownName {
    /// The known names.
    pub choices: &'static str,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of_path(path: &Path) -> Option<Self> {
        path.extension()?.to_str()?.parse().ok().filter(|&format| format != Self::Lines)
    }
}

impl FromStr for Format {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        match name.to_ascii_lowercase().as_str() {
            "lines" => Ok(Self::Lines),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "json" => Ok(Self::Json),
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            _ => Err(UnknownName { choices: "lines, jsonl, json, csv and tsv" }),
        }
    }
}

/// How to read a file. Start from [`Options::new`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// What the records are for.
    pub task: Task,
    /// Without one the file is read as [`Format::Lines`], but passwords that look like records are an error.
    pub format: Option<Format>,
    /// The file's own names for the keys.
    pub columns: Columns,
    /// The algorithm of records that name none.
    pub algorithm: Option<Algorithm>,
    /// The secret of every Argon2 record, unless it is empty.
    pub pepper: Zeroizing<Vec<u8>>,
    /// The most bytes in one record: 1 MiB by default, and never more than 1 GiB.
    pub max_record: usize,
}

impl Options {
    /// The defaults for `task`.
    pub fn new(task: Task) -> Self {
        let (columns, pepper) = Default::default();
        Self { task, format: None, columns, algorithm: None, pepper, max_record: 1 << 20 }
    }

    pub(crate) fn makes_passwords(&self) -> bool {
        matches!(self.task, Task::Password(_))
    }
}
