//! Number-theoretic transforms of every column of a matrix, and the low-degree extension.
//!
//! # One network
//!
//! A transform of 2^h rows reduces a polynomial modulo ever smaller factors of `x^(2^h) - shift^(2^h)`.
//! At stage `s` the rows are 2^s blocks, and each is split in two by Cooley-Tukey butterflies that all
//! have one twiddle. So a twiddle serves every column, and the coset's shift is a part of it. Input in
//! natural order gives output in bit-reversed order. The inverse is the same network with inverse roots.
//!
//! # Passes
//!
//! A *pass* does several stages on *tiles* that fit a cache or a group's shared memory. A row's number
//! has three parts, and the rows of one tile differ only in the middle one:
//!
//! ```text
//!            done already      this pass       still to come
//!   row = [  tile: depth  |  position: stages  |  lane: low bits  ]
//! ```
//!
//! An extension needs three passes where two transforms would need four. The tile that ends the inverse
//! holds just the coefficients that one tile of each coset's first pass needs, so one *bridge* pass does
//! both. The zero padding is never transformed.
//!
//! ```text
//!                                        +-> first pass, coset 0 -+-> last pass
//!   values -> first pass -> last pass ---+                        |
//!                          \____________ +-> first pass, coset 1 -+-> last pass
//!                                  the bridge
//! ```

mod butterflies;
mod cpu;
mod device;
mod field;
mod jobs;
mod kernel;
mod lanes;
mod launch;
mod limbs;
mod plan;
mod raw;
#[cfg(feature = "monty31")]
mod reversed;
mod shape;
mod transform;
mod twiddles;

pub use device::{DeviceTransformer, transformer_on};
pub use field::{NttField, transform};
pub use jobs::estimate_work;
pub(crate) use shape::plan_programs;
pub use transform::{Order, Transform};

pub(crate) fn programs() -> Vec<hashmill_trace::Program> {
    let programs = shape::programs().into_iter();
    #[cfg(feature = "monty31")]
    let programs = programs.chain(reversed::programs());
    programs.collect()
}
