//! For tests: the devices to run on, and ways to make them fail and to look inside them.

use std::io::Write;
use std::sync::OnceLock;

use crate::driver::{Place, Resource};
use crate::fault::State;
use crate::{
    Backend, Device, DeviceId, DeviceOptions, DeviceProperties, Doubles, Fault, UnitLimits, discover,
};

/// Says that a test did not run, past the test harness's capture of output.
pub fn skipped(what: &str) {
    let _ = writeln!(std::io::stderr(), "skipped: {what}");
}

/// Whether `HASHMILL_TEST_DEVICES`, a comma-separated list of prefixes, allows the named device.
pub fn is_selected(name: &str) -> bool {
    let list = std::env::var("HASHMILL_TEST_DEVICES").unwrap_or_default();
    list.split(',').any(|prefix| name.starts_with(prefix))
}

/// Every usable device of both back ends that [`is_selected`]. A back end without a usable device is reported as
/// skipped.
///
/// # Panics
///
/// If `CI` is set and OpenCL has no usable device.
pub fn devices() -> &'static [DeviceId] {
    static DEVICES: OnceLock<Vec<DeviceId>> = OnceLock::new();
    let find_usable = |backend| {
        let discovered = discover(backend);
        let usable = discovered.iter().flatten().filter(|properties| properties.obstacle.is_none());
        let ids: Vec<DeviceId> = usable.map(|properties| properties.id).collect();
        if ids.is_empty() {
            let cause =
                discovered.map_or_else(|error| error.to_string(), |_| "it has no usable device".into());
            assert!(
                backend != Backend::OpenCl || std::env::var_os("CI").is_none(),
                "CI needs {backend}, but {cause}"
            );
            skipped(&format!("every test on {backend}, because {cause}"));
        }
        ids
    };
    DEVICES.get_or_init(|| {
        Backend::ALL.into_iter().flat_map(find_usable).filter(|id| is_selected(&id.to_string())).collect()
    })
}

/// The properties of a large GPU, for testing plans without one.
pub fn large_gpu() -> DeviceProperties {
    DeviceProperties {
        id: DeviceId { backend: Backend::Cuda, index: 0 },
        name: "H100".into(),
        driver: "1".into(),
        pci: None,
        is_gpu: true,
        capability: Some((9, 0)),
        memory: 80 << 30,
        shares_host_memory: false,
        bandwidth: Some(3_000_000_000_000),
        largest_allocation: 80 << 30,
        compute_units: 132,
        operation_rate: 16_000_000_000_000,
        largest_group: 1024,
        shared_memory: 227 << 10,
        unit: UnitLimits::from_capability((9, 0)),
        subgroup_size: 32,
        doubles: Doubles::Fast,
        has_watchdog: false,
        obstacle: None,
    }
}

/// The properties of GPUs that provers own, from their vendors' specifications.
pub fn list_published_gpus() -> Vec<DeviceProperties> {
    // The name, the capability, the multiprocessors, GiB of memory, GB/s and MHz.
    let nvidia = [
        ("T4", (7, 5), 40, 16, 320, 1590),
        ("A100", (8, 0), 108, 40, 1555, 1410),
        ("RTX 3090", (8, 6), 82, 24, 936, 1695),
        ("RTX 4090", (8, 9), 128, 24, 1008, 2520),
        ("L40S", (8, 9), 142, 48, 864, 2520),
        ("RTX 5090", (12, 0), 170, 32, 1792, 2407),
    ];
    let describe =
        |(name, capability, compute_units, gibibytes, bandwidth, clock): (&str, _, u32, u64, u64, u64)| {
            let unit = UnitLimits::from_capability(capability);
            DeviceProperties {
                name: name.into(),
                capability: Some(capability),
                memory: gibibytes << 30,
                bandwidth: Some(bandwidth * 1_000_000_000),
                largest_allocation: gibibytes << 30,
                compute_units,
                operation_rate: u64::from(compute_units) * 64 * clock * 1_000_000,
                shared_memory: unit.shared_memory - unit.reserved_shared_memory,
                unit,
                doubles: if capability == (8, 0) { Doubles::Fast } else { Doubles::Slow },
                ..large_gpu()
            }
        };
    let radeon = DeviceProperties {
        id: DeviceId { backend: Backend::OpenCl, index: 0 },
        capability: None,
        bandwidth: None,
        largest_group: 256,
        shared_memory: 64 << 10,
        unit: UnitLimits::from_group_memory(64 << 10),
        ..describe(("RX 7900 XTX", (0, 0), 96, 24, 960, 2500))
    };
    nvidia.into_iter().map(describe).chain([radeon]).collect()
}

impl Device {
    /// Opens a device with properties that `alter` has changed, so that it runs the plans of another.
    ///
    /// # Panics
    ///
    /// If it cannot be opened.
    pub fn open_altered(id: DeviceId, alter: impl FnOnce(&mut DeviceProperties)) -> Self {
        let mut properties = discover(id.backend).expect("the back end has this device").remove(id.index);
        alter(&mut properties);
        Self::open_described(properties, DeviceOptions::default()).expect("the device opens")
    }

    /// Makes this device fail once it has run `launches` more kernels.
    pub fn inject(&self, fault: Fault, launches: usize) {
        let mut state = self.0.faults.0.lock();
        *state = State { planned: Some((fault, launches)), has_fired: false, ..*state };
    }

    /// The number of kernels that this device has launched.
    pub fn count_launches(&self) -> u64 {
        self.0.faults.0.lock().launch_count
    }

    /// Whether the last injected fault has made a call fail.
    pub fn fault_has_fired(&self) -> bool {
        self.0.faults.0.lock().has_fired
    }

    /// What dropped buffers have left in the pools: the blocks on the device, and the pinned ones.
    ///
    /// # Panics
    ///
    /// If a block cannot be read.
    pub fn pooled_contents(&self) -> [Vec<Vec<u8>>; 2] {
        let (stream, driver) = (self.stream().expect("a stream can be made"), self.driver());
        [&self.0.memory, &self.0.pinned].map(|pool| {
            let mut contents = Vec::new();
            pool.each_idle(|block| {
                block.last_uses.iter().for_each(|mark| drop(mark.wait()));
                let mut bytes = vec![0; block.bytes as usize];
                let (place, to) = (Place { memory: block.held.handle, offset: 0 }, bytes.as_mut_ptr());
                // SAFETY: the block has that many bytes, and nothing uses it while the pool is locked.
                unsafe {
                    match block.held.owned {
                        Some(Resource::Pinned(start)) => to.copy_from(start, bytes.len()),
                        _ => (driver.download(stream.raw(), place, to, bytes.len()))
                            .and(driver.synchronize(stream.raw()))
                            .expect("the block can be read"),
                    }
                }
                contents.push(bytes);
            });
            contents
        })
    }
}
