//! What a command adds to the stream.

use hashmill::{Engine, Item};
use hashmill_records::{Entry, RecordError};

use crate::outcome::Outcome;
use crate::remedy;
use crate::reply::Reply;

pub trait Answerer: Send + Sync + 'static {
    /// The answers to one batch.
    type Answers: Sync;

    /// The engine that batches are sized for, if anything is hashed.
    fn engine(&self) -> Option<&Engine>;

    fn answer(&self, items: &[Item<'_>]) -> Self::Answers;

    /// Writes the answer to `entry`, whose item had this `index` in its batch.
    fn print(&self, answers: &Self::Answers, index: usize, entry: &Entry<'_>, reply: Reply<'_>) -> Outcome;

    /// Writes the result of a record that has no item.
    fn print_error(&self, error: &RecordError, reply: Reply<'_>) -> Outcome {
        reply.error(&remedy::for_record(error))
    }
}
