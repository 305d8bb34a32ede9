//! The flag `--instance`, and the values of its field.

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use hashmill::merkle::TreeInstance;
use hashmill::{Encoding, PrimeField, StorageWord};
use serde_json::Value;

#[derive(Args)]
pub struct InstanceFlags {
    /// The field, its roots and extension, and the tree's hash: risc0, babybear16, babybear24, koalabear16,
    /// koalabear24, goldilocks8, goldilocks12, or FIELD-HASH such as goldilocks-keccak; `hashmill algos
    /// --instances` lists them
    #[arg(long, default_value = "risc0")]
    pub instance: TreeInstance,
    /// Input and output are Montgomery words instead of canonical values; not for Goldilocks
    #[arg(long)]
    montgomery: bool,
}

impl InstanceFlags {
    /// The encoding of the user's values, if the field `F` has it.
    pub fn get_encoding<F: PrimeField>(&self) -> Result<Encoding> {
        ensure!(
            !self.montgomery || F::ENCODING == Encoding::Montgomery,
            "{} has only canonical values; drop --montgomery",
            self.instance
        );
        Ok(if self.montgomery { Encoding::Montgomery } else { Encoding::Canonical })
    }
}

/// `value`, or if it does not fit a word, a word that is outside every field.
pub fn saturate_word<W: StorageWord>(value: u64) -> W {
    W::truncate(value.min(W::truncate(u64::MAX).into()))
}

/// The items of a list with commas or spaces between them, as the program prints it with or without `--json`.
pub fn split_list(text: &str) -> Vec<Value> {
    let items = text.trim().trim_matches(['[', ']']).split(|c: char| c == ',' || c.is_whitespace());
    items.filter(|item| !item.is_empty()).map(|item| item.trim_matches('"').into()).collect()
}

/// The digits of a JSON number, which a tool without 64-bit integers may have put in a string.
pub fn get_number_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// The words that `values` stand for. Each is an integer, or a string of its decimal digits.
///
/// A value outside the field is rejected, not reduced, so that an element has only one representation.
pub fn parse_words<F: PrimeField>(field: F, values: &[Value], name: &str) -> Result<Vec<F::Word>> {
    let max: u64 = field.modulus().into() - 1;
    let parse_word = |value: &Value| {
        ensure!(
            !value.is_f64(),
            "{name} has {value}, which is not an exact 64-bit integer; a JSON tool may have rounded it"
        );
        let text = get_number_text(value);
        let integer: i128 =
            text.parse().map_err(|_| anyhow!("{name} has {value}, which is not an integer"))?;
        ensure!(
            (0..=max.into()).contains(&integer),
            "{name} has {integer}, which is outside the field; that ends at {max}"
        );
        Ok(saturate_word(integer as u64))
    };
    values.iter().map(parse_word).collect()
}
