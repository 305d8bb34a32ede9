//! Prime fields and their extensions, over scalar, SIMD and traced words.
//!
//! [`PrimeField`] is what the rest of hashmill is generic over. [`Field`] implements it for BabyBear and KoalaBear,
//! and so does [`Goldilocks`]. [`Fp`] and [`Ext`] have an element in each lane of a word, and operators, so that
//! field code reads as algebra and is written once for every field, the CPU and the GPU:
//!
//! ```
//! use hashmill_field::{Coefficient, Field, Fp, Goldilocks, HostFp, PrimeField};
//! use hashmill_lanes::Word32;
//!
//! #[inline(always)]
//! fn evaluate_cubic<W: Word32, F: PrimeField>(x: Fp<W, F>) -> Fp<W, F> {
//!     x * x * x - x + Fp::constant(x.field(), 5.into())
//! }
//!
//! assert_eq!(evaluate_cubic(HostFp::constant(Field::BABY_BEAR, 3)).get_canonical(), 29);
//! assert_eq!(evaluate_cubic(HostFp::constant(Goldilocks, 3)).get_canonical(), 29);
//! ```
//!
//! 31-bit code that tracks looser bounds itself, to save reductions, works on words through [`Modulus`].

mod coefficient;
mod ext;
mod extension;
mod fp;
mod goldilocks;
mod modulus;
mod monty31;
mod prime;
mod unreduced;
mod word;

pub use coefficient::Coefficient;
pub use ext::{Ext, HostExt};
pub use extension::{Element, Extension, ExtensionField, MAX_DEGREE, PackedExtension};
pub use fp::{Fp, HostFp};
pub use goldilocks::Goldilocks;
pub use modulus::Modulus;
pub use monty31::{Field, Multiplier, Roots};
pub use prime::{Encoding, FieldLanes, PrimeField, RootsOfUnity};
pub use unreduced::{Factor, Unreduced};
pub use word::{CpuWord, LaneWord, StorageWord, TracedWord};
