//! Digests as text, JSON and `.npy` rows.

use anyhow::{Context, Result};
use hashmill::merkle::{Digest, DigestFormat};
use hashmill::{Encoding, Goldilocks, PrimeField};
use serde_json::{Value, json};

use crate::array::{Shape, write_npy};
use crate::instance::{parse_words, split_list};
use crate::output::spaced;
use crate::output_file::OutputFile;

/// How the user writes an instance's digests.
#[derive(Clone, Copy)]
pub struct DigestCodec {
    pub format: DigestFormat,
    /// Only the digests of Poseidon2 over a 31-bit field have two.
    pub encoding: Encoding,
}

impl DigestCodec {
    /// A word of a digest in the user's encoding.
    fn recode_word(self, word: u32) -> u32 {
        match (self.format, self.encoding) {
            (DigestFormat::Monty31(field), Encoding::Canonical) => field.to_canonical(word),
            _ => word,
        }
    }

    pub fn to_json(self, digest: Digest) -> Value {
        match self.format {
            DigestFormat::Monty31(_) => json!(digest.0.map(|word| self.recode_word(word))),
            DigestFormat::Goldilocks => json!(digest.to_u64s()),
            DigestFormat::Bytes => json!(const_hex::encode(digest.to_bytes())),
        }
    }

    pub fn to_text(self, digest: Digest) -> String {
        match self.to_json(digest) {
            Value::String(hex) => hex,
            values => spaced(values.as_array().map_or(&[][..], Vec::as_slice)),
        }
    }

    /// Writes a row for each of `digests`.
    pub fn write_npy(self, output: &OutputFile, digests: &[Digest]) -> Result<()> {
        let item_size = match self.format {
            DigestFormat::Monty31(_) => size_of::<u32>(),
            DigestFormat::Goldilocks => size_of::<u64>(),
            DigestFormat::Bytes => size_of::<u8>(),
        };
        let shape = Shape::row_major(digests.len(), size_of::<Digest>() / item_size);
        write_npy(output, bytemuck::cast_slice(digests), item_size, shape, |word| self.recode_word(word))
    }

    /// The inverse of [`to_text`](Self::to_text). It also reads the text of [`to_json`](Self::to_json)'s result.
    pub fn parse_text(self, text: &str, name: &str) -> Result<Digest> {
        match self.format {
            DigestFormat::Bytes => self.parse_json(&text.trim().trim_matches('"').into(), name),
            _ => self.parse_json(&split_list(text).into(), name),
        }
    }

    /// The inverse of [`to_json`](Self::to_json).
    pub fn parse_json(self, value: &Value, name: &str) -> Result<Digest> {
        match self.format {
            DigestFormat::Monty31(field) => {
                let words = parse_digest_words(field, value, name)?;
                let is_canonical = self.encoding == Encoding::Canonical;
                Ok(if is_canonical { Digest::from_canonical(words, field) } else { Digest(words) })
            }
            DigestFormat::Goldilocks => parse_digest_words(Goldilocks, value, name).map(Digest::from_u64s),
            DigestFormat::Bytes => {
                let bytes = value.as_str().and_then(|hex| const_hex::decode_to_array(hex).ok());
                bytes.map(Digest::from_bytes).with_context(|| describe_mismatch(name, "64 hex digits"))
            }
        }
    }
}

fn describe_mismatch(name: &str, expected: &str) -> String {
    format!("a digest in {name} must be {expected} for this --instance")
}

fn parse_digest_words<F: PrimeField, const N: usize>(
    field: F,
    value: &Value,
    name: &str,
) -> Result<[F::Word; N]> {
    let values = value.as_array().filter(|values| values.len() == N);
    let values = values.with_context(|| describe_mismatch(name, &format!("{N} integers")))?;
    let words = parse_words(field, values, name)?;
    Ok(std::array::from_fn(|index| words[index]))
}
