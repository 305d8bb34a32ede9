//! What passes between a client and its user.

use std::sync::Arc;
use std::time::Duration;

use crate::Address;

/// What a share must meet, as the pool wrote it.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// CryptoNote's 4 or 8 little-endian bytes, which are not all zero.
    Bytes(Vec<u8>),
    /// Bitcoin's difficulty, which is positive and finite.
    Difficulty(f64),
}

/// One input to try nonces on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Work {
    /// The pool's name for the job, for display. It may hold control characters.
    pub job: String,
    /// The name of the proof of work.
    pub algorithm: String,
    /// The blob or header. All four bytes of its nonce are to be replaced, little-endian.
    pub blob: Vec<u8>,
    /// The block's height, if the pool gave it.
    pub height: Option<u64>,
    /// What a share must meet.
    pub target: Target,
}

/// A nonce whose hash meets the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    /// The nonce.
    pub nonce: u32,
    /// Its hash.
    pub hash: [u8; 32],
}

/// What became of a share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The pool credited it.
    Accepted,
    /// The pool refused it, for this reason.
    Rejected(String),
    /// It outlived its job or its connection.
    Stale(String),
}

/// Something that has happened. Text from a pool is cut short and has the password masked, but may
/// hold control characters.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// This pool has accepted the login.
    Connected(Address),
    /// A pool could not be reached, or its connection has ended.
    Disconnected {
        /// Which.
        pool: Address,
        /// Why.
        reason: String,
    },
    /// A preferred pool was tried from a backup, and does not work yet. The backup is kept.
    Unavailable {
        /// Which.
        pool: Address,
        /// Why.
        reason: String,
    },
    /// Every pool has failed, and the next attempt comes after this long.
    Pausing(Duration),
    /// A job has replaced the one before.
    Job(Arc<Work>),
    /// Every nonce of this job has been tried, so there is no work until the next.
    Exhausted(Arc<Work>),
    /// The fate of shares is known. Each reported share is counted in one such event.
    Shares {
        /// What they were found on.
        work: Arc<Work>,
        /// Who found them.
        device: String,
        /// How many. Only shares that were never sent come several at a time.
        count: u64,
        /// Their fate.
        verdict: Verdict,
    },
    /// The pool has said something for the user to read, or sent an error that is about no share.
    Message(String),
}
