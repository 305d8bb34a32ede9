//! A Bitcoin job's parts, and the header that each extranonce makes of them.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::fields;
use super::loss::Checked;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Extranonce {
    /// The pool's part.
    fixed: Vec<u8>,
    /// Bytes in our part.
    size: usize,
}

impl Extranonce {
    pub fn parse(fixed: &Value, size: &Value) -> Checked<Self> {
        let size = fields::whole(size).filter(|size| (2..=16).contains(size));
        let size = size.ok_or("the size of extranonce2 is not from 2 to 16")? as usize;
        Ok(Self { fixed: fields::bytes("extranonce1", fixed, 0..=64)?, size })
    }

    pub fn rolled(&self, roll: u64) -> Vec<u8> {
        u128::from(roll).to_le_bytes()[..self.size].to_vec()
    }
}

/// Everything that goes into a header.
#[derive(Debug, PartialEq)]
pub(super) struct Template {
    /// Version and previous hash, and then time and bits, in the header's byte order.
    pub before_root: Vec<u8>,
    pub after_root: Vec<u8>,
    pub coinbase: [Vec<u8>; 2],
    pub extranonce: Extranonce,
    pub branches: Vec<Vec<u8>>,
    /// How many times the pool had withdrawn all its jobs when it sent this one.
    pub generation: u64,
}

fn double_sha256(parts: &[&[u8]]) -> [u8; 32] {
    Sha256::digest(Sha256::digest(parts.concat())).into()
}

impl Template {
    pub fn has_roll(&self, roll: u64) -> bool {
        self.extranonce.size >= 8 || roll >> (8 * self.extranonce.size) == 0
    }

    /// The 80 bytes, with a nonce of zero.
    pub fn header(&self, roll: u64) -> Vec<u8> {
        let ([head, tail], extranonce) = (&self.coinbase, &self.extranonce);
        let leaf = double_sha256(&[head, &extranonce.fixed, &extranonce.rolled(roll), tail]);
        let root = self.branches.iter().fold(leaf, |node, branch| double_sha256(&[&node, branch]));
        [&self.before_root[..], &root, &self.after_root, &[0; 4]].concat()
    }
}
