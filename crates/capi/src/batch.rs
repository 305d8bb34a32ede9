//! What all batches share: a bad item spoils no other, and one status sums up the rest.

use std::ffi::c_int;

use hashmill::{Engine, Error, Item, ItemError};

use crate::pointers::Output;
use crate::status::{Failure, HASHMILL_OK, Result, caught, guard};

/// Gives `run` the items that could be read, and puts its answers back in their places.
pub(crate) fn answer<T: Copy, R>(
    items: &[Result<T>],
    run: impl FnOnce(&[T]) -> Vec<hashmill::Result<R>>,
) -> Vec<Result<R>> {
    in_their_places(items, run(&items.iter().flatten().copied().collect::<Vec<T>>()).into_iter())
}

fn in_their_places<T, R>(
    items: &[Result<T>],
    mut answers: impl Iterator<Item = hashmill::Result<R>>,
) -> Vec<Result<R>> {
    let mut next = || answers.next().expect("the library answers every item");
    items.iter().map(|item| item.as_ref().map_err(Failure::clone).and_then(|_| Ok(next()?))).collect()
}

/// Hashes the item of each entry that could be read, and lends `finish` those entries with their hashes. The
/// hashes are then wiped, since some may be keys.
pub(crate) fn with_hashes<'a, T, R>(
    engine: &Engine,
    entries: &[Result<T>],
    item: impl Fn(&T) -> Item<'a>,
    finish: impl FnOnce(Vec<Result<(&T, &[u8])>>) -> R,
) -> R {
    let mut hashes = engine.hash_packed(&entries.iter().flatten().map(item).collect::<Vec<_>>());
    let hashed = |(index, entry)| Ok((entry, hashes.get(index).map_err(Error::clone)?));
    let outcome = finish(in_their_places(entries, entries.iter().flatten().enumerate().map(hashed)));
    hashes.wipe();
    outcome
}

/// Fails if `count` is 0: a verification of nothing must not return HASHMILL_OK.
pub(crate) fn ensure_claims(count: usize) -> Result<()> {
    if count == 0 { Err(Error::from(ItemError::NoClaims).into()) } else { Ok(()) }
}

/// [`guard`] for a batch, whose `work` gives each item's outcome. If the call fails as a whole, every item
/// gets that status, so that none is left looking like a success.
///
/// # Safety
///
/// `results` is null, or has room for `count` statuses.
pub(crate) unsafe fn guard_each(
    results: *mut c_int,
    count: usize,
    work: impl FnOnce() -> Result<Vec<Result<()>>>,
) -> c_int {
    guard(|| {
        // SAFETY: the caller answers for it.
        let results =
            unsafe { Output::array(results, if results.is_null() { 0 } else { count }, "results") }?;
        let outcomes = caught(work).inspect_err(|failure| results.fill(std::iter::repeat(failure.status)))?;
        let failures = || outcomes.iter().map(|outcome| outcome.as_ref().err());
        results.fill(failures().map(|failure| failure.map_or(HASHMILL_OK, |failure| failure.status)));
        let numbered = failures().enumerate().filter_map(|(index, failure)| Some((index, failure?)));
        match numbered.min_by_key(|(_, failure)| failure.status > HASHMILL_OK) {
            None => Ok(()),
            Some((_, only)) if count == 1 => Err(only.clone()),
            Some((index, first)) => {
                Err(Failure::new(first.status, format!("item {index}: {}", first.message)))
            }
        }
    })
}
