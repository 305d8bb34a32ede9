//! Finding OpenCL devices on every platform.

use hashmill_trace::WARP;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device};
use opencl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED;

use crate::{Backend, DeviceId, DeviceProperties, Doubles, Error, Obstacle, PciAddress, Result, UnitLimits};

/// `CL_DEVICE_PCI_DOMAIN_ID_NV`, which opencl3 has no name for.
const PCI_DOMAIN_NV: u32 = 0x400a;
/// PCI's numbers for the vendors whose compute units start 64 integer operations in a cycle.
const WIDE_VENDORS: [u32; 2] = [0x10de, 0x1002];
/// The clock to assume if the driver does not tell, in MHz.
const USUAL_CLOCK: u32 = 1000;

/// Every platform's devices, GPUs before CPUs so that `opencl:0` is a GPU wherever there is one.
pub(super) fn devices() -> Result<Vec<Device>> {
    let unavailable =
        |reason: &str, remedy| Error::Unavailable { backend: Backend::OpenCl, reason: reason.into(), remedy };
    let platforms = match opencl3::platform::get_platforms() {
        Err(error) if error.0 == DLOPEN_RUNTIME_LOAD_FAILED => {
            let remedy = "install your GPU's OpenCL driver and the loader (on Debian, ocl-icd-libopencl1)";
            return Err(unavailable("the OpenCL library was not found", remedy));
        }
        platforms => platforms.unwrap_or_default(),
    };
    // One broken platform must not hide the others.
    let ids =
        platforms.iter().flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let mut devices: Vec<Device> = ids.map(Device::new).collect();
    if devices.is_empty() {
        return Err(unavailable("no installed driver offers a device", "install your GPU's OpenCL driver"));
    }
    devices.sort_by_key(is_cpu);
    Ok(devices)
}

fn is_cpu(device: &Device) -> bool {
    device.dev_type().is_ok_and(|kind| kind & CL_DEVICE_TYPE_CPU != 0)
}

pub(crate) fn discover() -> Result<Vec<DeviceProperties>> {
    let describe = |(index, device): (usize, Device)| {
        let id = DeviceId { backend: Backend::OpenCl, index };
        properties(id, &device).unwrap_or_else(|error| DeviceProperties::undescribed(id, error.to_string()))
    };
    Ok(devices()?.into_iter().enumerate().map(describe).collect())
}

/// A GPU that does not tell its address is still usable, so no failure here is an error.
fn pci_address(device: &Device, has: impl Fn(&'static str) -> bool) -> Option<PciAddress> {
    if has("cl_khr_pci_bus_info") {
        let info = device.pcibusinfokhr_intel().ok()?;
        Some(PciAddress { domain: info.pci_domain, bus: info.pci_bus, slot: info.pci_device })
    } else if has("cl_nv_device_attribute_query") {
        let domain = device.get_data(PCI_DOMAIN_NV).ok().and_then(|bytes| bytes.try_into().ok());
        let (bus, slot) = (device.pci_bus_id_nv().ok()?, device.pci_slot_id_nv().ok()?);
        Some(PciAddress { domain: domain.map_or(0, u32::from_ne_bytes), bus, slot })
    } else if has("cl_amd_device_attribute_query") {
        let topology = device.topology_amd().ok()?;
        Some(PciAddress { domain: 0, bus: topology.bus.into(), slot: topology.device.into() })
    } else {
        None
    }
}

fn obstacle(device: &Device, version: &str) -> opencl3::Result<Option<Obstacle>> {
    let needs = [
        (!["OpenCL 1.0", "OpenCL 1.1"].iter().any(|old| version.starts_with(old)), "OpenCL 1.2"),
        (device.address_bits()? == 64, "64-bit addresses"),
        (device.endian_little()?, "little-endian words"),
        (device.compiler_available()?, "a compiler"),
    ];
    Ok(needs.into_iter().find(|(is_met, _)| !is_met).map(|(_, need)| Obstacle::Lacks(need)))
}

/// The compute units and the subgroup size, from the driver's count and any width of AMD's wavefronts. RDNA, whose
/// wavefronts have 32 threads, reports its pairs of compute units.
fn describe_units(reported_count: u32, wavefront: Option<u32>) -> (u32, u32) {
    (
        if wavefront == Some(WARP) { 2 * reported_count } else { reported_count },
        wavefront.unwrap_or(WARP).max(WARP),
    )
}

fn properties(id: DeviceId, device: &Device) -> opencl3::Result<DeviceProperties> {
    let (extensions, version) = (device.extensions()?, device.version()?);
    let has = |name| extensions.split_whitespace().any(|extension| extension == name);
    let capability = match has("cl_nv_device_attribute_query") {
        true => Some((device.compute_capability_major_nv()?, device.compute_capability_minor_nv()?)),
        false => None,
    };
    let wavefront = has("cl_amd_device_attribute_query").then(|| device.wavefront_width_amd().ok()).flatten();
    let (compute_units, subgroup_size) =
        describe_units(device.max_compute_units()?, wavefront.filter(|_| !is_cpu(device)));
    let shared_memory = device.local_mem_size()?.try_into().unwrap_or(u32::MAX);
    // Intel's execution units and a CPU's vectors have 8 lanes, and mobile GPUs not many more.
    let lanes = if !is_cpu(device) && WIDE_VENDORS.contains(&device.vendor_id()?) { 64 } else { 8 };
    let clock = device.max_clock_frequency().ok().filter(|&clock| clock > 0).unwrap_or(USUAL_CLOCK);
    Ok(DeviceProperties {
        id,
        name: device.name()?.trim().into(),
        driver: format!("{} ({})", device.driver_version()?, version.trim()),
        pci: pci_address(device, has),
        is_gpu: !is_cpu(device),
        capability,
        memory: device.global_mem_size()?,
        shares_host_memory: is_cpu(device) || device.host_unified_memory().unwrap_or(false),
        bandwidth: None,
        largest_allocation: device.max_mem_alloc_size()?,
        compute_units,
        operation_rate: u64::from(compute_units) * lanes * u64::from(clock) * 1_000_000,
        largest_group: device.max_work_group_size()?.try_into().unwrap_or(u32::MAX),
        shared_memory,
        unit: capability.map_or(UnitLimits::from_group_memory(shared_memory), UnitLimits::from_capability),
        subgroup_size,
        // OpenCL requires subnormals of any device with doubles, but does not report their speed.
        doubles: match capability {
            _ if !has("cl_khr_fp64") => Doubles::Missing,
            Some((6..=10, 0)) => Doubles::Fast,
            _ => Doubles::Slow,
        },
        has_watchdog: capability.is_some() && device.compute_kernel_exec_timeout_nv()? != 0,
        obstacle: capability.and_then(Obstacle::of_capability).or(obstacle(device, &version)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A Radeon RX 6800 XT has 72 compute units, and a Radeon VII 60.
    #[test]
    fn amd_units_are_counted_in_either_architecture() {
        let reported = [(36, Some(32)), (60, Some(64)), (132, None)];
        assert_eq!(
            reported.map(|(count, wavefront)| describe_units(count, wavefront)),
            [(72, 32), (60, 64), (132, 32)]
        );
    }
}
