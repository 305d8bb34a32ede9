//! One setting of Argon2, with what the CPU and a GPU both need of it.

use std::sync::OnceLock;

use hashmill_error::Result;
use zeroize::Zeroizing;

use super::blake2b;
use super::indexing::independent_references;
use crate::Item;
use crate::algorithm::argon2::{POW_SALT, Params, Profile};

pub(super) struct Setup {
    pub params: Params,
    /// Given for a proof of work, whose salt is a part of its input.
    pub profile: Option<Profile>,
    references: OnceLock<Result<Vec<u32>>>,
}

impl Setup {
    pub fn new(params: Params, profile: Option<Profile>) -> Self {
        Self { params, profile, references: OnceLock::new() }
    }

    pub fn references(&self) -> Result<&[u32]> {
        self.references.get_or_init(|| independent_references(&self.params)).as_deref().map_err(Clone::clone)
    }

    /// H0 (RFC 9106, section 3.2). It is always computed on the host, so no password reaches a device.
    pub fn seed(&self, item: &Item<'_>) -> Zeroizing<[u64; 8]> {
        let params = &self.params;
        let salt = if self.profile.is_some() { &item.input[..POW_SALT] } else { item.salt };
        let (tag_len, version, kind) =
            (params.tag_len() as u32, params.version() as u32, params.kind() as u32);
        let setting = [params.lanes(), tag_len, params.memory_kib(), params.passes(), version, kind]
            .map(u32::to_le_bytes);
        let parts = [item.input, salt, item.secret, item.associated_data];
        let lens = parts.map(|part| (part.len() as u32).to_le_bytes());
        let with_lens = lens.iter().zip(parts).flat_map(|(len, part)| [len, part]);
        blake2b::hash([setting.as_flattened()].into_iter().chain(with_lens))
    }
}
