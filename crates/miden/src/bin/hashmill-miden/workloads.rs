//! Synthetic programs whose tables have chosen heights.

use anyhow::{Result, anyhow};
use miden_assembly::Assembler;
use miden_processor::Program;

/// The shape of a program.
#[derive(Clone, Copy, Debug)]
pub enum Workload {
    /// Each of its iterations has 100 steps of the Fibonacci sequence.
    Loop { iteration_count: usize },
    /// Each of its iterations has six memory accesses, one XOR, two hashes, `permutation_count` permutations and
    /// `step_count` steps of the Fibonacci sequence.
    Mixed { iteration_count: usize, permutation_count: usize, step_count: usize },
}

pub fn assemble_source(source: &str) -> Result<Program> {
    let package = Assembler::default().assemble_program("program", source);
    package.and_then(|package| package.try_into_program()).map_err(|report| anyhow!("{report}"))
}

impl Workload {
    pub fn assemble_program(self) -> Result<Program> {
        assemble_source(&match self {
            Self::Loop { iteration_count } => format!(
                "begin
                    add.1 push.{iteration_count} dup neq.0
                    while.true
                        movdn.2 repeat.100 swap dup.1 add end
                        movup.2 sub.1 dup neq.0
                    end
                    drop
                end"
            ),
            Self::Mixed { iteration_count, permutation_count, step_count } => format!(
                "begin
                    push.{iteration_count} mem_store.0 push.1
                    while.true
                        mem_load.0 mul.4 mem_storew_le hash
                        padw mem_load.0 mul.4 mem_loadw_le hmerge
                        dup u32split u32xor u32wrapping_add.7 drop
                        repeat.{permutation_count} hperm end
                        repeat.{step_count} swap dup.1 add end
                        mem_load.0 sub.1 dup mem_store.0 neq.0
                    end
                end"
            ),
        })
    }
}
