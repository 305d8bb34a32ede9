//! Which family computes each algorithm.

use hashmill_device::DeviceProperties;
use hashmill_error::{Result, SettingError};
use hashmill_trace::Program;

use crate::Algorithm;
use crate::batch::Family;

/// The code for a group of checked items. `height` is given if they all have that one.
pub(super) fn family(algorithm: Algorithm, height: Option<u64>) -> Result<Box<dyn Family>> {
    let missing = |feature| Err(SettingError::NotBuilt { algorithm: algorithm.name(), feature }.into());
    #[allow(unreachable_patterns, reason = "the last arms are reached when a feature is off")]
    match algorithm {
        #[cfg(feature = "argon2")]
        Algorithm::Argon2(params) => Ok(Box::new(crate::argon2::Argon2::new(params, None))),
        #[cfg(feature = "argon2")]
        Algorithm::Argon2Pow(profile) => {
            Ok(Box::new(crate::argon2::Argon2::new(profile.params(), Some(profile))))
        }
        #[cfg(feature = "cryptonight")]
        Algorithm::CryptoNight(variant) => {
            Ok(Box::new(crate::cryptonight::CryptoNight::new(variant, height)))
        }
        #[cfg(feature = "bastion")]
        Algorithm::Bastion => Ok(Box::new(crate::bastion::Bastion)),
        Algorithm::Argon2(_) | Algorithm::Argon2Pow(_) => missing("argon2"),
        Algorithm::CryptoNight(_) => missing("cryptonight"),
        Algorithm::Bastion => missing("bastion"),
    }
}

/// Every kernel, in each of its forms.
pub fn programs() -> Vec<Program> {
    let mut programs = Vec::new();
    #[cfg(feature = "argon2")]
    programs.extend(crate::argon2::programs());
    #[cfg(feature = "cryptonight")]
    programs.extend(crate::cryptonight::programs());
    #[cfg(feature = "bastion")]
    programs.extend(crate::bastion::programs());
    programs
}

/// The kernels of large batches, as they are planned for a device with these `properties`.
pub fn plan_programs(properties: &DeviceProperties) -> Vec<Program> {
    let families: &[fn(&DeviceProperties) -> Vec<Program>] = &[
        #[cfg(feature = "argon2")]
        crate::argon2::plan_programs,
        #[cfg(feature = "cryptonight")]
        crate::cryptonight::plan_programs,
        #[cfg(feature = "bastion")]
        |_| crate::bastion::programs(),
    ];
    let programs = families.iter().flat_map(|plan| plan(properties));
    programs.map(|program| properties.unit.fit_program(&program)).collect()
}

#[cfg(test)]
mod tests {
    use hashmill_device::DeviceProperties;
    use hashmill_device::testing::large_gpu as gpu;
    use hashmill_runtime::Settings;

    use super::*;
    use crate::batch::{Demand, Plan};

    #[test]
    fn a_plan_fits_or_is_declined() {
        let mut random = fastrand::Rng::with_seed(1);
        let families: Vec<_> =
            Algorithm::all().into_iter().flat_map(|algorithm| family(algorithm, None)).collect();
        for round in 0..50_000 {
            let mut below = |most: u64| random.u64(..=most) >> random.u32(..=most.ilog2());
            let free = [0, 141 << 30].get(round % 50).copied().unwrap_or(below(141 << 30));
            let (count, intensity) = (below(1 << 32), 100 - below(99) as u8);
            let properties = DeviceProperties {
                compute_units: below(400) as u32,
                largest_allocation: free >> below(3),
                shared_memory: below(228 << 10) as u32,
                is_gpu: round % 7 > 0,
                has_watchdog: round % 3 == 0,
                ..gpu()
            };
            let settings = if round % 5 == 0 {
                format!("batch={},streams={}", 1 + below(1 << 20), 1 + below(15))
            } else {
                String::new()
            };
            let settings = settings.parse().unwrap();
            let demand = families[round % families.len()].gpu_demand(&properties, &settings, round % 2 == 0);
            let one = demand.per_item() + demand.overhead();
            match Plan::new(&properties, free, &demand, count, intensity, &settings) {
                Ok(Plan { streams, batch, bytes }) => {
                    assert!(streams > 0 && batch > 0 && batch as u64 <= count.max(1));
                    assert!(bytes <= properties.largest_allocation && bytes * streams as u64 <= free);
                    assert!(bytes >= batch as u64 * demand.per_item() + demand.fixed);
                }
                Err(error) => {
                    assert!(error.is_out_of_memory() && one > properties.largest_allocation.min(free))
                }
            }
        }
    }

    #[test]
    fn scratch_is_split_under_the_largest_allocation_and_scaled_by_intensity() {
        let properties = DeviceProperties { largest_allocation: 10 << 30, ..gpu() };
        let demand =
            Demand { scratch: 1 << 20, saturating: 1 << 20, streams: 2, granule: 1, ..Demand::default() };
        let total = |intensity| {
            let plan = Plan::new(
                &properties,
                (80 << 30) - (256 << 20),
                &demand,
                1 << 32,
                intensity,
                &Settings::default(),
            )
            .unwrap();
            (plan.streams, (plan.bytes * plan.streams as u64) >> 30)
        };
        assert_eq!([total(100), total(50), total(10)], [(8, 79), (4, 39), (2, 7)]);
    }
}
