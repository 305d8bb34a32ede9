//! `hashmill algos`.

use anyhow::Result;
use clap::Args;
use hashmill::merkle::{AnyHasher, DigestFormat, MerkleHasher, TreeInstance};
use hashmill::poly::RootsOfUnity;
use hashmill::{Algorithm, PrimeField};
use indicatif::HumanBytes;
use serde_json::json;

use crate::flags::Common;
use crate::outcome::Outcome;
use crate::output::{say, table};

/// List the algorithms, their aliases and their memory for each hash
#[derive(Args)]
pub struct Algos {
    /// List the values of --instance instead, for commit, verify-opening and poly
    #[arg(long)]
    instances: bool,
}

impl Algos {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        if self.instances { list_instances(common) } else { list_algorithms(common) }
    }
}

fn list_instances(common: &Common) -> Result<Outcome> {
    let mut rows = vec![["NAME", "MODULUS", "DTYPE", "DIGEST"].map(String::from)];
    for instance in TreeInstance::list_named() {
        let (modulus, dtype) = match instance.hasher() {
            AnyHasher::Monty31(hasher) => (hasher.roots().field().modulus().into(), "uint32"),
            AnyHasher::Goldilocks(hasher) => (hasher.roots().field().modulus(), "uint64"),
        };
        let digest = match instance.digest_format() {
            DigestFormat::Monty31(_) => "8 integers",
            DigestFormat::Goldilocks => "4 integers",
            DigestFormat::Bytes => "64 hex digits",
        };
        if common.json {
            say(json!({ "name": instance.name(), "modulus": modulus, "dtype": dtype, "digest": digest }))?;
        } else {
            rows.push([instance.name(), &modulus.to_string(), dtype, digest].map(String::from));
        }
    }
    if !common.json {
        table(&rows)?;
    }
    Ok(Outcome::Success)
}

fn list_algorithms(common: &Common) -> Result<Outcome> {
    let mut rows = vec![["NAME", "MEMORY", "ALIASES"].map(String::from)];
    for algorithm in Algorithm::all() {
        let (name, aliases) = (algorithm.name(), algorithm.aliases());
        let memory = algorithm.nonce_offset().map(|_| algorithm.memory());
        if common.json {
            say(json!({ "name": name, "aliases": aliases, "memory": memory }))?;
        } else {
            rows.push([
                name.into(),
                memory.map_or("m KiB".into(), |bytes| HumanBytes(bytes).to_string()),
                aliases.join(" "),
            ]);
        }
    }
    if !common.json {
        table(&rows)?;
    }
    Ok(Outcome::Success)
}
