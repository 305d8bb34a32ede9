//! hashmill as a C library. `include/hashmill.h` is generated from this crate, its comments included.
//!
//! Each function turns its pointers into references, calls the library, and turns the outcome into a status.
//!
//! # Safety
//!
//! The caller of any function keeps to the rules at the head of `hashmill.h`, which `cbindgen.toml` holds.
//! "The header's rules" in a comment on an unsafe block means those.
#![allow(unsafe_code, reason = "a C interface")]
#![allow(non_camel_case_types, reason = "types have their names in C")]

// The header follows this order.
mod status;

mod engine;

mod hashes;

mod shares;

mod passwords;

mod search;

mod matrix;

mod trees;

mod polynomials;

mod stream;

mod queue;

mod risc0;

mod batch;
mod instance;
mod pointers;
