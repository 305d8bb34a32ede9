//! A pool's password, and keeping it out of what is shown.

use std::cmp::Reverse;
use std::fmt;

use serde_json::Value;

/// Characters of a pool's text that are shown.
const LONGEST_TEXT: usize = 300;
/// A pool that quotes our request shows the password escaped once, and each proxy that quotes the
/// pool's answer escapes it again.
const MOST_ESCAPINGS: usize = 3;

/// A password that formatting does not show. The default is the customary `x`.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(pub(crate) String);

impl Default for Password {
    fn default() -> Self {
        Self("x".into())
    }
}

impl From<String> for Password {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

/// `text` as it stands between the quotes of a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

/// The same from a writer that keeps to ASCII, as Python's and PHP's do.
fn escaped_to_ascii(text: &str) -> String {
    let unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    escaped(text).encode_utf16().map(unit).collect()
}

impl Password {
    /// The longest comes first, since a shorter one may be a part of it.
    fn spellings(&self) -> Vec<String> {
        let mut all = vec![self.0.clone()];
        for _ in 0..MOST_ESCAPINGS {
            let further: Vec<_> =
                all.iter().flat_map(|text| [escaped(text), escaped_to_ascii(text)]).collect();
            all.extend(further);
            all.sort_by_cached_key(|text| (Reverse(text.len()), text.clone()));
            all.dedup();
        }
        all
    }

    /// `text` without this password. A single character is a placeholder, and masking it would only
    /// garble words.
    pub(crate) fn mask(&self, text: &str) -> String {
        if self.0.len() <= 1 {
            return text.into();
        }
        self.spellings().iter().fold(text.into(), |text, spelling| text.replace(spelling, "***"))
    }

    /// The start of a pool's `text`. It is masked first, so that the cut cannot leave half a password.
    pub(crate) fn censor(&self, text: &str) -> String {
        self.mask(text).chars().take(LONGEST_TEXT).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_masked() {
        for (password, echo) in [
            ("pa\"ss", r#"pa"ss"#),
            ("pa\"ss", r#"pa\"ss"#),
            ("pa\"ss", r#"pa\\\"ss"#),
            (r"pass\", r"pass\\"),
            ("pa\tss\u{1}", r"pa\tss\u0001"),
            ("pä😀", r"p\u00e4\ud83d\ude00"),
            ("pä\"", r#"p\\u00e4\\\""#),
        ] {
            assert_eq!(Password(password.into()).censor(&format!("<{echo}>")), "<***>", "{echo}");
        }
    }

    #[test]
    fn a_cut_leaves_no_part_of_the_password() {
        let text = format!("{}hunter2 and more", "-".repeat(LONGEST_TEXT - 4));
        assert!(Password("hunter2".into()).censor(&text).ends_with("-*** "));
    }
}
