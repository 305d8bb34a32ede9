//! The libraries' errors, each with the flag or the step that gets past it.

use hashmill::argon2::credential::CredentialError;
use hashmill_records::{FileError, Key, Lookalike, PasswordFault, RecordError, Task};

const UNKNOWN_KEY: &str = "correct it, map it with --column, or pass over it with --ignore";

fn joined(error: &dyn std::error::Error, remedy: &str) -> String {
    if remedy.is_empty() { error.to_string() } else { format!("{error}; {remedy}") }
}

pub fn for_engine(error: &hashmill::Error) -> String {
    match error {
        hashmill::Error::Limit { what, .. } => format!("{error}; --max-argon2-{what} raises it"),
        _ => error.to_string(),
    }
}

pub fn for_record(error: &RecordError) -> String {
    let remedy = match error {
        RecordError::TooLong(_) => "--max-line raises the limit",
        RecordError::NotText(_) => "save the file as UTF-8",
        RecordError::Missing(Key::Algo) => "give it in the record, or with -a",
        RecordError::Missing(Key::Phc | Key::Password) | RecordError::NoStoredHash => {
            "if it has another name, give --column KEY=NAME"
        }
        RecordError::UnknownAlgorithm => "`hashmill algos` lists them",
        RecordError::WrongType(_) => "give it as a string",
        RecordError::Unknown(_) => UNKNOWN_KEY,
        RecordError::Unchecked(_) => "use `hashmill verify`",
        RecordError::Cells { found, expected } if found > expected => {
            "quote the cells that hold a separator, as a PHC string holds commas"
        }
        RecordError::UnmappedSecret => "give --column secret=secret, or --ignore secret",
        RecordError::NoData => "remove the row",
        RecordError::ByteOrderMark => "read the files one at a time",
        RecordError::Password(fault) => match fault {
            PasswordFault::Escapes | PasswordFault::Alignment => {
                "export the table as JSON, or give its bytes as hex in `input`"
            }
            PasswordFault::Credential(CredentialError::StoredHash) => {
                "name the column of passwords with --column password=NAME; `hashmill audit` reads stored hashes"
            }
            PasswordFault::Credential(_) => "",
            _ => "save it anew as UTF-8, or give its bytes as hex in a record's `input`",
        },
        _ => "",
    };
    joined(error, remedy)
}

pub fn for_file(error: &FileError, task: Task) -> String {
    let remedy = match error {
        FileError::WrongFormat(lookalike) => match lookalike {
            Lookalike::Table => "give --format csv",
            Lookalike::TableWithoutHeader => {
                "give --format csv, and add a header or name its columns with --column"
            }
            Lookalike::Json => "give --format json",
            Lookalike::JsonLines => "give --format jsonl",
            _ => "save it as CSV, JSON or lines in UTF-8",
        },
        FileError::MissingColumn(_) => {
            "name the columns with --column KEY=NAME, or give --format lines if this is no table"
        }
        FileError::Header(RecordError::Unknown(_)) => UNKNOWN_KEY,
        _ => "",
    };
    let may_be_passwords = matches!((error, task), (FileError::WrongFormat(_), Task::Password(_)));
    joined(error, remedy)
        + if may_be_passwords { " (with --format lines, every line is a password)" } else { "" }
}
