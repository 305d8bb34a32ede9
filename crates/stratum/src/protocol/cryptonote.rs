//! CryptoNote Stratum.

use std::ops::Range;

use serde_json::{Value, json};

use super::fields;
use super::job::Job;
use super::loss::Checked;
use super::rules::{Request, Rules};
use crate::{Config, Pool, Share, Target, Work};

const NONCE: Range<usize> = 39..43;
const LONGEST_BLOB: usize = 407;

/// The algorithm name that selects one of [`AUTO_VARIANTS`] for each job.
pub const AUTO_VARIANT: &str = "cn/auto";
/// XMRig 2's automatic variants, each with the lowest block version that uses it.
pub const AUTO_VARIANTS: [(u8, &str); 3] = [(10, "cn/r"), (8, "cn/2"), (0, "cn/1")];

fn is_automatic(variant: &Value) -> bool {
    fields::number(variant) == Some(-1.0) || variant == "auto"
}

/// The full name of an algorithm that is given as a family and a `variant`, as XMRig 2 and the pools
/// of its time give it: `cn` and `1` make `cn/1`, and `cn` and `-1` make [`AUTO_VARIANT`]. A name that is
/// already full is kept, and so is any name when the variant is absent.
pub fn with_variant(algorithm: &str, variant: &Value) -> String {
    let family = algorithm.to_ascii_lowercase().replace("cryptonight", "cn").replace("-light", "-lite");
    let automatic = match family.as_str() {
        "cn" => "auto",
        "cn-lite" => "1",
        "cn-heavy" => "0",
        _ => return algorithm.into(),
    };
    match (fields::number(variant), variant.as_str()) {
        _ if is_automatic(variant) => format!("{family}/{automatic}"),
        (None, None | Some("")) => algorithm.into(),
        (Some(4.0), _) => format!("{family}/r"),
        (Some(number), _) => format!("{family}/{number}"),
        (None, Some(name)) => format!("{family}/{name}"),
    }
}

pub(super) struct CryptoNote {
    /// Its options are turned on as the pool asks for them.
    pool: Pool,
    agent: String,
    algorithms: Vec<String>,
    /// The pool's name for this login.
    login_id: String,
    wants_algorithm: bool,
    /// Parsed once the login has said which extensions apply.
    latest: Option<Value>,
}

impl CryptoNote {
    pub fn new(pool: &Pool, config: &Config) -> Self {
        let preferred = match pool.algorithm.as_str() {
            "" => Vec::new(),
            AUTO_VARIANT => AUTO_VARIANTS.map(|(_, name)| name).into(),
            name => vec![name],
        };
        let others = config.algorithms.iter().map(String::as_str).filter(|name| !preferred.contains(name));
        let algorithms = preferred.iter().copied().chain(others);
        // NiceHash offers no extension, and the byte that it fixes may be zero.
        let is_nicehash = pool.address.host.to_ascii_lowercase().ends_with(".nicehash.com");
        Self {
            pool: Pool { nicehash: pool.nicehash || is_nicehash, ..pool.clone() },
            agent: config.agent.clone(),
            algorithms: algorithms.map(String::from).collect(),
            login_id: String::new(),
            wants_algorithm: false,
            latest: None,
        }
    }

    fn algorithm(&self, params: &Value, block_version: u8) -> Checked<String> {
        let (usual, variant) = (&self.pool.algorithm, &params["variant"]);
        let name = if !params["algo"].is_null() && params["algo"] != "" {
            let inherits_auto = variant.is_null() && usual == AUTO_VARIANT;
            let variant = if inherits_auto { &json!("auto") } else { variant };
            with_variant(&fields::name("algorithm", &params["algo"])?, variant)
        } else if usual.is_empty() {
            return Err("it names no algorithm, and none was given for this pool".into());
        } else {
            // A variant alone moves a pool of numbered variants, such as `cn/1`, to another.
            let family =
                usual.trim_end_matches("auto").trim_end_matches(['0', '1', '2']).trim_end_matches('/');
            let moved =
                Some(with_variant(family, variant)).filter(|name| name != family && !is_automatic(variant));
            moved.unwrap_or_else(|| usual.clone())
        };
        let automatic = AUTO_VARIANTS
            .iter()
            .find(|&&(min_version, _)| name == AUTO_VARIANT && block_version >= min_version);
        fields::name("algorithm", &automatic.map_or(name.as_str(), |&(_, name)| name).into())
    }

    fn job(&mut self, params: &Value) -> Checked<Job> {
        let id = fields::name("job's id", &params["job_id"])?;
        let mut blob = fields::bytes("blob", &params["blob"], NONCE.end..=LONGEST_BLOB)?;
        let target = fields::bytes("target", &params["target"], 4..=8)?;
        if ![4, 8].contains(&target.len()) {
            return Err(format!("the target has {} bytes, not 4 or 8", target.len()));
        }
        if target.iter().all(|&byte| byte == 0) {
            return Err("the target is zero".into());
        }
        // Most algorithms ignore the height, so it is for the one that needs it to miss it.
        let (algorithm, height) = (self.algorithm(params, blob[0])?, fields::whole(&params["height"]));
        // A proxy's first miner gets a top byte of zero, so one sign of the mode holds from then on.
        self.pool.nicehash |= blob[NONCE] != [0; 4];
        let fixed = u64::from(blob[NONCE.end - 1]) << 24;
        let nonces = if self.pool.nicehash { fixed..fixed + (1 << 24) } else { 0..1 << 32 };
        blob[NONCE].fill(0);
        let job = self.pool.password.censor(&id);
        let first = Work { job, algorithm, blob, height, target: Target::Bytes(target) }.into();
        Ok(Job { id, first, nonces, template: None })
    }
}

impl Rules for CryptoNote {
    fn greeting(&self) -> Request {
        let Pool { user, password, rig_id, .. } = &self.pool;
        let mut params =
            json!({"login": user, "pass": password.0, "agent": self.agent, "algo": self.algorithms});
        if let Some(rig_id) = rig_id {
            params["rigid"] = json!(rig_id);
        }
        Request { method: "login", params }
    }

    fn log_in(&mut self, result: &Value) -> Checked<Option<Request>> {
        self.login_id = fields::name("login's id", &result["id"])?;
        let offers =
            |name: &str| result["extensions"].as_array().is_some_and(|all| all.contains(&json!(name)));
        self.wants_algorithm = offers("algo");
        self.pool.nicehash |= offers("nicehash");
        self.pool.keepalive |= offers("keepalive");
        if !result["job"].is_null() {
            self.latest = Some(result["job"].clone());
        }
        Ok(None)
    }

    fn call(&mut self, method: &str, params: &Value) -> Checked<bool> {
        if method == "job" {
            self.latest = Some(params.clone());
        }
        Ok(method == "job")
    }

    fn take_job(&mut self) -> Checked<Option<Job>> {
        self.latest.take().map(|params| self.job(&params)).transpose()
    }

    fn submission(&self, job: &Job, _: u64, share: &Share) -> Option<Request> {
        let (nonce, hash) = (const_hex::encode(share.nonce.to_le_bytes()), const_hex::encode(share.hash));
        let mut params = json!({"id": self.login_id, "job_id": job.id, "nonce": nonce, "result": hash});
        if self.wants_algorithm {
            params["algo"] = json!(job.first.algorithm);
        }
        Some(Request { method: "submit", params })
    }

    fn keepalive(&self) -> Option<Request> {
        self.pool.keepalive.then(|| Request { method: "keepalived", params: json!({"id": self.login_id}) })
    }
}
