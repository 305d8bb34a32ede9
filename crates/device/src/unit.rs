//! The resources of one compute unit, which decide how many groups it runs at a time.

use hashmill_trace::{Program, WARP};

/// Registers are allotted to a thread in multiples of this.
const REGISTER_GRANULE: u32 = 8;

/// What the groups on one compute unit share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnitLimits {
    /// Bytes of shared memory.
    pub shared_memory: u32,
    /// Bytes of those that the driver takes for each group.
    pub reserved_shared_memory: u32,
    /// Resident threads.
    pub threads: u32,
    /// Resident groups.
    pub groups: u32,
    /// Registers of 32 bits.
    pub registers: u32,
}

impl UnitLimits {
    /// Those of NVIDIA's GPUs of this compute capability, from the table in the CUDA Programming Guide. An unknown
    /// capability gets a recent GeForce's.
    pub fn from_capability(capability: (u32, u32)) -> Self {
        let (shared_kibibytes, threads, groups) = match capability {
            (6, 1) | (7, 0 | 2) => (96, 2048, 32),
            (..=6, _) => (64, 2048, 32),
            (7, _) => (64, 1024, 16),
            (8, 0) => (164, 2048, 32),
            (8, 6) => (100, 1536, 16),
            (8, 7) => (164, 1536, 16),
            (9 | 10, _) => (228, 2048, 32),
            _ => (100, 1536, 24),
        };
        let reserved_shared_memory = if capability >= (8, 0) { 1 << 10 } else { 0 };
        Self {
            shared_memory: shared_kibibytes << 10,
            reserved_shared_memory,
            threads,
            groups,
            registers: 1 << 16,
        }
    }

    /// Those of another vendor's device, whose driver reports only the `shared_memory` of one group. The rest is a
    /// lower bound for AMD's GCN and RDNA.
    pub fn from_group_memory(shared_memory: u32) -> Self {
        Self { shared_memory, reserved_shared_memory: 0, threads: 2048, groups: 16, registers: 1 << 16 }
    }

    /// How many groups of `group_size` threads fit at a time, if each takes `shared_bytes` and each thread
    /// `registers`. It is zero if not even one does.
    pub fn count_resident_groups(self, group_size: u32, shared_bytes: u32, registers: u32) -> u32 {
        let threads = group_size.next_multiple_of(WARP);
        let by_memory = self.shared_memory.checked_div(shared_bytes + self.reserved_shared_memory);
        let by_registers = self.registers / (threads * registers.max(1).next_multiple_of(REGISTER_GRANULE));
        self.groups.min(self.threads / threads).min(by_registers).min(by_memory.unwrap_or(u32::MAX))
    }

    /// `program`, with no more resident groups than the threads and the shared memory allow. A compiler ignores a request
    /// for more, or takes registers from the kernel for nothing.
    pub fn fit_program(self, program: &Program) -> Program {
        let fitting = self.count_resident_groups(program.group_size(), program.shared_bytes(), 1);
        program.clone().with_resident_groups(program.resident_groups().min(fitting).max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_resource_can_limit_the_groups() {
        let ampere = UnitLimits::from_capability((8, 6));
        let cases = [(32, 0, 16), (512, 0, 16), (128, 33 << 10, 16), (128, 0, 161), (128, 100 << 10, 16)];
        let counts =
            cases.map(|(threads, bytes, registers)| ampere.count_resident_groups(threads, bytes, registers));
        assert_eq!(counts, [16, 3, 2, 3, 0]);
    }
}
