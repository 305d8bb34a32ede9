//! One hash, and batches of them.

use std::ffi::{CString, c_char, c_int};
use std::sync::LazyLock;

use hashmill::argon2::{Kind, Params};
use hashmill::{Algorithm, Item, ItemError, ShapeError};

use crate::batch::{guard_each, with_hashes};
use crate::engine::{engine_of, hashmill_engine};
use crate::pointers::{Output, array, array_mut, named, optional, overlaps};
use crate::status::{Failure, Result, guard, guard_value};

/// Bytes in the hash of every proof of work.
pub(crate) const HASH_LEN: usize = 32;

/// Some bytes of the caller's. All zeros means none.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hashmill_bytes {
    pub data: *const u8,
    pub length: usize,
}

/// A setting of Argon2.
#[repr(C)]
pub struct hashmill_argon2_params {
    /// RFC 9106's m.
    pub memory_kib: u32,
    /// Its t.
    pub passes: u32,
    /// Its p.
    pub lanes: u32,
    /// 16, or 19 if this is 0.
    pub version: u32,
    /// Bytes in the tag, or 32 if this is 0.
    pub tag_length: u32,
}

/// What "argon2d", "argon2i" and "argon2id" need beside their input.
#[repr(C)]
pub struct hashmill_argon2 {
    pub params: hashmill_argon2_params,
    /// At least 8 bytes.
    pub salt: hashmill_bytes,
    /// The pepper, or all zeros (NULL) for none. An empty one that is not NULL is an error.
    pub secret: hashmill_bytes,
    pub associated_data: hashmill_bytes,
}

/// One thing to hash.
#[repr(C)]
pub struct hashmill_item {
    /// An algorithm's name or alias, in any letter case.
    pub algo: *const c_char,
    pub input: hashmill_bytes,
    /// The block's height, which "cn/r" needs and the rest ignore.
    pub height: u64,
    /// NULL for a proof of work.
    pub argon2: *const hashmill_argon2,
}

impl hashmill_bytes {
    pub(crate) unsafe fn get<'a>(self, name: &str) -> Result<&'a [u8]> {
        // SAFETY: the caller answers for it.
        unsafe { array(self.data, self.length, name) }
    }
}

impl hashmill_argon2_params {
    pub(crate) fn get(&self, kind: Kind) -> hashmill::Result<Params> {
        let params = Params::new(kind, self.memory_kib, self.passes, self.lanes)?;
        let params = if self.version == 0 { params } else { params.with_version(self.version.try_into()?) };
        if self.tag_length == 0 { Ok(params) } else { params.with_tag_len(self.tag_length as usize) }
    }
}

/// An item of a proof of work.
fn plain(algorithm: Algorithm, input: &[u8], height: u64) -> Result<Item<'_>> {
    if let Algorithm::Argon2(_) = algorithm {
        let cause = format!("{algorithm} needs parameters and a salt, in the `argon2` of a hashmill_item");
        return Err(Failure::argument(cause));
    }
    Ok(Item { height: Some(height), ..Item::new(algorithm, input) })
}

impl hashmill_item {
    pub(crate) unsafe fn get<'a>(&self) -> Result<Item<'a>> {
        // SAFETY: the caller answers for every pointer in it.
        unsafe {
            let (algorithm, input) = (named(self.algo, "algo")?, self.input.get("input")?);
            match (algorithm, optional(self.argon2, "argon2")?) {
                (_, None) => plain(algorithm, input, self.height),
                (Algorithm::Argon2(_), Some(given))
                    if given.secret.length == 0 && !given.secret.data.is_null() =>
                {
                    Err(hashmill::Error::from(ItemError::EmptyPepper).into())
                }
                (Algorithm::Argon2(usual), Some(given)) => Ok(Item {
                    salt: given.salt.get("salt")?,
                    secret: given.secret.get("secret")?,
                    associated_data: given.associated_data.get("associated_data")?,
                    ..Item::new(Algorithm::Argon2(given.params.get(usual.kind())?), input)
                }),
                _ => Err(Failure::argument(format!(
                    "{algorithm} has its own setting, so `argon2` must be NULL"
                ))),
            }
        }
    }
}

/// The name of each algorithm in turn, and NULL after the last.
#[unsafe(no_mangle)]
pub extern "C" fn hashmill_algorithm_name(index: usize) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| {
        Algorithm::all().iter().flat_map(|algorithm| CString::new(algorithm.name())).collect()
    });
    NAMES.get(index).map_or(std::ptr::null(), |name| name.as_ptr())
}

/// The hash of one input under a proof of work, such as "cn/r", "argon2/chukwa" or "bastion". Only "cn/r"
/// uses the `height`. `hash` may be the input's own memory, and is left alone after a failure.
///
/// cbindgen:ptrs-as-arrays=[[hash;32]]
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_hash(
    engine: *mut hashmill_engine,
    algo: *const c_char,
    input: *const u8,
    length: usize,
    height: u64,
    hash: *mut u8,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (engine, algorithm, input, hash) = unsafe {
            let hash = Output::array(hash, HASH_LEN, "hash")?;
            (engine_of(engine)?, named(algo, "algo")?, array(input, length, "input")?, hash)
        };
        hash.fill(engine.hash(&[plain(algorithm, input, height)?]).remove(0)?);
        Ok(())
    })
}

/// The same for `count` inputs of `length` bytes each, which lie end to end. `hashes` gets 32 bytes for each,
/// and must not overlap them. This is the fastest form of batch, and holds no pointers to pin.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_hash_many(
    engine: *mut hashmill_engine,
    algo: *const c_char,
    inputs: *const u8,
    length: usize,
    count: usize,
    height: u64,
    hashes: *mut u8,
) -> c_int {
    /// Items are described to the library this many at a time, which bounds the memory that takes.
    const AT_ONCE: usize = 1 << 20;
    guard(|| {
        let output_len = count.saturating_mul(HASH_LEN);
        // SAFETY: the header's rules.
        let (engine, algorithm, inputs) = unsafe {
            (engine_of(engine)?, named(algo, "algo")?, array(inputs, length.saturating_mul(count), "inputs")?)
        };
        // SAFETY: the header's rules. Nothing is written through it before the overlap is ruled out.
        unsafe { Output::array(hashes, output_len, "hashes") }?;
        if overlaps(hashes, output_len, inputs) {
            return Err(ShapeError::Overlap { first: "`hashes`", second: "`inputs`" }.into());
        }
        // SAFETY: the header's rules, and the check above.
        let (hashes, model) =
            (unsafe { array_mut(hashes, output_len, "hashes") }?, plain(algorithm, &[], height)?);
        for (first, hashes) in (0..).step_by(AT_ONCE).zip(hashes.chunks_mut(AT_ONCE * HASH_LEN)) {
            let item = |index: usize| Item { input: &inputs[(first + index) * length..][..length], ..model };
            let items = engine.runtime().threads().map(hashes.len() / HASH_LEN, item);
            engine.hash_into(&items, hashes)?;
        }
        Ok(())
    })
}

/// Hashes `count` items, whose algorithms, lengths and settings mix freely. Hash `i` starts at byte
/// `i * stride` of `hashes`, and zeros fill the rest of its `stride` bytes, or all if it failed.
///
/// Every batch that has `results` goes like this. A bad item spoils no other. `results` is NULL, or gets a
/// status for each item. The call returns the first error among those, or else the first negative answer, or
/// else HASHMILL_OK; the message is that item's, and gives its index if there are several.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_hash_items(
    engine: *mut hashmill_engine,
    items: *const hashmill_item,
    count: usize,
    hashes: *mut u8,
    stride: usize,
    results: *mut c_int,
) -> c_int {
    let work = || {
        // SAFETY: the header's rules.
        let (engine, items, output) = unsafe {
            let output = Output::array(hashes, count.saturating_mul(stride), "hashes")?;
            (engine_of(engine)?, array(items, count, "items")?, output)
        };
        let read = |item: &hashmill_item| {
            // SAFETY: the header's rules.
            let item = unsafe { item.get() }?;
            ShapeError::ensure_within(
                "the stride of these hashes",
                item.algorithm.hash_len(),
                usize::MAX,
                stride,
            )?;
            Ok(item)
        };
        let items: Vec<_> = items.iter().map(read).collect();
        Ok(with_hashes(
            engine,
            &items,
            |&item| item,
            |hashed| {
                output.fill_slots(
                    stride,
                    hashed.iter().map(|each| each.iter().flat_map(|each| each.1).copied()),
                );
                hashed.into_iter().map(|each| each.map(drop)).collect()
            },
        ))
    };
    // SAFETY: the header's rules.
    unsafe { guard_each(results, count, work) }
}

/// How many items of `algo` to pass at once to keep the running devices full, or 0 on failure. It asks the
/// system how much memory is free, so keep the answer.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_preferred_batch(
    engine: *mut hashmill_engine,
    algo: *const c_char,
) -> usize {
    // SAFETY: the header's rules.
    guard_value(0, || unsafe { Ok(engine_of(engine)?.preferred_batch(named(algo, "algo")?)) })
}
