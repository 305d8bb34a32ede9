//! What both kinds of generated code share.

use hashmill_lanes::Scalar;
use memmap2::{Mmap, MmapMut};

pub(super) type Registers = [Scalar<u32>; 9];

/// x86's `ret`.
pub(super) const RETURN: u8 = 0xc3;

/// `None` on another architecture, or if the system refuses. The memory is never writable and
/// executable at once.
pub(super) fn executable(code: &[u8]) -> Option<Mmap> {
    let mut map = cfg!(target_arch = "x86_64").then(|| MmapMut::map_anon(code.len()))?.ok()?;
    map.copy_from_slice(code);
    map.make_exec().ok()
}
