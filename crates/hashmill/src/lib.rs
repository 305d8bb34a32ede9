//! STARK proofs, NTTs, Merkle trees and memory-hard hashes on CUDA, OpenCL and CPU SIMD.
//!
//! An [`Engine`] chooses devices and runs jobs on them. It needs only the graphics driver, and
//! works on the CPU without one.
//!
//! ```
//! use hashmill::poseidon2::Instance;
//! use hashmill::{Engine, Layout, Matrix};
//!
//! let cells: Vec<u32> = (0..32 * 5).collect();
//! let matrix = Matrix::new(&cells[..], 32, 5, Layout::RowMajor)?;
//! let tree = Engine::auto()?.commit(Instance::Risc0, &matrix)?;
//! tree.open(17)?.verify(Instance::Risc0, tree.root(), 32, 5, &matrix.row(17)?)?;
//! # Ok::<(), hashmill::Error>(())
//! ```
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `cuda`, `opencl` | yes | That back end |
//! | `poseidon2`, `keccak`, `blake3`, `sha256` | yes | Commitments with that hash |
//! | `poly`, `goldilocks` | yes | Transforms, scans and division over the 31-bit fields, and over Goldilocks, with its Poseidon2 |
//! | `stark` | yes | `ProverSession`, for the fields and hashes that the other features add |
//! | `argon2`, `cryptonight`, `bastion` | yes | That family of item hashes |
//! | `tracer` | no | `chain::lanes` and `chain::trace`, for primitives of your own |
//! | `testing` | no | Injected faults, for testing how an application copes with them |

#[cfg(feature = "argon2")]
pub mod argon2;
#[cfg(feature = "bastion")]
pub mod bastion;
#[cfg(feature = "bastion")]
pub mod chain;
#[cfg(feature = "cryptonight")]
pub mod cryptonight;
pub mod device;
mod engine;
#[cfg(feature = "items")]
mod hashes;
#[cfg(feature = "items")]
mod items;
#[cfg(feature = "merkle")]
pub mod merkle;
#[cfg(feature = "transforms")]
pub mod poly;
#[cfg(feature = "poseidon2")]
pub mod poseidon2;
#[cfg(feature = "stark")]
pub mod stark;

#[cfg(feature = "poseidon2")]
mod tree_instance;

pub use engine::{Engine, Options};
#[cfg(feature = "items")]
pub use hashes::Hashes;
pub use hashmill_error::{Error, ItemError, Result, SettingError, ShapeError};
#[cfg(feature = "matrix")]
pub use hashmill_field::{Encoding, Field, Goldilocks, LaneWord, PrimeField, StorageWord};
#[cfg(feature = "items")]
pub use hashmill_items::{Algorithm, Claim, Difficulty, Found, Hit, Item, Job, Progress, Target};
pub use hashmill_lanes::Level;
#[cfg(feature = "matrix")]
pub use hashmill_matrix::{Cells, IntegerType, Layout, Matrix, Source};
pub use hashmill_runtime::tuning::Tuned;
pub use hashmill_runtime::{Cancel, Selection, Setting, Settings};
pub use hashmill_runtime::{Error as RuntimeError, SettingError as RuntimeSettingError};

// Only a benchmark and an example use it, but a dev-dependency cannot be optional.
#[cfg(feature = "risc0-peer")]
use risc0_zkp as _;

/// Every kernel, in each of its forms, for tools that assemble or inspect them.
#[cfg(feature = "testing")]
pub fn programs() -> Vec<hashmill_trace::Program> {
    let families: &[fn() -> Vec<hashmill_trace::Program>] = &[
        #[cfg(feature = "matrix")]
        hashmill_matrix::programs,
        #[cfg(feature = "merkle")]
        hashmill_hash::programs,
        #[cfg(feature = "transforms")]
        hashmill_poly::programs,
        #[cfg(feature = "stark")]
        hashmill_stark::programs,
        #[cfg(feature = "items")]
        hashmill_items::programs,
    ];
    families.iter().flat_map(|programs| programs()).collect()
}

/// The kernels of large jobs, in the shapes that are planned for a device with these `properties`.
#[cfg(all(feature = "testing", feature = "stark", feature = "items"))]
pub fn plan_programs(properties: &device::DeviceProperties) -> Result<Vec<hashmill_trace::Program>> {
    let planned = [hashmill_poly::plan_programs(properties)?, hashmill_items::plan_programs(properties)];
    let programs =
        [hashmill_hash::programs(), hashmill_stark::programs()].into_iter().chain(planned).flatten();
    Ok(programs.map(|program| properties.unit.fit_program(&program)).collect())
}

/// Runs the Rust examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/bastion.md")]
#[doc = include_str!("../../../docs/items.md")]
#[doc = include_str!("../../../docs/provers.md")]
#[doc = include_str!("../../../docs/sessions.md")]
struct Manual;
