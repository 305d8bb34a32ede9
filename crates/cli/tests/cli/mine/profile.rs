//! How each kind of pool software behaves, as read from its source or its specification.

use serde_json::{Value, json};

use super::job::Job;
use super::pool::Fault;

/// What a pool does with a request that not every pool knows.
#[derive(Clone, Copy, PartialEq)]
pub enum Reaction {
    Grants,
    Ignores,
    Refuses,
    HangsUp,
    RefusesAndHangsUp,
}

#[derive(Clone, Copy)]
pub enum Ban {
    /// The socket stays open, and every request gets this error.
    Says(&'static str),
    /// Logins go on as before, and only shares get this error.
    RefusesShares(&'static str),
    /// The socket is closed, and so is each later one.
    HangsUp,
}

#[derive(Clone, Copy)]
pub struct Profile {
    pub name: &'static str,
    /// Whether its dialect is Bitcoin's.
    pub is_bitcoin: bool,
    /// Whether it takes this request, of so many bytes, without hanging up.
    pub can_read: fn(&Value, usize) -> bool,
    pub extensions: &'static [&'static str],
    /// What it adds to a CryptoNote job.
    pub job_fields: fn(&Job) -> Value,
    /// The nonce's top byte, if the pool keeps that for itself.
    pub fixed_byte: Option<u8>,
    /// How many of the latest jobs earn credit.
    pub jobs_credited: usize,
    /// For how many before those a share is called good, and earns nothing.
    pub jobs_humoured: usize,
    /// The code and the words for each fault.
    pub words: fn(Fault) -> (i32, &'static str),
    /// An error's form.
    pub error: fn(i32, &str) -> Value,
    /// Its words for a login that it has dropped while the socket stays open, if it ever does that.
    pub forgotten: Option<&'static str>,
    pub ban: Ban,
    pub to_keepalive: Reaction,
    /// To `mining.subscribe` with arguments.
    pub to_arguments: Reaction,
    /// To `mining.extranonce.subscribe`.
    pub to_extranonces: Reaction,
}

impl Profile {
    /// `job` as this pool would send it.
    pub fn dress(&self, mut job: Job) -> Job {
        let fields = (self.job_fields)(&job);
        job.extras.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        job.blob[42] = self.fixed_byte.unwrap_or(job.blob[42]);
        job
    }
}

fn error_object(_: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "error": {"code": -1, "message": message}})
}

fn error_list(code: i32, message: &str) -> Value {
    json!({"result": false, "error": [code, message, null]})
}

/// No real pool: one that speaks either dialect, and credits only its current job.
pub const STRICT: Profile = Profile {
    name: "strict",
    is_bitcoin: false,
    can_read: |_, _| true,
    extensions: &[],
    job_fields: |_| json!({}),
    fixed_byte: None,
    jobs_credited: 1,
    jobs_humoured: 0,
    words: |fault| if fault == Fault::Stale { (21, "Block expired") } else { (20, "Bad share") },
    error: error_object,
    forgotten: None,
    ban: Ban::HangsUp,
    to_keepalive: Reaction::Grants,
    to_arguments: Reaction::Grants,
    to_extranonces: Reaction::Grants,
};

/// From `lib/pool.js` of dvandal's cryptonote-nodejs-pool. A miner that it has timed out or banned
/// keeps its socket.
pub const NODEJS_POOL: Profile = Profile {
    name: "cryptonote-nodejs-pool",
    // JavaScript takes an id of 0 for none.
    can_read: |request, _| {
        request["id"] != 0 && request["method"].is_string() && request["params"].is_object()
    },
    job_fields: |_| json!({"id": "miner"}),
    jobs_credited: 4,
    words: |fault| match fault {
        Fault::Stale => (-1, "Invalid job id"),
        Fault::Duplicate => (-1, "Duplicate share2"),
        _ => (-1, "Rejected share: invalid result"),
    },
    forgotten: Some("Unauthenticated"),
    ban: Ban::Says("Your IP is banned"),
    ..STRICT
};

/// From Miningcore's `CryptonotePool.cs` and `PoolBase.cs`. It takes note of a keepalive and sends
/// nothing back.
pub const MININGCORE: Profile = Profile {
    name: "miningcore",
    can_read: |request, _| !request["id"].is_null(),
    job_fields: |job| json!({"algo": null, "seed_hash": null, "height": job.height.unwrap_or(1)}),
    jobs_credited: 4,
    words: |fault| match fault {
        Fault::Stale => (-1, "invalid jobid"),
        Fault::Duplicate => (-1, "duplicate share"),
        Fault::LowDifficulty => (23, "low difficulty share (1)"),
        _ => (-1, "bad hash"),
    },
    error: |code, message| json!({"result": false, "error": {"code": code, "message": message, "data": null}}),
    to_keepalive: Reaction::Ignores,
    ..STRICT
};

/// From xmrig-proxy's `Miner.cpp` and its NiceHash splitter. Its first miner's fixed byte is zero. It bans
/// nobody itself, but passes on what its own pool says of each share.
pub const XMRIG_PROXY: Profile = Profile {
    name: "xmrig-proxy",
    can_read: |request, bytes| bytes >= 32 && request["id"].is_i64() && request["params"].is_object(),
    extensions: &["algo", "nicehash", "keepalive"],
    job_fields: |job| json!({"algo": job.algorithm}),
    fixed_byte: Some(0),
    jobs_credited: 2,
    words: |fault| match fault {
        Fault::Stale => (-1, "Invalid job id"),
        Fault::ForeignNonce => (-1, "Invalid nonce; is miner not compatible with NiceHash?"),
        _ => (-1, "Low difficulty share"),
    },
    forgotten: Some("Unauthenticated"),
    ban: Ban::RefusesShares("IP Address currently banned"),
    ..STRICT
};

/// From yiimp's `client.cpp` and `client_submit.cpp`. It hangs up on any line that is not a request, bans
/// with the firewall, and calls a share good while its job is deleted but not yet freed.
pub const YIIMP: Profile = Profile {
    name: "yiimp",
    is_bitcoin: true,
    can_read: |request, _| {
        let has_only_text = request["params"].as_array().is_some_and(|all| all.iter().all(Value::is_string));
        request["method"].is_string() && has_only_text
    },
    jobs_humoured: 1,
    words: |fault| match fault {
        Fault::Stale => (21, "Invalid job id"),
        Fault::Duplicate => (22, "Duplicate share"),
        _ => (26, "Low difficulty share"),
    },
    error: error_list,
    to_keepalive: Reaction::Refuses,
    ..STRICT
};

/// From NiceHash's specification for CryptoNight, with the words that its users report. It offers no
/// extension. Nothing is published on bans or keepalives, so here it hangs up and does not answer.
pub const NICEHASH: Profile = Profile {
    name: "nicehash",
    fixed_byte: Some(0x30),
    words: |fault| if fault == Fault::Stale { (2, "Job not found.") } else { (1, "Share above target.") },
    to_keepalive: Reaction::Ignores,
    ..STRICT
};

/// The same on Bitcoin's dialect, from its specification of `mining.extranonce.subscribe`.
pub const NICEHASH_BITCOIN: Profile =
    Profile { name: "nicehash-bitcoin", is_bitcoin: true, fixed_byte: None, error: error_list, ..NICEHASH };

pub const ALL: [Profile; 6] = [NODEJS_POOL, MININGCORE, XMRIG_PROXY, YIIMP, NICEHASH, NICEHASH_BITCOIN];
