//! The mock pool's jobs, and its own reading of the shares on them.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const COINBASE: [&str; 2] = ["01000000c0ffee", "decaf000"];
const VERSION: u32 = 0x2000_0002;
const BITS: u32 = 0x1c2a_c4af;
const TIME: u32 = 0x504e_86b9;

#[derive(Clone)]
pub struct Job {
    pub id: String,
    pub algorithm: String,
    /// For Bitcoin's dialect, the previous hash and two merkle branches.
    pub blob: Vec<u8>,
    pub height: Option<u64>,
    /// How many hashes a share takes.
    pub hashes: u64,
    /// Whether a CryptoNote target is sent in 8 bytes, and not in 4.
    pub is_wide: bool,
    pub names_algorithm: bool,
    /// Further fields of a CryptoNote job, which count before its own.
    pub extras: Value,
    pub extranonce1: &'static str,
}

/// What a share says.
pub struct Claim {
    pub input: Vec<u8>,
    pub nonce: u32,
    pub extranonce: String,
    pub hash: Option<Vec<u8>>,
}

fn unhex(text: &Value) -> Vec<u8> {
    const_hex::decode(text.as_str().unwrap()).unwrap()
}

impl Job {
    /// The blob is random, and depends on `id` alone.
    pub fn new(id: &str, algorithm: &str, hashes: u64) -> Self {
        let mut random =
            fastrand::Rng::with_seed(id.bytes().fold(0, |seed, byte| seed << 8 | u64::from(byte)));
        let mut blob: Vec<u8> =
            (0..if algorithm == "bastion" { 96 } else { 76 }).map(|_| random.u8(..)).collect();
        blob[39..43].fill(0);
        let (id, algorithm) = (id.into(), algorithm.into());
        Self {
            id,
            algorithm,
            blob,
            height: None,
            hashes,
            is_wide: false,
            names_algorithm: false,
            extras: json!({}),
            extranonce1: "81000ffe",
        }
    }

    pub fn is_bitcoin(&self) -> bool {
        self.algorithm == "bastion"
    }

    /// Bitcoin's difficulty of 1 takes 2^48 / 0xffff hashes.
    fn difficulty(&self) -> f64 {
        self.hashes as f64 * 65535.0 / 2f64.powi(48)
    }

    /// CryptoNote's description of it.
    pub fn params(&self) -> Value {
        let target = match self.is_wide {
            true => const_hex::encode((u64::MAX / self.hashes).to_le_bytes()),
            false => const_hex::encode(((u64::from(u32::MAX) / self.hashes) as u32).to_le_bytes()),
        };
        let mut params = json!({"job_id": self.id, "blob": const_hex::encode(&self.blob), "target": target});
        if let Some(height) = self.height {
            params["height"] = json!(height);
        }
        if self.names_algorithm {
            params["algo"] = json!(self.algorithm);
        }
        params.as_object_mut().unwrap().extend(self.extras.as_object().unwrap().clone());
        params
    }

    pub fn notifications(&self) -> Vec<Value> {
        if !self.is_bitcoin() {
            return vec![json!({"jsonrpc": "2.0", "method": "job", "params": self.params()})];
        }
        let word = |word: u32| format!("{word:08x}");
        let previous: String =
            self.blob[..32].as_chunks().0.iter().map(|&bytes| word(u32::from_le_bytes(bytes))).collect();
        let branches: Vec<String> = self.blob[32..].chunks(32).map(const_hex::encode).collect();
        let params = json!([
            self.id,
            previous,
            COINBASE[0],
            COINBASE[1],
            branches,
            word(VERSION),
            word(BITS),
            word(TIME),
            true
        ]);
        vec![
            json!({"id": null, "method": "mining.set_difficulty", "params": [self.difficulty()]}),
            json!({"id": null, "method": "mining.notify", "params": params}),
        ]
    }

    pub fn claim(&self, params: &Value) -> Claim {
        if !self.is_bitcoin() {
            assert_eq!(params["id"], "miner");
            let (mut input, nonce) = (self.blob.clone(), unhex(&params["nonce"]));
            input[39..43].copy_from_slice(&nonce);
            let nonce = u32::from_le_bytes(nonce.try_into().unwrap());
            return Claim { input, nonce, extranonce: String::new(), hash: Some(unhex(&params["result"])) };
        }
        let [time, nonce] = [3, 4].map(|index| u32::from_be_bytes(unhex(&params[index]).try_into().unwrap()));
        let extranonce = params[2].as_str().unwrap().to_owned();
        assert_eq!((time, extranonce.len()), (TIME, 8));
        let coinbase =
            const_hex::decode([COINBASE[0], self.extranonce1, &extranonce, COINBASE[1]].concat()).unwrap();
        let mut root = Sha256::digest(Sha256::digest(coinbase));
        for branch in self.blob[32..].chunks(32) {
            root = Sha256::digest(Sha256::new().chain_update(root).chain_update(branch).finalize());
        }
        let tail = [time, BITS, nonce].map(u32::to_le_bytes).concat();
        let input = [&VERSION.to_le_bytes(), &self.blob[..32], &root[..], &tail].concat();
        Claim { input, nonce, extranonce, hash: None }
    }

    /// Goes by the top 64 bits in both dialects, which errs once in 2^64 hashes.
    pub fn is_met_by(&self, hash: &[u8]) -> bool {
        u64::from_le_bytes(hash[24..].try_into().unwrap()) <= u64::MAX / self.hashes
    }
}
