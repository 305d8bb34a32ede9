//! Answering a stream of records, for `hash`, `verify`, `password` and `audit`.
//!
//! A few workers each take a batch all the way: they read it, hash it and print it, and take turns at
//! each of these steps. While one hashes, another reads and a third prints, so a large file keeps the
//! devices busy. A single share down a pipe stays on the thread that read it, and waits for no other.
//! What is done for each record, such as parsing and formatting, is spread over the cores.

mod answerer;
mod batch;
mod chunks;
mod pool;
mod record_file;
mod turns;
mod workers;

pub use answerer::Answerer;
pub use record_file::RecordFile;
