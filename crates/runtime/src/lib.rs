//! The policies that all of hashmill's jobs share. This crate depends on no algorithm: a job supplies its own error
//! type through [`JobError`].
//!
//! | Policy | Where |
//! |---|---|
//! | Scheduling | [`Runtime::job`], from the job's [`Work`] |
//! | Failover | [`WorkerSet`] |
//! | Device permits and memory budgets | [`Gpu::fit`] |
//! | The CPU's scratch memory | [`ScratchPool`] |
//! | Compiling, self-testing and caching kernels | [`KernelStore`] |
//! | Tuning | [`tuning`] |
//! | Cancellation | [`Cancellation`] |
//!
//! # Why sharing a runtime cannot deadlock
//!
//! A job can block on two resources that other jobs hold: a [`Permit`] for a device, and [`Scratch`] memory.
//! Both are granted in FIFO order, and these rules prevent a cycle of waits:
//!
//! 1. A thread that holds scratch memory blocks on nothing else. One that holds a permit may block on scratch memory.
//! 2. Neither is held while the caller's callback runs.
//! 3. A thread that waits for the runtime's thread pool runs nothing else meanwhile, even if it is a
//!    rayon worker. [`Threads`] ensures that.
//!
//! This crate is a part of `hashmill`, whose `Engine` is the interface for applications.

mod cancel;
mod cost;
mod discovery;
mod error;
mod fair;
mod gpu;
pub mod host_memory;
mod kernels;
mod options;
mod permits;
mod queue;
mod reservations;
mod runtime;
mod scratch;
mod selection;
mod settings;
mod store;
mod threads;
pub mod tuning;
mod worker;
mod worker_set;

pub use cancel::{Cancel, Cancellation};
pub use cost::{Speed, Work};
pub use error::{Error, JobError, Result, SettingError, ensure_correct_result};
pub use gpu::{Gpu, MemoryBudget, PooledStream, memory_with_reserve};
pub use kernels::{KernelSpec, KernelStore};
pub use options::Options;
pub use permits::{Permit, Share};
pub use queue::{Lease, Queue};
pub use reservations::Candidate;
pub use runtime::Runtime;
pub use scratch::{Scratch, ScratchPool};
pub use selection::Selection;
pub use settings::{Setting, Settings};
pub use threads::{Threads, both, cache_share, run_parallel};
pub use worker::Worker;
pub use worker_set::WorkerSet;
