//! The rule that decides whether a value may become a credential.

pub use hashmill_error::CredentialError;
use zeroize::Zeroizing;

/// How databases, data frames and scripting languages print a null.
const NULL_TOKENS: [&str; 7] = ["NULL", "\\N", "NA", "<NA>", "NaN", "None", "undefined"];
/// Characters in a 128-bit digest in Base64, the shortest of any scheme.
const MIN_DIGEST_LEN: usize = 22;

/// Fails unless `password` may be hashed into a new credential.
///
/// It rejects what a column holds where there is no password: a blank, a printed null, a disabled account's
/// marker and a stored hash of any scheme. Whoever guesses or reads such a value could log in with it.
pub fn check_password(password: &[u8]) -> Result<(), CredentialError> {
    let value = password.trim_ascii();
    if value.iter().all(|&byte| byte == 0) {
        Err(CredentialError::Empty)
    } else if NULL_TOKENS.iter().any(|token| value.eq_ignore_ascii_case(token.as_bytes())) {
        Err(CredentialError::Null)
    } else if is_disabled_marker(value) {
        Err(CredentialError::Disabled)
    } else if is_stored_hash(value) {
        Err(CredentialError::StoredHash)
    } else {
        Ok(())
    }
}

/// Whether `value` is Django's `!` with 40 random characters, or a lock from a Unix shadow file.
#[must_use]
pub fn is_disabled_marker(value: &[u8]) -> bool {
    match value {
        b"!" | b"!!" | b"*" | b"!*" | b"*LK*" | b"*NP*" => true,
        [b'!', rest @ ..] => rest.len() == 40 && rest.iter().all(u8::is_ascii_alphanumeric),
        _ => false,
    }
}

/// Whether `value` has the form of a stored hash: a scheme's identifier, then encoded fields.
#[must_use]
pub fn is_stored_hash(value: &[u8]) -> bool {
    let is_encoded = |fields: &[u8]| {
        let is_symbol = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/.=,$_-".contains(byte);
        let len = fields.iter().take_while(is_symbol).count();
        // Padding, a quote or another column may follow.
        len >= MIN_DIGEST_LEN && fields.get(len).is_none_or(|next| b"\0 \t\"':;|".contains(next))
    };
    // `id$fields`, where `id` is in lower case or, as in phpass, a single capital.
    let has_identifier = |text: &[u8], min_len: usize| {
        let Some(len) = find_indices(b'$', text).next() else { return false };
        let is_symbol = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b':');
        len >= min_len && (len == 1 || text[..len].iter().all(is_symbol)) && is_encoded(&text[len + 1..])
    };
    // The modular crypt format, after any prefix that does not run into it.
    let is_modular = |index: usize| {
        let (prefix, text) = (&value[..index], &value[index + 1..]);
        (!prefix.last().is_some_and(u8::is_ascii_alphanumeric) || text.starts_with(b"argon2"))
            && has_identifier(text, 1)
    };
    match value {
        _ if value.len() <= MIN_DIGEST_LEN => false,
        _ if find_indices(b'$', value).take(8).any(is_modular) => true,
        // LDAP, Dovecot and Spring Security: `{scheme}fields`.
        [b'{', first, rest @ ..] if first.is_ascii_alphabetic() => {
            find_indices(b'}', rest).next().is_some_and(|index| is_encoded(&rest[index + 1..]))
        }
        // A PostgreSQL `bytea`.
        [b'\\', b'x', digits @ ..] => {
            let padding_len =
                digits.iter().rev().take_while(|byte| **byte == 0 || byte.is_ascii_whitespace()).count();
            const_hex::decode(&digits[..digits.len() - padding_len])
                .is_ok_and(|bytes| is_stored_hash(&Zeroizing::new(bytes)))
        }
        // MySQL's native scheme.
        [b'*', digits @ ..] => digits.len() == 40 && digits.iter().all(u8::is_ascii_hexdigit),
        // ASP.NET Identity has its identifier inside the Base64.
        _ if value.starts_with(b"AQAAAA") => is_encoded(value),
        // Django and Werkzeug omit the first `$`.
        _ => has_identifier(value, 3) && find_indices(b'$', value).nth(1).is_some(),
    }
}

/// Every index of `needle` in `text`, ascending.
fn find_indices(needle: u8, text: &[u8]) -> impl Iterator<Item = usize> {
    (0..text.len()).filter(move |&index| text[index] == needle)
}
