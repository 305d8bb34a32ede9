//! Mapping a file's own names to keys.

use crate::key::Key;

/// Which of a file's columns, or JSON keys, mean what. By default each [`Key`] goes by its own name.
/// Letter case never matters.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    /// Names in lower case, each with its key, or with none if it is to be ignored.
    names: Vec<(String, Option<Key>)>,
}

/// Two mappings contradict each other.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ColumnError {
    /// One key is to come from two columns.
    #[error("{0} is given two columns")]
    KeyTwice(Key),
    /// One column is given two meanings.
    #[error("the column {0:?} is named twice")]
    NameTwice(String),
}

/// What a name in a file stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Key(Key),
    Ignored,
    Unknown,
}

impl Columns {
    /// Reads `key` from the column `name`. In JSON, `fields.password` names a key of an inner object.
    pub fn rename(&mut self, key: Key, name: &str) -> Result<(), ColumnError> {
        if self.is_renamed(key) { Err(ColumnError::KeyTwice(key)) } else { self.add(name, Some(key)) }
    }

    /// Passes over the column `name`, even in a share and even if it has a key's name.
    pub fn ignore(&mut self, name: &str) -> Result<(), ColumnError> {
        self.add(name, None)
    }

    fn add(&mut self, name: &str, key: Option<Key>) -> Result<(), ColumnError> {
        let name = name.trim().to_lowercase();
        if self.names.iter().any(|(known, _)| *known == name) {
            return Err(ColumnError::NameTwice(name));
        }
        self.names.push((name, key));
        Ok(())
    }

    pub(crate) fn renamed(&self) -> impl Iterator<Item = Key> {
        self.names.iter().filter_map(|&(_, key)| key)
    }

    pub(crate) fn is_renamed(&self, key: Key) -> bool {
        self.renamed().any(|renamed| renamed == key)
    }

    pub(crate) fn role(&self, name: &str) -> Role {
        let is_name = |known: &str| name.chars().flat_map(char::to_lowercase).eq(known.chars());
        match self.names.iter().find(|(known, _)| is_name(known)) {
            Some(&(_, key)) => key.map_or(Role::Ignored, Role::Key),
            // Data frames write their index under an empty name.
            None if name.is_empty() => Role::Ignored,
            None => Key::named(name).filter(|&key| !self.is_renamed(key)).map_or(Role::Unknown, Role::Key),
        }
    }

    /// Whether some mapping reaches into the JSON object under `name`.
    pub(crate) fn reaches_into(&self, name: &str) -> bool {
        self.names.iter().any(|(known, _)| {
            known.strip_prefix(&name.to_lowercase()).is_some_and(|rest| rest.starts_with('.'))
        })
    }
}
