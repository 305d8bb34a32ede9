//! Reading a whole file into plain values.

use std::io::Read;

use hashmill::argon2::Params;
use hashmill_records::{Format, Options, Reader, Record, Task};

/// A hash of "e52irqw3d" by libargon2.
pub const PHC: &str =
    "$argon2id$v=19$m=256,t=2,p=1$qMdBB+ZssOSys/TVjYLKYw$PG9bqmcvn3SGRe54UgGNrkzSwpOkCuD6qeV5+XN1V3s";

pub fn options(task: Task, format: Option<Format>) -> Options {
    let mut options = Options::new(task);
    options.format = format;
    options
}

pub fn for_passwords(format: Format) -> Options {
    options(Task::Password(Params::default()), Some(format))
}

/// What `show` makes of each good record, and the message of each error.
pub fn read_with(source: impl Read, options: Options, show: impl Fn(Record<'_>) -> String) -> Vec<String> {
    let mut found = Vec::new();
    for block in Reader::new(source, options) {
        match block {
            Ok(block) => found.extend(block.parse().iter().map(|record| match record.entry {
                Ok(_) => show(record),
                Err(error) => format!("error: {}: {error}", record.place),
            })),
            Err(error) => found.push(format!("fatal: {error}")),
        }
    }
    found
}

pub fn input_of(record: Record<'_>) -> String {
    String::from_utf8_lossy(record.entry.unwrap().item.input).into()
}

/// Each record's input, as text.
pub fn inputs(file: impl AsRef<[u8]>, options: Options) -> Vec<String> {
    read_with(file.as_ref(), options, input_of)
}

pub fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

/// The file gives one answer, which is an error with this cause.
#[track_caller]
pub fn assert_refused(file: impl AsRef<[u8]>, options: Options, cause: &str) {
    let found = inputs(file, options);
    let is_error = |only: &String| only.starts_with("error: ") || only.starts_with("fatal: ");
    assert!(matches!(&found[..], [only] if is_error(only) && only.contains(cause)), "{cause}: {found:?}");
}
