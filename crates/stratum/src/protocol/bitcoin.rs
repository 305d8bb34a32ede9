//! Bitcoin Stratum v1.

use serde_json::{Value, json};

use super::fields;
use super::job::Job;
use super::loss::Checked;
use super::rules::{Request, Rules};
use super::template::{Extranonce, Template};
use crate::{Config, Pool, Share, Target, Work};

/// Enough for a block of 2^32 transactions.
const MOST_BRANCHES: usize = 32;
const LONGEST_COINBASE_PART: usize = 100_000;

/// The wire has each 32-bit word of the header in the other byte order.
fn swap_words(bytes: &[u8]) -> Vec<u8> {
    bytes.chunks(4).flat_map(|word| word.iter().rev().copied()).collect()
}

pub(super) struct Bitcoin {
    pool: Pool,
    agent: String,
    is_subscribed: bool,
    /// The pool's name for the connection before, until it has named this one.
    subscription: Option<String>,
    /// These two apply from the next job.
    extranonce: Extranonce,
    difficulty: f64,
    has_new_extranonce: bool,
    generation: u64,
    /// A job and its difficulty. It may come before the login has given an extranonce.
    latest: Option<(Value, f64)>,
}

impl Bitcoin {
    pub fn new(pool: &Pool, config: &Config, subscription: Option<String>) -> Self {
        Self {
            pool: pool.clone(),
            agent: config.agent.clone(),
            is_subscribed: false,
            subscription,
            extranonce: Extranonce::default(),
            difficulty: 1.0,
            has_new_extranonce: false,
            generation: 0,
            latest: None,
        }
    }

    fn job(&self, params: &Value, difficulty: f64) -> Checked<Job> {
        let id = fields::name("job's id", &params[0])?;
        let words = |what, index: usize, len| {
            fields::bytes(what, &params[index], len..=len).map(|wire| swap_words(&wire))
        };
        let coinbase = |index: usize| fields::bytes("coinbase", &params[index], 0..=LONGEST_COINBASE_PART);
        let branches = params[4].as_array().filter(|branches| branches.len() <= MOST_BRANCHES);
        let branches =
            branches.ok_or(format!("the merkle branches are not a list of at most {MOST_BRANCHES}"))?;
        let branch = |branch| fields::bytes("merkle branch", branch, 32..=32);
        let template = Template {
            before_root: [words("version", 5, 4)?, words("previous hash", 1, 32)?].concat(),
            after_root: [words("time", 7, 4)?, words("compact target", 6, 4)?].concat(),
            coinbase: [coinbase(2)?, coinbase(3)?],
            extranonce: self.extranonce.clone(),
            branches: branches.iter().map(branch).collect::<Checked<_>>()?,
            generation: self.generation,
        };
        let first = Work {
            job: self.pool.password.censor(&id),
            algorithm: self.pool.algorithm.clone(),
            blob: template.header(0),
            height: None,
            target: Target::Difficulty(difficulty),
        };
        Ok(Job { id, first: first.into(), nonces: 0..1 << 32, template: Some(template) })
    }
}

impl Rules for Bitcoin {
    fn greeting(&self) -> Request {
        let params = [&self.agent].into_iter().chain(&self.subscription).cloned().collect();
        Request { method: "mining.subscribe", params }
    }

    fn bare_greeting(&self) -> Option<Request> {
        (!self.is_subscribed).then(|| Request { method: "mining.subscribe", params: json!([]) })
    }

    fn log_in(&mut self, result: &Value) -> Checked<Option<Request>> {
        if std::mem::replace(&mut self.is_subscribed, true) {
            return Ok(None);
        }
        self.extranonce = Extranonce::parse(&result[1], &result[2])?;
        // A list of pairs, or from some pools the one pair alone.
        let mut pairs = result[0].as_array().into_iter().flatten().chain([&result[0]]);
        let notify = pairs.find(|pair| pair[0] == "mining.notify");
        self.subscription = notify.and_then(|pair| fields::name("subscription", &pair[1]).ok());
        Ok(Some(Request {
            method: "mining.authorize",
            params: json!([self.pool.user, self.pool.password.0]),
        }))
    }

    fn extension(&self) -> Option<Request> {
        self.pool.extranonce.then(|| Request { method: "mining.extranonce.subscribe", params: json!([]) })
    }

    fn subscription(&self) -> Option<String> {
        self.subscription.clone()
    }

    fn call(&mut self, method: &str, params: &Value) -> Checked<bool> {
        match method {
            "mining.notify" => {
                // From here on the pool checks every share with its new extranonce.
                let is_clean = std::mem::take(&mut self.has_new_extranonce) || params[8] == true;
                self.generation += u64::from(is_clean);
                self.latest = Some((params.clone(), self.difficulty));
            }
            "mining.set_difficulty" => {
                let positive =
                    fields::number(&params[0]).filter(|number| number.is_normal() && *number > 0.0);
                self.difficulty = positive.ok_or("the difficulty is not a positive number")?;
            }
            "mining.set_extranonce" => {
                let extranonce = Extranonce::parse(&params[0], &params[1])?;
                self.has_new_extranonce |= extranonce != self.extranonce;
                self.extranonce = extranonce;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn take_job(&mut self) -> Checked<Option<Job>> {
        self.latest.take().map(|(params, difficulty)| self.job(&params, difficulty)).transpose()
    }

    fn submission(&self, job: &Job, roll: u64, share: &Share) -> Option<Request> {
        let template = job.template.as_ref().filter(|template| template.generation == self.generation)?;
        let [extranonce, time] =
            [template.extranonce.rolled(roll), swap_words(&template.after_root[..4])].map(const_hex::encode);
        let params = json!([self.pool.user, job.id, extranonce, time, format!("{:08x}", share.nonce)]);
        Some(Request { method: "mining.submit", params })
    }
}
