//! Batches and searches on devices that fail.

use std::sync::atomic::{AtomicBool, Ordering};

use hashmill::argon2::{Kind, Params};
use hashmill::device::{self, Fault};
use hashmill::{Algorithm, Cancel, Engine, Error, Item};

use crate::items::{expected_hits, inputs, job, modest, small_items};
use crate::support::{device_names, engine_with};

#[test]
fn running_out_of_memory_shrinks_the_batch_and_changes_nothing() {
    let inputs = inputs(300);
    let items = small_items(&inputs);
    let expected = Engine::on("cpu").unwrap().hash(&items);
    let faults =
        [(Fault::AllocationOutOfMemory, 0), (Fault::LaunchOutOfMemory, 0), (Fault::LaunchOutOfMemory, 7)];
    for (name, (fault, launches)) in device_names().iter().flat_map(|name| faults.map(|fault| (name, fault)))
    {
        let engine = modest(name, "batch=40,streams=2");
        engine.devices()[0].inject(fault, launches);
        assert!(engine.hash(&items) == expected && engine.failures().is_empty(), "{name}, {fault:?}");
        assert!(engine.devices()[0].fault_has_fired());
    }
}

#[test]
fn a_device_that_fails_in_mid_batch_loses_and_repeats_nothing() {
    let (inputs, job) = (inputs(400), job("3"));
    let items = small_items(&inputs);
    let (hashes, hits) = (Engine::on("cpu").unwrap().hash(&items), expected_hits(&job, 0..90));
    for (name, fault) in
        device_names().iter().flat_map(|name| [Fault::Lost, Fault::WrongResults].map(|fault| (name, fault)))
    {
        // The CPU only steps in once the device has failed, so it cannot finish before the fault.
        let failing = || {
            let engine = modest(name, "batch=5,streams=2");
            engine.devices()[0].inject(fault, 7);
            engine
        };
        let has_failed =
            |engine: &Engine| engine.devices()[0].fault_has_fired() && engine.failures().len() == 1;
        let engine = failing().with_cpu_in_reserve();
        assert!(engine.hash(&items) == hashes && has_failed(&engine), "{name}, {fault:?}");
        let engine = failing().with_cpu_in_reserve();
        let found = engine.search(&job, 0..90, &Cancel::new()).unwrap();
        assert!(found.hits == hits && found.hashes == 90 && has_failed(&engine), "{name}, {fault:?}");
        let alone = failing();
        assert!(alone.hash(&items).iter().all(Result::is_err) && has_failed(&alone), "{name}, {fault:?}");
    }
}

#[test]
fn a_search_goes_on_with_the_other_named_devices() {
    let job = job("3");
    for name in device_names() {
        let engine = modest(&format!("{name},cpu"), "batch=5,streams=2");
        engine.devices()[0].inject(Fault::Lost, 4);
        let (cancel, has_gone_on) = (Cancel::new(), AtomicBool::new(false));
        let searched = engine.search_with(&job, 0..1 << 32, &cancel, |progress| {
            if progress.device != name && !engine.failures().is_empty() {
                has_gone_on.store(true, Ordering::Relaxed);
                cancel.cancel();
            }
        });
        assert!(searched.is_ok() && has_gone_on.into_inner(), "{name}");
    }
}

#[test]
fn nothing_is_kept_from_a_device_that_later_gives_a_wrong_answer() {
    let inputs = inputs(400);
    let mut items = small_items(&inputs);
    // This one is a group of its own, and the fault begins long after it is done.
    items[0].algorithm = Algorithm::Argon2(Params::new(Kind::Id, 8, 1, 1).unwrap());
    for name in device_names() {
        let engine = modest(&name, "batch=1,streams=1");
        engine.devices()[0].inject(Fault::WrongResults, 1000);
        assert!(
            engine.hash(&items).iter().all(|hash| matches!(hash, Err(Error::WrongResult { .. }))),
            "{name}"
        );
    }
}

#[test]
fn a_kernel_that_does_not_compile_retires_no_device() {
    let inputs = inputs(3);
    let items = small_items(&inputs);
    for name in device_names() {
        let (engine, header) = (modest(&name, ""), [Item::new(Algorithm::Bastion, &[0; 80])]);
        engine.devices()[0].inject(Fault::Compile, 0);
        assert!(
            matches!(engine.hash(&header)[..], [Err(Error::Device(device::Error::Compile { .. }))]),
            "{name}"
        );
        assert!(
            engine.hash(&items) == Engine::cpu_only().hash(&items) && engine.failures().is_empty(),
            "{name}"
        );
        assert_eq!(engine.with_cpu_in_reserve().hash(&header), Engine::cpu_only().hash(&header));
    }
}

#[test]
fn a_device_without_the_memory_leaves_the_job_to_one_that_has_it() {
    let inputs = inputs(20);
    let items = small_items(&inputs);
    for name in device_names() {
        // That is enough for one item on the CPU, but not for a device's buffers around it.
        let engine = engine_with(&format!("{name},cpu"), |options| options.max_memory = Some(16 << 10));
        assert!(
            engine.hash(&items) == Engine::cpu_only().hash(&items) && engine.failures().is_empty(),
            "{name}"
        );
    }
}

#[test]
fn what_passwords_leave_behind_is_wiped_even_if_the_device_is_lost() {
    let inputs = inputs(30);
    let items = small_items(&inputs);
    let is_blank = |blocks: &[Vec<u8>]| !blocks.is_empty() && blocks.iter().flatten().all(|&byte| byte == 0);
    for name in device_names() {
        for is_lost in [false, true] {
            let engine = modest(&name, "batch=10,streams=1");
            let device = engine.devices().remove(0);
            device.inject(Fault::Lost, if is_lost { 4 } else { usize::MAX });
            assert_eq!(engine.hash(&items)[29].is_err(), is_lost);
            assert!(device.pooled_contents().iter().all(|blocks| is_blank(blocks)), "{name}, {is_lost}");
        }
        // A proof of work is public and is not wiped, which shows that the pools can be seen.
        let engine = modest(&name, "");
        engine.search(&job("9999"), 0..2, &Cancel::new()).unwrap();
        assert!(!engine.devices()[0].pooled_contents().iter().any(|blocks| is_blank(blocks)), "{name}");
    }
}
