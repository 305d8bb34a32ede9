//! Bastion, a proof of work of Joincoin: HEFTY1 of an 80-byte header, and then a [chain](crate::chain)
//! of seven hash functions with four forks.
//!
//! Hash, verify and search with it through an [`Engine`](crate::Engine). This module has its parts.
//!
//! ```
//! use hashmill::{Algorithm, Cancel, Engine, Item, Job};
//!
//! let (engine, algorithm) = (Engine::auto()?, Algorithm::Bastion);
//! let target = algorithm.target_from_difficulty("1e-7")?;
//! let job = Job { algorithm, blob: vec![0; 80], height: None, target };
//! let hit = engine.search(&job, 0..10_000, &Cancel::new())?.hits[0];
//!
//! let header = [&job.blob[..76], &hit.nonce.to_le_bytes()].concat();
//! assert_eq!(engine.hash(&[Item::new(algorithm, &header)]).remove(0)?, hit.hash);
//! # Ok::<(), hashmill::Error>(())
//! ```

pub use hashmill_items::bastion::{CHAIN, Function, HEADER_LEN, STAGES};

use crate::{Engine, Result};

/// The nanoseconds that an average hash of one search spends in each of [`STAGES`], over all uses
/// of that stage. It runs on the engine's first device, with one thread if that is the CPU.
pub fn stage_times(engine: &Engine) -> Result<[f64; STAGES.len()]> {
    hashmill_items::bastion::stage_times(&engine.runtime)
}
