//! A directory of compiled programs that can be shared between processes, corrupted or deleted at any time.

mod permissions;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use sha2::{Digest, Sha256};

use self::permissions::AccessError;

/// The first part of the key of every text entry. Drivers trust a compiled program, so safe code must not be able to
/// overwrite one.
const TEXT_NAMESPACE: &str = "note";

/// Stores compiled programs, tuned settings and measured times between runs.
///
/// An entry is named by the SHA-256 of its key, starts with a checksum of key and contents, and is written to a
/// temporary file and then renamed. One that is missing, corrupt or cannot be written only costs time.
///
/// Compiled programs are executable code, so on Unix a directory or entry that another user can modify is not used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    directory: Option<PathBuf>,
    /// The directory that tests share stores only compiled programs.
    is_for_tests: bool,
}

impl Default for Cache {
    /// The directory named by `HASHMILL_CACHE`, or else `hashmill` in the user's cache directory.
    ///
    /// With the feature `testing`, `HASHMILL_TEST_CACHE` takes precedence. That directory stores only compiled
    /// programs, so that one test's measured times and tuned settings cannot affect another.
    fn default() -> Self {
        Self::from_environment(|name| {
            std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
        })
    }
}

fn digest<P: AsRef<[u8]>>(parts: &[P]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

impl Cache {
    /// Stores nothing.
    pub const NONE: Self = Self { directory: None, is_for_tests: false };

    /// A cache in `directory`, which the first write creates with access for its owner only.
    pub fn at(directory: impl Into<PathBuf>) -> Self {
        Self { directory: Some(directory.into()), is_for_tests: false }
    }

    fn from_environment(get_path: impl Fn(&str) -> Option<PathBuf>) -> Self {
        #[cfg(feature = "testing")]
        if let Some(directory) = get_path("HASHMILL_TEST_CACHE") {
            return Self { is_for_tests: true, ..Self::at(directory) };
        }
        let get_default = || Some(directories::BaseDirs::new()?.cache_dir().join("hashmill"));
        get_path("HASHMILL_CACHE").or_else(get_default).map_or(Self::NONE, Self::at)
    }

    /// The text that was last stored under `key`, if its checksum is valid.
    pub fn recall(&self, key: &[&str]) -> Option<String> {
        String::from_utf8((!self.is_for_tests).then(|| self.read(&[&[TEXT_NAMESPACE], key].concat()))??).ok()
    }

    /// Stores `text` under `key`, if possible. No key collides with that of a compiled program.
    pub fn note(&self, key: &[&str], text: &str) {
        if !self.is_for_tests {
            self.write(&[&[TEXT_NAMESPACE], key].concat(), text.as_bytes());
        }
    }

    /// The contents that were last written under `key`, if their checksum is valid.
    pub(crate) fn read(&self, key: &[&str]) -> Option<Vec<u8>> {
        let name = digest(key);
        let entry = read_entry(self.directory.as_ref()?, name)
            .inspect_err(|error| self.warn_if_insecure(error))
            .ok()?;
        let (checksum, contents) = entry.split_first_chunk()?;
        (*checksum == digest(&[&name[..], contents])).then(|| contents.to_vec())
    }

    /// Stores `contents` under `key`, if possible.
    pub(crate) fn write(&self, key: &[&str], contents: &[u8]) {
        let Some(directory) = &self.directory else { return };
        if let Err(error) =
            write_entry(directory, digest(key), contents).inspect_err(|error| self.warn_if_insecure(error))
        {
            tracing::debug!("cannot write to the cache in {}: {error}", directory.display());
        }
    }

    /// Warns at most once in a process. Tests assert on their output, and a checkout may belong to another user.
    fn warn_if_insecure(&self, error: &AccessError) {
        static WARNING: Once = Once::new();
        if matches!(error, AccessError::Insecure(_)) && !self.is_for_tests {
            WARNING.call_once(|| {
                tracing::warn!("the cache is not used: {error}; set HASHMILL_CACHE to a private directory")
            });
        }
    }
}

fn read_entry(directory: &Path, name: [u8; 32]) -> Result<Vec<u8>, AccessError> {
    let path = permissions::resolve_private_directory(directory)?.join(const_hex::encode(name));
    // An entry from a time when the directory was writable is a miss, which the next write replaces.
    if !permissions::is_private_file(&path)? {
        return Err(io::Error::from(io::ErrorKind::PermissionDenied).into());
    }
    Ok(std::fs::read(path)?)
}

fn write_entry(directory: &Path, name: [u8; 32], contents: &[u8]) -> Result<(), AccessError> {
    permissions::create_private_directory(directory)?;
    let directory = permissions::resolve_private_directory(directory)?;
    // `tempfile` gives the file mode 600.
    let mut file = tempfile::NamedTempFile::new_in(&directory)?;
    file.write_all(&digest(&[&name[..], contents]))?;
    file.write_all(contents)?;
    file.persist(directory.join(const_hex::encode(name))).map_err(io::Error::from)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: [&str; 4] = ["source", "options", "device", "driver"];

    #[test]
    fn any_change_to_the_key_misses() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::at(directory.path());
        cache.write(&KEY, b"binary");
        assert_eq!(cache.read(&KEY).unwrap(), b"binary");
        for part in 0..KEY.len() {
            let mut key = KEY;
            key[part] = "other";
            assert_eq!(cache.read(&key), None);
        }
        assert_eq!(cache.read(&["sourceo", "ptions", "device", "driver"]), None);
    }

    #[test]
    fn text_never_overwrites_a_program() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::at(directory.path());
        cache.write(&KEY, b"binary");
        cache.note(&KEY, "text");
        assert_eq!(
            (cache.read(&KEY).unwrap(), cache.recall(&KEY).unwrap()),
            (b"binary".into(), "text".into())
        );
    }

    #[test]
    fn a_truncated_or_modified_entry_misses() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::at(directory.path());
        cache.write(&KEY, b"binary");
        let path = directory.path().join(const_hex::encode(digest(&KEY)));
        let whole = std::fs::read(&path).unwrap();
        for offset in 0..whole.len() {
            let mut changed = whole.clone();
            changed[offset] ^= 1;
            for damaged in [&whole[..offset], &changed] {
                std::fs::write(&path, damaged).unwrap();
                assert_eq!(cache.read(&KEY), None);
            }
        }
    }

    #[test]
    fn a_reader_sees_one_writer_or_the_other() {
        let directory = tempfile::tempdir().unwrap();
        let cache = &Cache::at(directory.path());
        cache.write(&KEY, &[1; 50_000]);
        std::thread::scope(|scope| {
            for byte in [1, 2] {
                scope.spawn(move || (0..50).for_each(|_| cache.write(&KEY, &[byte; 50_000])));
            }
            for _ in 0..100 {
                let contents = cache.read(&KEY).unwrap();
                assert!(contents == [1; 50_000] || contents == [2; 50_000]);
            }
        });
        assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 1);
    }

    #[test]
    fn test_cache_takes_precedence_and_stores_only_programs() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::from_environment(|name| Some(root.path().join(name)));
        let directory = root.path().join("HASHMILL_TEST_CACHE");
        cache.write(&KEY, b"binary");
        cache.note(&KEY, "text");
        assert_eq!((cache.read(&KEY).unwrap(), directory.read_dir().unwrap().count()), (b"binary".into(), 1));
        Cache::at(&directory).note(&KEY, "text");
        assert_eq!(cache.recall(&KEY), None);

        let cache = Cache::from_environment(|name| (name == "HASHMILL_CACHE").then(|| root.path().into()));
        assert_eq!(cache, Cache::at(root.path()));
    }

    #[test]
    fn an_unwritable_directory_stores_nothing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache::at(file.path().join("below-a-file"));
        cache.write(&KEY, b"binary");
        assert_eq!(cache.read(&KEY), None);
    }
}
