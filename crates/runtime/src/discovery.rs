//! Finding the GPUs of this machine.

use hashmill_device::{self as device, Backend, DeviceId, DeviceProperties, PciAddress};

use crate::{Result, SettingError};

fn discover_devices(backends: &[Backend]) -> impl Iterator<Item = DeviceProperties> {
    backends.iter().flat_map(|&backend| {
        device::discover(backend).inspect_err(|error| tracing::debug!("{error}")).unwrap_or_default()
    })
}

/// Every GPU, each once and through CUDA if that sees it.
pub(crate) fn find_all_gpus() -> Vec<DeviceId> {
    deduplicate_gpus(discover_devices(&Backend::ALL))
}

/// The GPUs of the first back end that has any. Starting a second back end takes time.
pub(crate) fn find_preferred_gpus() -> Vec<DeviceId> {
    let mut lists = Backend::ALL.iter().map(|&backend| deduplicate_gpus(discover_devices(&[backend])));
    lists.find(|gpus| !gpus.is_empty()).unwrap_or_default()
}

/// The usable GPUs among those `found`. One GPU can appear under CUDA and under each of several
/// OpenCL platforms, so those at one PCI address count once. CUDA itself lists a GPU only once; what it
/// lists at one address are separate partitions.
fn deduplicate_gpus(found: impl Iterator<Item = DeviceProperties>) -> Vec<DeviceId> {
    let mut gpus: Vec<DeviceProperties> = Vec::new();
    for properties in found.filter(|properties| properties.is_gpu) {
        let is_duplicate = |gpu: &DeviceProperties| {
            properties.id.backend != Backend::Cuda && gpu.pci.is_some() && gpu.pci == properties.pci
        };
        if let Some(obstacle) = &properties.obstacle {
            tracing::debug!("skipping {}: {obstacle}", properties.id);
        } else if !gpus.iter().any(is_duplicate) {
            gpus.push(properties);
        }
    }
    gpus.into_iter().map(|gpu| gpu.id).collect()
}

pub(crate) fn find_gpu_at(address: PciAddress) -> Result<DeviceId> {
    let gpu = discover_devices(&Backend::ALL).find(|properties| properties.pci == Some(address));
    Ok(gpu.ok_or(SettingError::NoDeviceAt { address })?.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duplicate_and_unsupported_gpus_are_skipped() {
        let seen = |name, bus: Option<u32>, is_gpu| DeviceProperties {
            id: DeviceId::parse(name).unwrap(),
            pci: bus.map(|bus| PciAddress { domain: 0, bus, slot: 0 }),
            is_gpu,
            ..device::testing::large_gpu()
        };
        let found = [
            seen("cuda:0", Some(1), true),
            seen("opencl:0", Some(1), true),
            seen("opencl:1", Some(2), true),
            seen("opencl:2", None, true),
            seen("opencl:3", None, false),
            seen("opencl:4", Some(2), true),
            DeviceProperties {
                obstacle: Some(device::Obstacle::OldCard(5, 2)),
                ..seen("opencl:5", Some(3), true)
            },
        ];
        let used: Vec<String> = deduplicate_gpus(found.into_iter()).iter().map(DeviceId::to_string).collect();
        assert_eq!(used, ["cuda:0", "opencl:1", "opencl:2"]);
    }
}
