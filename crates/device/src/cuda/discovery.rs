//! Finding CUDA devices without tripping over a missing, stub or old driver.

use std::ffi::{CStr, c_int};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUresult;

use super::library::{SUCCESS, Status, call, functions, status};
use crate::fork::FORK_REMEDY;
use crate::{Backend, DeviceId, DeviceProperties, Doubles, Error, Obstacle, PciAddress, Result, UnitLimits};

/// Integer operations that a multiprocessor starts in a cycle, on every GPU that we accept.
const LANES: u64 = 64;
/// The clock to assume if the driver does not tell, in kHz.
const USUAL_CLOCK: u32 = 1_500_000;

/// CUDA 11.0, the first to read the PTX version that we print.
const OLDEST_DRIVER: c_int = 11_000;

fn unavailable(reason: impl Into<String>, remedy: &'static str) -> Error {
    Error::Unavailable { backend: Backend::Cuda, reason: reason.into(), remedy }
}

fn dotted(version: c_int) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

/// Starts the driver and returns its version.
fn initialize() -> Result<c_int> {
    const INSTALL: &str = "install NVIDIA's graphics driver, release 450 or later";
    const STUB: Status = CUresult::CUDA_ERROR_STUB_LIBRARY as Status;
    const NO_DEVICE: Status = CUresult::CUDA_ERROR_NO_DEVICE as Status;
    const NOT_INITIALIZED: Status = CUresult::CUDA_ERROR_NOT_INITIALIZED as Status;
    functions().ok_or_else(|| unavailable("the driver's library was not found", INSTALL))?;
    // The version may be asked for whatever `cuInit` returns.
    let mut version = 0;
    let (Some(started), Some(_)) = (status!(cuInit(0)), status!(cuDriverGetVersion(&mut version))) else {
        return Err(unavailable("the library named like the driver is not one", INSTALL));
    };
    match started {
        STUB => Err(unavailable(
            "the library found is the toolkit's stub, not a driver",
            "take the stubs folder off the library path, and install NVIDIA's graphics driver",
        )),
        NO_DEVICE => Err(no_device()),
        // That is what a child gets if any library, such as PyTorch, started CUDA in its parent.
        NOT_INITIALIZED => Err(unavailable(
            "the driver did not initialise, as happens in a process that was forked after CUDA had started",
            FORK_REMEDY,
        )),
        SUCCESS if version < OLDEST_DRIVER => Err(unavailable(
            format!("the driver supports CUDA {}, and {} is needed", dotted(version), dotted(OLDEST_DRIVER)),
            INSTALL,
        )),
        SUCCESS => Ok(version),
        other => Err(unavailable(
            format!("the driver did not start (status {other})"),
            "check that nvidia-smi works, and restart if the driver was just updated",
        )),
    }
}

fn no_device() -> Error {
    unavailable("the driver sees no device", "check nvidia-smi and CUDA_VISIBLE_DEVICES")
}

pub(crate) fn discover() -> Result<Vec<DeviceProperties>> {
    let version = dotted(initialize()?);
    // The interface's version stays the same over many releases of the compiler behind it.
    let driver = match std::fs::read_to_string("/sys/module/nvidia/version") {
        Ok(release) => format!("{} (CUDA {version})", release.trim()),
        Err(_) => format!("CUDA {version}"),
    };
    let mut count = 0;
    call!(cuDeviceGetCount(&mut count))?;
    let describe = |index| {
        let id = DeviceId { backend: Backend::Cuda, index };
        properties(id, &driver).unwrap_or_else(|error| DeviceProperties::undescribed(id, error.to_string()))
    };
    if count > 0 { Ok((0..count as usize).map(describe).collect()) } else { Err(no_device()) }
}

fn properties(id: DeviceId, driver: &str) -> Result<DeviceProperties> {
    let (mut device, mut memory, mut name) = (0, 0, [0u8; 256]);
    call!(cuDeviceGet(&mut device, id.index as c_int))?;
    call!(cuDeviceTotalMem_v2(&mut memory, device))?;
    call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
    let attribute = |attribute| {
        let mut value = 0;
        call!(cuDeviceGetAttribute(&mut value, attribute, device)).map(|()| value as u32)
    };
    let if_told = |name| attribute(name).ok().filter(|&value| value > 0);
    let capability = (
        attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
        attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
    );
    let compute_units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    let clock = u64::from(if_told(CU_DEVICE_ATTRIBUTE_CLOCK_RATE).unwrap_or(USUAL_CLOCK)) * 1000;
    // The memory moves a bus's width of bits on both edges of its clock, which is given in kHz.
    let bandwidth = if_told(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)
        .zip(if_told(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH))
        .map(|(clock, bits)| 2 * 1000 * u64::from(clock) * u64::from(bits) / 8);
    Ok(DeviceProperties {
        id,
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
        driver: driver.into(),
        pci: Some(PciAddress {
            domain: attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
            bus: attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
            slot: attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
        }),
        is_gpu: true,
        capability: Some(capability),
        memory: memory as u64,
        shares_host_memory: attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
        bandwidth,
        largest_allocation: memory as u64,
        compute_units,
        operation_rate: u64::from(compute_units) * LANES * clock,
        largest_group: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        shared_memory: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            .max(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?),
        unit: UnitLimits {
            shared_memory: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
            reserved_shared_memory: attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)?,
            threads: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            groups: attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
            registers: attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
        },
        subgroup_size: attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        doubles: match attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)? {
            ..=2 => Doubles::Fast,
            _ => Doubles::Slow,
        },
        has_watchdog: attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
        obstacle: Obstacle::of_capability(capability),
    })
}
