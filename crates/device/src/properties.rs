//! What is known of a device before it is opened.

use std::fmt;

use hashmill_trace::WARP;

use crate::UnitLimits;

/// A driver interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    /// NVIDIA's driver interface.
    Cuda,
    /// Any vendor's OpenCL 1.2 or later.
    OpenCl,
}

impl Backend {
    /// Both, in order of preference.
    pub const ALL: [Self; 2] = [Self::Cuda, Self::OpenCl];

    /// The start of a device's name: `cuda` or `opencl`.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "CUDA",
            Self::OpenCl => "OpenCL",
        })
    }
}

/// A device's name, such as `cuda:0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeviceId {
    /// The back end that sees it.
    pub backend: Backend,
    /// Its place in that back end's list.
    pub index: usize,
}

impl DeviceId {
    /// Reads `cuda:N` or `opencl:N`.
    pub fn parse(text: &str) -> Option<Self> {
        let (prefix, index) = text.split_once(':')?;
        let backend = Backend::ALL.into_iter().find(|backend| backend.prefix() == prefix)?;
        Some(Self { backend, index: index.parse().ok()? })
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.backend.prefix(), self.index)
    }
}

/// Where a GPU sits, which unlike its number is the same for every tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PciAddress {
    /// The domain, 0 on most machines.
    pub domain: u32,
    /// The bus.
    pub bus: u32,
    /// The device on that bus.
    pub slot: u32,
}

impl PciAddress {
    /// Reads `[DOMAIN:]BUS:SLOT.0` in hexadecimal, as `lspci` and `nvidia-smi` print it.
    pub fn parse(text: &str) -> Option<Self> {
        let fields = text.strip_suffix(".0")?.split(':').map(|field| u32::from_str_radix(field, 16).ok());
        match fields.collect::<Option<Vec<_>>>()?[..] {
            [bus, slot] => Some(Self { domain: 0, bus, slot }),
            [domain, bus, slot] => Some(Self { domain, bus, slot }),
            _ => None,
        }
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.0", self.domain, self.bus, self.slot)
    }
}

/// How well a device does double-precision arithmetic, subnormals included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubles {
    /// Not at all.
    Missing,
    /// Correctly, but slowly or at an unknown speed.
    Slow,
    /// About as fast as it multiplies integers.
    Fast,
}

/// The oldest of NVIDIA's GPUs that can run the PTX that we print.
const OLDEST_CAPABILITY: (u32, u32) = (6, 1);

/// Why a device that a driver lists cannot run hashmill's kernels.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    /// NVIDIA's GPU has this compute capability, which is too low.
    #[error("its compute capability is {0}.{1}, and {major}.{minor} is needed", major = OLDEST_CAPABILITY.0, minor = OLDEST_CAPABILITY.1)]
    OldCard(u32, u32),
    /// Its OpenCL driver lacks this.
    #[error("its driver does not offer {0}")]
    Lacks(&'static str),
    /// Its driver answered a question about it with this status.
    #[error("its driver failed to describe it, with {0}")]
    Undescribed(String),
}

impl Obstacle {
    /// What stands in the way of a GPU of this compute capability, if anything.
    pub(crate) fn of_capability((major, minor): (u32, u32)) -> Option<Self> {
        ((major, minor) < OLDEST_CAPABILITY).then_some(Self::OldCard(major, minor))
    }
}

/// What a driver reports of a device. Plans are made from these, never from the name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceProperties {
    /// The name by which it is opened.
    pub id: DeviceId,
    /// The model.
    pub name: String,
    /// The driver's version.
    pub driver: String,
    /// Its PCI address, if the driver tells.
    pub pci: Option<PciAddress>,
    /// False for a CPU behind an OpenCL driver.
    pub is_gpu: bool,
    /// NVIDIA's compute capability, through either back end.
    pub capability: Option<(u32, u32)>,
    /// Bytes of memory. For an open device, that is at most its `max_memory`.
    pub memory: u64,
    /// Whether that memory is the host's own, as it is for an integrated GPU or a CPU.
    pub shares_host_memory: bool,
    /// Bytes a second that the memory can move, if the driver tells.
    pub bandwidth: Option<u64>,
    /// Bytes in the largest single allocation.
    pub largest_allocation: u64,
    /// Multiprocessors, or a CPU's threads.
    pub compute_units: u32,
    /// Operations on 32-bit integers that all of them can start in a second, roughly.
    pub operation_rate: u64,
    /// Threads in the largest group.
    pub largest_group: u32,
    /// Bytes of shared memory that one group can have.
    pub shared_memory: u32,
    /// What the groups on one compute unit share.
    pub unit: UnitLimits,
    /// Threads that execute each instruction together: 64 on AMD's GCN and CDNA, and otherwise taken as 32.
    pub subgroup_size: u32,
    /// Its double-precision arithmetic.
    pub doubles: Doubles,
    /// Whether the system ends long launches, as it does on a GPU that drives a display.
    pub has_watchdog: bool,
    /// Why it cannot be opened, if it cannot.
    pub obstacle: Option<Obstacle>,
}

impl DeviceProperties {
    /// Stands for a device whose driver failed to answer, so that the others keep their numbers.
    pub(crate) fn undescribed(id: DeviceId, status: String) -> Self {
        Self {
            id,
            name: "unknown".into(),
            driver: "unknown".into(),
            pci: None,
            is_gpu: false,
            capability: None,
            memory: 0,
            shares_host_memory: false,
            bandwidth: None,
            largest_allocation: 0,
            compute_units: 0,
            operation_rate: 0,
            largest_group: 0,
            shared_memory: 0,
            unit: UnitLimits::from_group_memory(0),
            subgroup_size: WARP,
            doubles: Doubles::Missing,
            has_watchdog: false,
            obstacle: Some(Obstacle::Undescribed(status)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_below_the_minimum_is_named_as_such() {
        let obstacle = Obstacle::of_capability((6, 0)).unwrap();
        assert_eq!(obstacle.to_string(), "its compute capability is 6.0, and 6.1 is needed");
        assert_eq!([(6, 1), (7, 0)].map(Obstacle::of_capability), [None, None]);
    }

    #[test]
    fn pci_addresses_are_read_as_each_tool_prints_them() {
        let expected = Some(PciAddress { domain: 0, bus: 0x3b, slot: 1 });
        for text in ["3b:01.0", "0000:3b:01.0", "00000000:3B:01.0"] {
            assert_eq!(PciAddress::parse(text), expected);
        }
        for text in ["3b:01", "cuda:0", "1.0", "0:0:3b:01.0"] {
            assert_eq!(PciAddress::parse(text), None);
        }
    }
}
