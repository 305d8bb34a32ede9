//! `hashmill verify-opening`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use hashmill::merkle::{AnyHasher, Digest, MerkleHasher, Opening, SharedHasher};
use hashmill::poly::RootsOfUnity;
use hashmill::{Encoding, PrimeField};
use hashmill_records::{Splitter, Text};
use serde::Deserialize;
use serde_json::Value;

use crate::digest::DigestCodec;
use crate::flags::Common;
use crate::input::Input;
use crate::instance::{InstanceFlags, get_number_text, parse_words};
use crate::outcome::Outcome;
use crate::reply::Reply;

/// Bytes that a record may take for each value of its row, indented, and for all else.
const BYTES_PER_VALUE: usize = 48;
const BYTES_BESIDE_VALUES: usize = 1 << 20;

/// Check each opening that `commit --open ROW --json` printed, and print ok or mismatch
#[derive(Args)]
#[command(after_help = "The root and the shape come only from the flags, never from the prover's file.

Examples:
  hashmill commit trace.npy --open 5 --open 17 --json > openings.jsonl
  hashmill verify-opening openings.jsonl --root \"$(hashmill commit trace.npy)\" --rows 32 --cols 7")]
pub struct VerifyOpening {
    /// Openings in JSON
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The root that the verifier trusts, as `commit` prints it: integers with commas or spaces between them, or
    /// 64 hex digits
    #[arg(long, value_name = "DIGEST")]
    root: String,
    /// The matrix's height, times the blow-up if the commit had one
    #[arg(long, value_name = "N")]
    rows: usize,
    /// The matrix's width
    #[arg(long, value_name = "N")]
    cols: usize,
    #[command(flatten)]
    field: InstanceFlags,
}

/// What the prover sends. Its `root` proves nothing, and is not even read.
#[derive(Deserialize)]
struct Claimed {
    row: Value,
    values: Vec<Value>,
    path: Vec<Value>,
}

impl VerifyOpening {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        match self.field.instance.hasher() {
            AnyHasher::Monty31(hasher) => self.run_with(&hasher, common),
            AnyHasher::Goldilocks(hasher) => self.run_with(&hasher, common),
        }
    }

    fn run_with<F: PrimeField>(&self, hasher: &SharedHasher<F>, common: &Common) -> Result<Outcome> {
        let encoding = self.field.get_encoding::<F>()?;
        let codec = DigestCodec { format: self.field.instance.digest_format(), encoding };
        let root = codec.parse_text(&self.root, "--root")?;
        let input = Input::open(&self.file)?;
        let limit = self.cols.saturating_mul(BYTES_PER_VALUE).saturating_add(BYTES_BESIDE_VALUES);
        let (mut splitter, mut worst) = (Splitter::json(&input.file, limit), None);
        while let Some(texts) = splitter.next_texts().with_context(|| input.name.clone())? {
            let is_plain = |text: Text<'_>| text.to_str().is_ok_and(|text| !text.starts_with('{'));
            if worst.is_none() && texts.iter().all(is_plain) {
                bail!("{} is not JSON; make it with `commit --open ROW --json`", input.name);
            }
            let mut out = String::new();
            for text in texts.iter() {
                let reply = Reply { json: common.json, place: text.place, id: None, out: &mut out };
                let outcome = match self.matches_root(hasher, codec, text, root) {
                    Ok(true) => reply.value("result", "ok", Outcome::Success),
                    Ok(false) => reply.value("result", "mismatch", Outcome::Negative),
                    Err(error) => reply.error(&format!("{error:#}")),
                };
                worst = worst.max(Some(outcome));
            }
            io::stdout().write_all(out.as_bytes())?;
        }
        input.require_unchanged()?;
        worst.ok_or_else(|| anyhow!("{} has no openings", input.name))
    }

    fn matches_root<F: PrimeField>(
        &self,
        hasher: &SharedHasher<F>,
        codec: DigestCodec,
        text: Text<'_>,
        root: Digest,
    ) -> Result<bool> {
        let json = text.to_str()?.trim_start_matches('\u{feff}');
        let Claimed { row, values, path } = serde_json::from_str(json).context("this is not an opening")?;
        let index = get_number_text(&row).parse().ok();
        let row = index.with_context(|| format!("`row` is {row}, which is not an index"))?;
        let path = path.iter().map(|sibling| codec.parse_json(sibling, "`path`")).collect::<Result<_>>()?;
        let field = hasher.roots().field();
        let mut values = parse_words(field, &values, "`values`")?;
        if codec.encoding == Encoding::Montgomery {
            values.iter_mut().for_each(|word| *word = field.decode(*word));
        }
        match (Opening { row, path }).verify(hasher.clone(), root, self.rows, self.cols, &values) {
            Err(hashmill::Error::WrongOpening) => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }
}
