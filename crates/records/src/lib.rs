//! Reads what hashmill is asked to hash or verify, as databases, data frames and spreadsheets export it.
//!
//! ```
//! use hashmill::Engine;
//! use hashmill_records::{Format, Options, Reader, Task};
//!
//! let table = "ID;PHC;Password\n\
//!     7;{argon2}$argon2id$v=19$m=256,t=2,p=1$qMdBB+ZssOSys/TVjYLKYw$\
//!     PG9bqmcvn3SGRe54UgGNrkzSwpOkCuD6qeV5+XN1V3s;e52irqw3d";
//! let mut options = Options::new(Task::Verify);
//! options.format = Some(Format::Csv);
//! let engine = Engine::auto()?;
//! for block in Reader::new(table.as_bytes(), options) {
//!     let records = block?.parse();
//!     let claims: Vec<_> = records.iter().filter_map(|record| record.entry.ok()?.claim()).collect();
//!     assert_eq!(engine.verify(&claims), [Ok(())]);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Reading has two steps. A [`Reader`] only finds where each record ends, which is quick, and hands out
//! [`Block`]s. These can be parsed on any thread. A fault of one record is a [`RecordError`] and spoils no
//! other; a fault of the whole file is a [`FileError`] and ends the reading.
//!
//! No error quotes the input, since any part of it may be a password in the wrong place. The read
//! buffers and the parsed bytes are wiped when they are dropped. The short-lived copies made by
//! unescaping and by decoding UTF-16 are not; a wiping allocator covers those too.

mod binary;
mod block;
mod cells;
mod columns;
mod credential;
mod datum;
mod error;
mod fields;
mod header;
mod in_memory;
mod item;
mod key;
mod keycloak;
mod lookalike;
mod nested;
mod object;
mod options;
mod password;
mod prefix;
mod reader;
mod records;
mod split;
mod stored;

pub use binary::{HexError, parse_hex};
pub use block::Block;
pub use columns::{ColumnError, Columns};
pub use credential::check_password;
pub use datum::Datum;
pub use error::{FileError, Lookalike, PasswordFault, RecordError};
pub use key::Key;
pub use options::{Format, Options, Task, UnknownName};
pub use prefix::Prefix;
pub use reader::Reader;
pub use records::{Entry, Record, Records};
pub use split::{Place, Splitter, Text, Texts};
pub use stored::parse_stored_hash;
