//! Reading password hashes as frameworks store them.

use std::borrow::Cow;

use hashmill::argon2::Phc;

use crate::binary::{parse_base64, parse_hex, trim_padding};
use crate::credential::{check_password, is_stored_hash};
use crate::error::RecordError;

/// Names for reports, each with parts of its identifiers in lower case.
const SCHEME_NAMES: [(&str, &[&str]); 7] = [
    ("bcrypt", &["$2a$", "$2b$", "$2y$", "bcrypt"]),
    ("PBKDF2", &["pbkdf2", "aqaaaa"]),
    ("scrypt", &["scrypt", "$7$"]),
    ("crypt", &["$1$", "$5$", "$6$", "$y$"]),
    ("phpass", &["$p$", "$h$", "$s$"]),
    ("SHA", &["sha"]),
    ("MD5", &["md5"]),
];

/// Reads the Argon2 PHC string in `text`, after any prefix. Spaces or NULs may pad it, and it may be
/// encoded once more, in hex or Base64, after `{SCHEME}` or as a PostgreSQL `bytea`.
pub fn parse_stored_hash(text: &str) -> Result<Phc, RecordError> {
    let text = trim_padding(text);
    let encoded = (!text.contains('$')).then(|| text.rsplit('}').next()).flatten();
    let decoded = encoded.and_then(|rest| parse_hex(rest).ok().or_else(|| parse_base64(rest)));
    let decoded = decoded.filter(|bytes| is_stored_hash(bytes));
    let text = decoded.as_deref().map_or(Cow::Borrowed(text), String::from_utf8_lossy);
    let is_hash = || is_stored_hash(text.as_bytes());
    // Locking a Unix account puts a marker before its hash.
    if (text.starts_with('!') || text.starts_with("*LK*")) && is_hash() {
        return Err(RecordError::Disabled);
    }
    let start =
        memchr::memchr_iter(b'$', text.as_bytes()).find(|&index| text[index..].starts_with("$argon2"));
    trim_padding(&text[start.unwrap_or(0)..]).parse().map_err(|error| {
        let lower = text.to_ascii_lowercase();
        let find_first = |parts: &[&str]| parts.iter().filter_map(|part| lower.find(part)).min();
        let names = SCHEME_NAMES.iter().filter_map(|&(name, parts)| Some((find_first(parts)?, name)));
        let name = names.min().filter(|&(index, _)| index < 16).map_or("another scheme", |(_, name)| name);
        match check_password(text.as_bytes()) {
            Err(_) if !is_hash() => RecordError::Disabled,
            Err(_) if !lower.contains("argon2") => RecordError::OtherScheme(name),
            _ => RecordError::Item(error),
        }
    })
}
