//! `hashmill search`.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use hashmill::{Algorithm, Cancel, Hit, Job, Progress};
use hashmill_records::parse_hex;
use parking_lot::Mutex;
use serde_json::json;

use crate::flags::{Common, parse_algorithm};
use crate::outcome::Outcome;
use crate::output::progress;

/// Try a range of nonces, and print every hit
#[derive(Args)]
#[command(after_help = "Examples:
  hashmill search -a argon2/chukwa --blob $BLOB --difficulty 1000 --count 100000
  hashmill search -a cn/r --height 1806260 --blob $BLOB --target b88d0600 --start 5000 --count 20000")]
pub struct Search {
    /// A proof of work; `hashmill algos` lists them
    #[arg(short, long, value_parser = parse_algorithm)]
    algo: Algorithm,
    /// The blob or header, whose nonce is replaced
    #[arg(long, value_name = "HEX")]
    blob: String,
    /// The difficulty, by the rule of the algorithm's pools
    #[arg(long, value_name = "D", required_unless_present = "target", conflicts_with = "target")]
    difficulty: Option<String>,
    /// 4 or 8 little-endian bytes, or for Bastion 64 digits, most significant first
    #[arg(long, value_name = "HEX")]
    target: Option<String>,
    /// The first nonce
    #[arg(long, default_value_t = 0, value_name = "N")]
    start: u32,
    /// How many nonces to try [default: all that are left]
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// The block's height, which cn/r needs
    #[arg(long, value_name = "H")]
    height: Option<u64>,
}

/// Puts reports back in order, so that hits are printed ascending and as soon as possible.
struct Printer {
    next: u64,
    waiting: BTreeMap<u64, Progress>,
    outcome: io::Result<Outcome>,
}

impl Search {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        let hex = |flag, text: &str| parse_hex(text).map_err(|cause| anyhow!("--{flag} {cause}"));
        let target = match &self.target {
            Some(target) => self.algo.target_from_bytes(&hex("target", target)?)?,
            None => self.algo.target_from_difficulty(self.difficulty.as_deref().unwrap_or_default())?,
        };
        let job = Job { algorithm: self.algo, blob: hex("blob", &self.blob)?, height: self.height, target };
        let (start, left) = (u64::from(self.start), (1 << 32) - u64::from(self.start));
        let count = self.count.unwrap_or(left);
        ensure!(count <= left, "{count} nonces from {start} pass 2^32; at most {left} are left");

        let (engine, cancel, working) = (common.engine()?, Cancel::new(), progress("searching".into()));
        let printer =
            Mutex::new(Printer { next: start, waiting: BTreeMap::new(), outcome: Ok(Outcome::Negative) });
        engine.search_with(&job, start..start + count, &cancel, |report| {
            let Printer { next, waiting, outcome } = &mut *printer.lock();
            waiting.insert(report.nonces.start, report);
            while let Some(Progress { nonces, hits, .. }) = waiting.remove(next) {
                *next = nonces.end;
                if !hits.is_empty() && outcome.is_ok() {
                    *outcome = working.suspend(|| print(&hits, common.json)).inspect_err(|_| cancel.cancel());
                }
            }
            if !working.is_hidden() {
                working.set_message(format!("{} of {count} nonces tried", *next - start));
            }
        })?;
        Ok(printer.into_inner().outcome?)
    }
}

fn print(hits: &[Hit], json: bool) -> io::Result<Outcome> {
    let mut out = BufWriter::new(io::stdout().lock());
    for Hit { nonce, hash } in hits {
        let hash = const_hex::encode(hash);
        if json {
            writeln!(out, "{}", json!({ "nonce": nonce, "hash": hash }))
        } else {
            writeln!(out, "{nonce} {hash}")
        }?;
    }
    out.flush().map(|()| Outcome::Success)
}
