//! The CryptoNight family.

mod aes;
mod cpu;
mod family;
mod gpu;
mod interpreter;
mod jit;
mod kernels;
mod main_loop;
mod program;
mod record;
mod root;
mod setup;
mod sweep;

pub(crate) use family::CryptoNight;
pub(crate) use family::plan_programs;
pub(crate) use kernels::programs;
