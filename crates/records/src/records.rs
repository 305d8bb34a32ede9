//! Parsed records. All of a block's bytes lie in one buffer, so that no record allocates.

use std::ops::Range;
use std::sync::Arc;

use hashmill::argon2::Phc;
use hashmill::{Algorithm, Claim, Item, ItemError, Target};
use zeroize::Zeroize;

use crate::binary::{HexError, append_hex};
use crate::error::RecordError;
use crate::options::Options;
use crate::split::Place;

/// A part of an [`Arena`]. A block is little longer than its longest record, so 32 bits will do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span(u32, u32);

impl Span {
    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

pub(crate) struct Arena {
    bytes: Vec<u8>,
    /// Shares are public, and too many to wipe for nothing.
    pub has_secrets: bool,
}

impl Arena {
    pub fn push(&mut self, bytes: &[u8]) -> Span {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        Span(start as u32, self.bytes.len() as u32)
    }

    pub fn push_hex(&mut self, text: &str) -> Result<Span, HexError> {
        let start = self.bytes.len();
        append_hex(text, &mut self.bytes).map(|()| Span(start as u32, self.bytes.len() as u32))
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        if self.has_secrets {
            self.bytes.zeroize();
        }
    }
}

/// An [`Entry`] whose bytes are in an arena.
pub(crate) struct Packed {
    pub algorithm: Algorithm,
    pub input: Span,
    pub height: Option<u64>,
    pub salt: Span,
    pub secret: Span,
    pub associated_data: Span,
    pub hash: Option<Span>,
    pub target: Option<Target>,
}

impl Packed {
    pub fn new(algorithm: Algorithm, input: Span) -> Self {
        let [salt, secret, associated_data] = Default::default();
        Self { algorithm, input, height: None, salt, secret, associated_data, hash: None, target: None }
    }

    /// The stored hash `phc`, with no password yet.
    pub fn stored(phc: &Phc, arena: &mut Arena) -> Self {
        let Claim { item, hash, .. } = phc.claim(&[], None);
        let [salt, associated_data, hash] =
            [item.salt, item.associated_data, hash].map(|part| arena.push(part));
        Self { salt, associated_data, hash: Some(hash), ..Self::new(item.algorithm, Span::default()) }
    }
}

struct Slot {
    place: Place,
    id: Range<usize>,
    entry: Result<Packed, Box<RecordError>>,
}

/// What a good record asks for.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// What to hash. A new password has no salt yet, and an audited hash has no input.
    pub item: Item<'a>,
    /// The claimed or stored hash.
    pub hash: Option<&'a [u8]>,
    /// A target that the hash must meet.
    pub target: Option<Target>,
}

impl<'a> Entry<'a> {
    /// The entry as a claim, if it has a hash. A share may have only a target.
    pub fn claim(&self) -> Option<Claim<'a>> {
        self.hash.map(|hash| Claim { item: self.item, hash, target: self.target })
    }

    /// Verifies it against the `actual` hash of its item. One that claims no hash has only its target to meet.
    pub fn verify(&self, actual: &[u8]) -> hashmill::Result<()> {
        let hash = self.hash.or(self.target.map(|_| actual)).ok_or(ItemError::NoClaims)?;
        Claim { item: self.item, hash, target: self.target }.verify(actual)
    }
}

/// One record of a file.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// Where it starts.
    pub place: Place,
    /// Its `id`, as JSON on one line.
    pub id: Option<&'a str>,
    /// What it asks for, or why that cannot be told.
    pub entry: Result<Entry<'a>, &'a RecordError>,
}

/// The records of one block, in order and without the blank ones.
pub struct Records {
    slots: Vec<Slot>,
    pub(crate) arena: Arena,
    ids: String,
    options: Arc<Options>,
}

impl Records {
    /// Room for `count` records that were `bytes` long as text. Decoding never makes them longer, so
    /// the arena does not move and leave a copy behind.
    pub(crate) fn new(count: usize, bytes: usize, options: Arc<Options>) -> Self {
        let arena = Arena { bytes: Vec::with_capacity(bytes), has_secrets: false };
        Self { slots: Vec::with_capacity(count), arena, ids: String::new(), options }
    }

    pub(crate) fn push(&mut self, place: Place, id: Option<&str>, entry: Result<Packed, RecordError>) {
        let start = self.ids.len();
        self.ids.extend(id);
        self.slots.push(Slot { place, id: start..self.ids.len(), entry: entry.map_err(Box::new) });
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// All of them.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        self.range(0..self.len())
    }

    /// Those with these indices.
    #[inline]
    pub fn range(&self, indices: Range<usize>) -> impl ExactSizeIterator<Item = Record<'_>> {
        self.slots[indices].iter().map(|slot| Record {
            place: slot.place,
            id: (!slot.id.is_empty()).then(|| &self.ids[slot.id.clone()]),
            entry: slot.entry.as_ref().map(|packed| self.unpack(packed)).map_err(|error| &**error),
        })
    }

    #[inline]
    fn unpack(&self, packed: &Packed) -> Entry<'_> {
        let bytes = |span: Span| &self.arena.bytes[span.range()];
        let is_peppered = matches!(packed.algorithm, Algorithm::Argon2(_)) && !self.options.pepper.is_empty();
        let item = Item {
            height: packed.height,
            salt: bytes(packed.salt),
            secret: if is_peppered { &self.options.pepper } else { bytes(packed.secret) },
            associated_data: bytes(packed.associated_data),
            ..Item::new(packed.algorithm, bytes(packed.input))
        };
        Entry { item, hash: packed.hash.map(bytes), target: packed.target }
    }
}
