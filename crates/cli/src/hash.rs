//! `hashmill hash` and `hashmill verify`.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use hashmill::{Algorithm, Engine, Error, Hashes, Item};
use hashmill_records::{Entry, Task};

use crate::flags::{Common, parse_algorithm};
use crate::outcome::Outcome;
use crate::pepper::Pepper;
use crate::remedy;
use crate::reply::Reply;
use crate::stream::{Answerer, RecordFile};

#[derive(Args)]
pub struct Items {
    /// The algorithm of items that name none; `hashmill algos` lists them
    #[arg(short, long, value_parser = parse_algorithm)]
    algo: Option<Algorithm>,
    #[command(flatten)]
    file: RecordFile,
    #[command(flatten)]
    pepper: Pepper,
}

impl Items {
    /// `task` is to hash or to verify.
    pub fn run(self, task: Task, common: &Common) -> Result<Outcome> {
        let mut options = self.file.options(task)?;
        (options.algorithm, options.pepper) = (self.algo, self.pepper.read()?.into());
        let hasher = Hasher { engine: common.engine()?, verifies: task == Task::Verify };
        self.file.answer(options, common, Arc::new(hasher))
    }
}

struct Hasher {
    engine: Engine,
    verifies: bool,
}

impl Answerer for Hasher {
    type Answers = Hashes;

    fn engine(&self) -> Option<&Engine> {
        Some(&self.engine)
    }

    fn answer(&self, items: &[Item<'_>]) -> Hashes {
        self.engine.hash_packed(items)
    }

    fn print(&self, hashes: &Hashes, index: usize, entry: &Entry<'_>, reply: Reply<'_>) -> Outcome {
        match hashes.get(index) {
            Ok(hash) if self.verifies => print_verdict(entry, hash, reply),
            Ok(hash) => reply.value("hash", const_hex::display(hash), Outcome::Success),
            Err(error) => reply.error(&remedy::for_engine(error)),
        }
    }
}

fn print_verdict(entry: &Entry<'_>, hash: &[u8], reply: Reply<'_>) -> Outcome {
    let (result, outcome) = match entry.verify(hash) {
        Ok(()) => ("ok", Outcome::Success),
        Err(Error::Mismatch) => ("mismatch", Outcome::Negative),
        Err(Error::LowDifficulty) => ("low-difficulty", Outcome::Negative),
        Err(error) => return reply.error(&remedy::for_engine(&error)),
    };
    // Only a proof of work has a difficulty. The hash of a password is never shown.
    match reply.json.then(|| entry.item.algorithm.difficulty_of(hash)).flatten() {
        Some(difficulty) => {
            let more = format_args!(r#","hash":"{}","difficulty":{difficulty}"#, const_hex::display(hash));
            reply.value_and("result", result, more, outcome)
        }
        None => reply.value("result", result, outcome),
    }
}
