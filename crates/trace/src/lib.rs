//! Records generic Rust code as a typed program, and prints it as PTX or OpenCL C.
//!
//! Inside [`Program::trace`], operations on [`U32`] and [`U64`] are recorded instead of computed.
//! Rust's own loops and branches run while tracing, so they unroll and specialise the kernel;
//! [`when`], [`for_range`] and [`Word::repeat`](hashmill_lanes::Word::repeat) stay in it.
//!
//! ```
//! use hashmill_trace::{Global, Program, U32, U64, global_thread, parameter, when};
//!
//! let program = Program::trace("triple", 128, || {
//!     let (values, count): (Global<U32>, U64) = (parameter(), parameter());
//!     let index = global_thread();
//!     when(index.lt(count), || {
//!         let value = values.at(index);
//!         value.store(value.load() * 3);
//!     });
//! });
//! assert!(program.ptx().contains("mul.lo.u32"));
//! assert!(program.opencl().contains("__kernel"));
//! ```
//!
//! A traced value means nothing outside the kernel, branch or loop that made it; only a [`Variable`]
//! carries one out. Using it there is a bug in the kernel, and panics.

mod bits;
mod control;
mod memory;
mod opencl;
mod operand;
mod operation;
mod program;
mod ptx;
mod recorder;
mod single;
mod value;
mod word;

pub use control::{
    Variable, barrier, branch, do_while, for_range, global_thread, group, groups, thread, warp_barrier, when,
};
pub use memory::{Global, Offset, Parameter, Shared, parameter};
pub use program::{Hint, ParameterKind, Program, WARP};
pub use value::{Bool, Integer, U32, U64, Value};
