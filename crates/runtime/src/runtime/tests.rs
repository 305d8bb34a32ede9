//! Scheduling and calibration together.

use std::time::Duration;

use hashmill_device::{Cache, DeviceId, Fault, testing};

use super::scheduling::DRIVER_STARTUP_SECONDS;
use crate::{Error, Options, Runtime, Work, Worker, WorkerSet};

/// A runtime under `auto` that has discovered only the device `id`.
fn create_auto_runtime(id: DeviceId) -> Runtime {
    let runtime = Runtime::new(Options { cache: Cache::NONE, ..Options::default() }).unwrap();
    runtime.shared.workers.get_or_init(|| runtime.open_usable(vec![id]));
    runtime
}

fn get_names(worker_set: &WorkerSet) -> Vec<String> {
    worker_set.workers().iter().map(Worker::name).collect()
}

#[test]
fn auto_starts_a_driver_once_savings_exceed_startup_time() {
    let runtime = Runtime::new(Options { cache: Cache::NONE, ..Options::default() }).unwrap();
    assert!(!runtime.should_use_driver(&Work { cpu_latency: 100.0, gpu_latency: 101.0, ..Work::default() }));
    let work = Work { cpu_latency: 0.3 * DRIVER_STARTUP_SECONDS, ..Work::default() };
    assert_eq!([(); 4].map(|()| runtime.should_use_driver(&work)), [false, false, false, true]);
}

#[test]
fn auto_starts_a_driver_after_a_slow_cpu_measurement() {
    let runtime = Runtime::new(Options { cache: Cache::NONE, ..Options::default() }).unwrap();
    let work = Work {
        cpu_latency: 2.0 * DRIVER_STARTUP_SECONDS,
        gpu_latency: 2.0 * DRIVER_STARTUP_SECONDS,
        ..Work::default()
    };
    assert!(!runtime.should_use_driver(&work));
    runtime.record_time(&runtime.cpu_worker(), &work, 6.0 * DRIVER_STARTUP_SECONDS);
    assert!(runtime.should_use_driver(&work));
}

#[test]
fn all_starts_a_driver_only_if_sharing_saves_time() {
    let runtime =
        Runtime::new(Options { devices: "all".parse().unwrap(), cache: Cache::NONE, ..Options::default() })
            .unwrap();
    let small = Work { cpu_latency: 0.1 * DRIVER_STARTUP_SECONDS, ..Work::default() };
    assert_eq!(get_names(&runtime.select_workers(&small).unwrap()), [runtime.cpu_worker().name()]);
    assert!(runtime.shared.workers.get().is_none());
    // A GPU alone would take longer than the CPU.
    let cpu_seconds = 10.0 * runtime.threads().count() as f64;
    assert!(runtime.should_use_driver(&Work { cpu_seconds, traffic: 15e12, ..Work::default() }));
}

#[test]
fn a_slow_cpu_sample_starts_a_driver_for_a_borderline_job() {
    let runtime = Runtime::new(Options { cache: Cache::NONE, ..Options::default() }).unwrap();
    let create_work =
        |seconds: f64| Work { cpu_seconds: seconds * runtime.threads().count() as f64, ..Work::default() };
    let works = [0.4, 0.8, 1.2].map(|share| create_work(share * DRIVER_STARTUP_SECONDS));
    assert_eq!(works.map(|work| runtime.needs_cpu_sample(&work)), [false, true, false]);
    assert!(!runtime.on_cpu().needs_cpu_sample(&works[1]));
    let run_slowly = |_: &mut WorkerSet| {
        std::thread::sleep(Duration::from_millis(20));
        Ok::<_, Error>(())
    };
    runtime.sample_cpu(&create_work(0.01), run_slowly).unwrap();
    assert!(!runtime.needs_cpu_sample(&works[1]) && runtime.should_use_driver(&works[1]));
}

#[test]
fn auto_deselects_a_device_that_is_slower_than_predicted() {
    let work = Work { cpu_latency: 0.1, gpu_latency: 0.01, ..Work::default() };
    for &id in testing::devices() {
        let runtime = create_auto_runtime(id);
        let device = runtime.workers().remove(0);
        let is_chosen_after = |seconds| {
            runtime.record_time(&device, &work, seconds);
            get_names(&runtime.select_workers(&work).unwrap()) == [id.to_string()]
        };
        assert_eq!([9.0; 4].map(is_chosen_after), [true, true, true, false]);
        assert!(is_chosen_after(0.01));
    }
}

#[test]
fn auto_falls_back_to_the_cpu() {
    let work = Work { cpu_latency: 1.0, ..Work::default() };
    for &id in testing::devices() {
        let runtime = create_auto_runtime(id);
        let device = runtime.workers()[0].gpu().unwrap().device().clone();
        device.inject(Fault::WrongResults, 0);
        let round_trip = |worker: &Worker| {
            let Some(gpu) = worker.gpu() else { return Ok(worker.name()) };
            let copy = gpu.stream()?.to_host(&gpu.stream()?.to_device(&[7u32])?)?;
            crate::ensure_correct_result(id, "a copy", copy == [7]).map(|()| worker.name())
        };
        assert_eq!(
            runtime.job(&work, |worker_set| worker_set.on_one(round_trip)),
            Ok(runtime.cpu_worker().name())
        );
        assert!(device.fault_has_fired() && runtime.failures().len() == 1);
        assert_eq!(get_names(&runtime.select_workers(&work).unwrap()), [runtime.cpu_worker().name()]);
    }
}
