//! The CPU or one device, as an executor of jobs.

use std::sync::Arc;

use hashmill_lanes::Level;

use crate::Gpu;

/// A processor that a job can run on.
#[derive(Clone)]
pub enum Worker {
    /// All of the runtime's threads, at one instruction set.
    Cpu(Level),
    /// A CUDA or OpenCL device.
    Gpu(Arc<Gpu>),
}

impl Worker {
    /// Its name, such as `cuda:0` or `cpu:avx2`.
    pub fn name(&self) -> String {
        match self {
            Self::Cpu(level) => format!("cpu:{level}"),
            Self::Gpu(gpu) => gpu.id().to_string(),
        }
    }

    /// The device, unless it is the CPU.
    pub fn gpu(&self) -> Option<&Arc<Gpu>> {
        if let Self::Gpu(gpu) = self { Some(gpu) } else { None }
    }

    /// Whether it has not been retired.
    pub fn is_healthy(&self) -> bool {
        self.gpu().is_none_or(|gpu| gpu.failure().is_none())
    }
}
