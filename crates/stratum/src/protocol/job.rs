//! A job of either dialect, and the work that can be made of it.

use std::ops::Range;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::template::Template;
use crate::Work;

#[derive(Debug, PartialEq)]
pub(crate) struct Job {
    /// As the pool wrote it.
    pub(super) id: String,
    /// The work of the first extranonce, with a nonce of zero.
    pub first: Arc<Work>,
    /// The nonces that are ours to try. Their number is a power of two.
    pub(super) nonces: Range<u64>,
    /// What further headers are made from. CryptoNote has only the one blob.
    pub(super) template: Option<Template>,
}

impl Job {
    /// The same for two jobs that differ only in name, target or algorithm, since a pool may take a
    /// nonce that comes twice on one blob for a duplicate.
    pub fn key(&self) -> [u8; 32] {
        Sha256::digest(&self.first.blob).into()
    }

    pub fn nonces_from(&self, skipped: u32) -> Range<u64> {
        let Range { start, end } = self.nonces;
        start + u64::from(skipped) % (end - start)..end
    }

    /// The work after `roll` extranonces have been used up, if any is left.
    pub fn work(&self, roll: u64) -> Option<Arc<Work>> {
        if roll == 0 {
            return Some(self.first.clone());
        }
        let template = self.template.as_ref().filter(|template| template.has_roll(roll))?;
        Some(Arc::new(Work { blob: template.header(roll), ..Work::clone(&self.first) }))
    }
}
