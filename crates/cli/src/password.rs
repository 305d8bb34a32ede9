//! `hashmill password`.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use hashmill::argon2::{Kind, Params, Phc, SALT_LEN};
use hashmill::{Engine, Item};
use hashmill_records::{Entry, Prefix, Task};

use crate::flags::Common;
use crate::outcome::Outcome;
use crate::pepper::Pepper;
use crate::remedy;
use crate::reply::Reply;
use crate::stream::{Answerer, RecordFile};

/// Hash each password with Argon2id and a fresh salt, and print PHC strings
#[derive(Args)]
#[command(after_help = "In a plain file every line is a password, spaces included.
A record has its password in `password`, or as hex in `input`, and --json echoes its `id`.
An empty value, a null or a disabled account's marker is an error, and a stored hash stops the run.

Examples:
  hashmill password passwords.txt
  hashmill password -m 19456 -t 2 -p 1 < passwords.txt
  hashmill password users.csv --json --prefix django --pepper-file pepper.key")]
pub struct Password {
    #[command(flatten)]
    setting: Setting,
    /// Write each hash as this framework stores it: django, spring, dovecot or openldap.
    /// With django, the default setting is Django's own: -m 102400 -t 2 -p 8
    #[arg(long, value_name = "FRAMEWORK")]
    prefix: Option<Prefix>,
    #[command(flatten)]
    file: RecordFile,
    #[command(flatten)]
    pepper: Pepper,
}

/// The setting that new hashes are to have.
#[derive(Args)]
pub struct Setting {
    /// Memory in KiB [default: 65536]
    #[arg(short, long, value_name = "KIB")]
    memory: Option<u32>,
    /// Passes over the memory [default: 3]
    #[arg(short = 't', long)]
    passes: Option<u32>,
    /// Lanes [default: 4]
    #[arg(short = 'p', long)]
    lanes: Option<u32>,
    /// Bytes in each tag [default: 32]
    #[arg(long)]
    length: Option<usize>,
}

impl Setting {
    /// The flags' values, with `defaults` for those that were not given.
    pub fn params(&self, defaults: Params) -> hashmill::Result<Params> {
        let memory_kib = self.memory.unwrap_or(defaults.memory_kib());
        let passes = self.passes.unwrap_or(defaults.passes());
        let params = Params::new(Kind::Id, memory_kib, passes, self.lanes.unwrap_or(defaults.lanes()))?;
        params.with_tag_len(self.length.unwrap_or(defaults.tag_len()))
    }
}

impl Password {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        let (defaults, salt_len) =
            self.prefix.and_then(Prefix::required_setting).unwrap_or((Params::default(), SALT_LEN));
        let params = self.setting.params(defaults)?;
        let mut options = self.file.options(Task::Password(params))?;
        options.pepper = self.pepper.read()?.into();
        let hasher = NewHashes { engine: common.engine()?, params, salt_len, prefix: self.prefix };
        self.file.answer(options, common, Arc::new(hasher))
    }
}

struct NewHashes {
    engine: Engine,
    params: Params,
    salt_len: usize,
    prefix: Option<Prefix>,
}

impl Answerer for NewHashes {
    type Answers = Vec<hashmill::Result<Phc>>;

    fn engine(&self) -> Option<&Engine> {
        Some(&self.engine)
    }

    fn answer(&self, items: &[Item<'_>]) -> Self::Answers {
        let passwords: Vec<_> =
            items.iter().map(|item| (item.input, hashmill::argon2::Pepper::new(item.secret).ok())).collect();
        self.engine.hash_with_fresh_salts(self.params, self.salt_len, &passwords)
    }

    fn print(&self, hashes: &Self::Answers, index: usize, _: &Entry<'_>, reply: Reply<'_>) -> Outcome {
        match (&hashes[index], self.prefix) {
            (Ok(phc), Some(prefix)) => reply.value("phc", prefix.apply(phc), Outcome::Success),
            (Ok(phc), None) => reply.value("phc", phc, Outcome::Success),
            (Err(error), _) => reply.error(&remedy::for_engine(error)),
        }
    }
}
