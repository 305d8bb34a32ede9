//! An in-memory layer over the cache, for tuned settings and measured times.

use std::collections::HashMap;

use hashmill_device::Cache;
use hashmill_device::sync::Mutex;

/// An algorithm's name may include its parameters, so the number of keys is unbounded.
const MAX_ENTRIES: usize = 1024;

/// The category of the value, the device, and the algorithm.
pub(crate) type Key<'a> = [&'a str; 3];

/// A write-through map of short strings.
pub(crate) struct Store {
    cache: Cache,
    entries: Mutex<HashMap<[String; 3], Option<String>>>,
}

impl Store {
    pub fn new(cache: Cache) -> Self {
        Self { cache, entries: Mutex::default() }
    }

    pub fn get(&self, key: Key<'_>) -> Option<String> {
        let mut entries = self.entries.lock();
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        entries.entry(key.map(String::from)).or_insert_with(|| self.cache.recall(&key)).clone()
    }

    /// Stores `text`, and returns whether it was persisted for later processes.
    pub fn set(&self, key: Key<'_>, text: &str) -> bool {
        self.entries.lock().insert(key.map(String::from), Some(text.into()));
        self.cache.note(&key, text);
        self.cache.recall(&key).is_some_and(|stored| stored == text)
    }
}
