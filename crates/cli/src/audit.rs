//! `hashmill audit`.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use hashmill::argon2::{Params, needs_rehash};
use hashmill::{Algorithm, Engine, Item};
use hashmill_records::{Entry, RecordError, Task};
use parking_lot::Mutex;

use crate::flags::Common;
use crate::outcome::Outcome;
use crate::password::Setting;
use crate::remedy;
use crate::reply::Reply;
use crate::stream::{Answerer, RecordFile};

/// Settings that are counted by name. A real table has a handful, and this bounds the memory for any.
const MAX_SETTINGS: usize = 1000;

/// Print rehash for each stored hash that is not Argon2 or is weaker than a setting, and else ok or disabled
#[derive(Args)]
#[command(after_help = "It reads stored hashes, bare or in records, and hashes nothing.
It never advises a downgrade: a hash with more memory, or more memory times passes, is ok.
Standard error gets a count by scheme and setting.

Examples:
  hashmill audit hashes.txt
  hashmill audit users.csv --column phc=password_hash -m 19456 -t 2 -p 1 --json")]
pub struct Audit {
    #[command(flatten)]
    setting: Setting,
    #[command(flatten)]
    file: RecordFile,
}

impl Audit {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        let auditor =
            Arc::new(Auditor { expected: self.setting.params(Params::default())?, counts: Mutex::default() });
        let outcome = self.file.answer(self.file.options(Task::Audit)?, common, auditor.clone())?;
        io::stderr().write_all(auditor.format_summary().as_bytes())?;
        let has_hashes = auditor.counts.lock().keys().any(|(group, _)| *group != Group::Disabled);
        ensure!(
            has_hashes || outcome == Outcome::Failure,
            "no record has a stored hash; if its column has another name, give --column phc=NAME"
        );
        Ok(outcome)
    }
}

/// What the summary counts in one row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group {
    /// Argon2 with these parameters and this many bytes of salt.
    Argon2(Params, usize),
    /// Argon2 with any setting after the first `MAX_SETTINGS`.
    OtherSettings,
    OtherScheme(&'static str),
    Disabled,
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argon2(params, salt_len) => {
                let (kind, version, tag_len) =
                    (params.kind().name(), params.version() as u32, params.tag_len());
                let (m, t, p) = (params.memory_kib(), params.passes(), params.lanes());
                write!(f, "{kind} v={version} m={m},t={t},p={p}, salt of {salt_len} bytes, tag of {tag_len}")
            }
            Self::OtherSettings => f.write_str("other settings"),
            Self::OtherScheme(name) => f.write_str(name),
            Self::Disabled => f.write_str("no usable password"),
        }
    }
}

struct Auditor {
    expected: Params,
    /// By group and result.
    counts: Mutex<HashMap<(Group, &'static str), u64>>,
}

fn get_advice(is_weak: bool) -> (&'static str, Outcome) {
    if is_weak { ("rehash", Outcome::Negative) } else { ("ok", Outcome::Success) }
}

impl Auditor {
    /// A line for each group, the largest first.
    fn format_summary(&self) -> String {
        let counts = self.counts.lock();
        let mut rows: Vec<_> = counts
            .iter()
            .map(|((group, result), &count)| (Reverse(count), group.to_string(), result))
            .collect();
        rows.sort();
        rows.iter().map(|(count, group, result)| format!("{:>9}  {result:8}  {group}\n", count.0)).collect()
    }
}

impl Answerer for Auditor {
    /// Whether each is weak.
    type Answers = Vec<bool>;

    fn engine(&self) -> Option<&Engine> {
        None
    }

    fn answer(&self, items: &[Item<'_>]) -> Vec<bool> {
        let (mut counts, mut answers) = (self.counts.lock(), Vec::with_capacity(items.len()));
        for like in items.chunk_by(|a, b| a.algorithm == b.algorithm && a.salt.len() == b.salt.len()) {
            let Algorithm::Argon2(params) = like[0].algorithm else { unreachable!("only Argon2 is audited") };
            let is_weak = needs_rehash(&params, like[0].salt.len(), &self.expected);
            let (group, result) = (Group::Argon2(params, like[0].salt.len()), get_advice(is_weak).0);
            let is_named = counts.len() < MAX_SETTINGS || counts.contains_key(&(group, result));
            *counts.entry((if is_named { group } else { Group::OtherSettings }, result)).or_default() +=
                like.len() as u64;
            answers.resize(answers.len() + like.len(), is_weak);
        }
        answers
    }

    fn print(&self, are_weak: &Vec<bool>, index: usize, _: &Entry<'_>, reply: Reply<'_>) -> Outcome {
        let (result, outcome) = get_advice(are_weak[index]);
        reply.value("result", result, outcome)
    }

    fn print_error(&self, error: &RecordError, reply: Reply<'_>) -> Outcome {
        let (group, (result, outcome)) = match error {
            RecordError::OtherScheme(name) => (Group::OtherScheme(name), get_advice(true)),
            RecordError::Disabled => (Group::Disabled, ("disabled", Outcome::Success)),
            _ => return reply.error(&remedy::for_record(error)),
        };
        *self.counts.lock().entry((group, result)).or_default() += 1;
        reply.value("result", result, outcome)
    }
}
