//! Whether one setting is weaker than another.

use hashmill_items::algorithm::argon2::{Kind, Params};

/// Bytes in a fresh salt, as RFC 9106 recommends.
pub const SALT_LEN: usize = 16;
/// A tag of 128 bits is enough for a password, and one beyond 256 bits adds nothing.
const ENOUGH_TAG: usize = 16;
const FULL_TAG: usize = 32;

/// Whether a hash with the `stored` setting and a salt of `salt_len` bytes should be replaced by one
/// with the `wanted` setting.
///
/// That is so if the new hash would be stronger in some respect and weaker in none. The respects are
/// the memory m, the work m x t, the version, being Argon2id, and the lengths of salt and tag. The lanes
/// do not count, since they only divide the same work. A tag under 16 bytes is always replaced, since other
/// passwords match it too easily.
#[must_use]
pub fn needs_rehash(stored: &Params, salt_len: usize, wanted: &Params) -> bool {
    let measures = |params: &Params| {
        let memory = u64::from(params.memory_kib());
        [
            memory,
            memory * u64::from(params.passes()),
            params.version() as u64,
            u64::from(params.kind() == Kind::Id),
            params.tag_len().min(ENOUGH_TAG) as u64,
        ]
    };
    let (old, new) = (measures(stored), measures(wanted));
    let loses_nothing = old.iter().zip(&new).all(|(old, new)| old <= new);
    let gains = old != new || salt_len < SALT_LEN || stored.tag_len() < wanted.tag_len().min(FULL_TAG);
    stored.tag_len() < ENOUGH_TAG || loses_nothing && gains
}
