//! The hashes of one batch, without an allocation for each.

use crate::{Engine, Error, Item, Result};

/// Bytes in the hash of every proof of work, and in most of Argon2's tags.
const USUAL_LEN: usize = 32;

/// What [`Engine::hash_packed`] gives: a hash or an error for each item.
#[must_use = "each item has its own result, which may be an error"]
pub struct Hashes(Stored);

enum Stored {
    /// Those of the usual length lie in one buffer, beside the ascending indices of the items that failed.
    Usual(Vec<[u8; USUAL_LEN]>, Vec<(usize, Error)>),
    /// An item may ask for any length, so room for that is made only once it has passed the limits.
    Mixed(Vec<Result<Vec<u8>>>),
}

impl Engine {
    /// Like [`hash`](Self::hash), but quicker for many quick items, whose hashes share one buffer.
    pub fn hash_packed(&self, items: &[Item<'_>]) -> Hashes {
        let is_unusual = |place: usize| usize::from(items[place].algorithm.hash_len() != USUAL_LEN);
        if self.runtime().threads().sum(items.len(), is_unusual) > 0 {
            return Hashes(Stored::Mixed(self.hash(items)));
        }
        let mut hashes = vec![[0; USUAL_LEN]; items.len()];
        Hashes(match self.hash_into(items, hashes.as_flattened_mut()) {
            Ok(()) => Stored::Usual(hashes, Vec::new()),
            Err(Error::Batch { failures, .. }) => Stored::Usual(hashes, failures),
            Err(error) => Stored::Mixed(vec![Err(error); items.len()]),
        })
    }
}

impl Hashes {
    /// The hash of the item at `index`, which must be in the batch.
    #[inline]
    pub fn get(&self, index: usize) -> std::result::Result<&[u8], &Error> {
        match &self.0 {
            Stored::Usual(hashes, failures) => {
                match failures.binary_search_by_key(&index, |failure| failure.0) {
                    Ok(found) => Err(&failures[found].1),
                    Err(_) => Ok(&hashes[index]),
                }
            }
            Stored::Mixed(hashes) => hashes[index].as_deref(),
        }
    }

    /// Overwrites the hashes, as befits keys that Argon2 has derived.
    #[cfg(feature = "argon2")]
    pub fn wipe(&mut self) {
        use zeroize::Zeroize;
        match &mut self.0 {
            Stored::Usual(hashes, _) => hashes.as_flattened_mut().zeroize(),
            Stored::Mixed(hashes) => hashes.iter_mut().flatten().for_each(|hash| hash[..].zeroize()),
        }
    }
}
