//! One engine under many jobs at once: from rayon, from threads, and from a search's callback.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use hashmill::argon2::{Kind, Params};
use hashmill::device::Fault;
use hashmill::poly::Element;
use hashmill::{Algorithm, Cancel, Engine, Error, Item, Layout, Matrix, Source};
use rayon::prelude::*;

use crate::items::{inputs, job, small_items};
use crate::poseidon2::{P, RISC0, montgomery};
use crate::support::{device_names, engine_with, field_words};

/// Fails if `test` has not ended after far longer than it can take, in place of hanging the suite.
fn without_deadlock(test: impl FnOnce() + Send + 'static) {
    let (done, is_done) = mpsc::channel::<()>();
    let thread = std::thread::spawn(move || {
        test();
        drop(done);
    });
    assert_ne!(
        is_done.recv_timeout(Duration::from_secs(600)),
        Err(mpsc::RecvTimeoutError::Timeout),
        "deadlock"
    );
    thread.join().unwrap();
}

/// The CPU, each device, and each device beside the CPU.
fn selections() -> Vec<String> {
    let devices = device_names().into_iter().flat_map(|name| [format!("{name},cpu"), name]);
    devices.chain(["cpu".into()]).collect()
}

/// An engine with room for three hashes of the search in [`job`], on the device and on the host.
fn tight(devices: &str) -> Engine {
    engine_with(devices, |options| {
        (options.max_memory, options.settings) = (Some(1 << 20), "batch=3".parse().unwrap())
    })
}

/// Has `engine` do the job that `seed` stands for, and compares that with the CPU's result.
fn check_job(engine: &Engine, seed: u64) {
    let (mut random, cpu) = (fastrand::Rng::with_seed(seed), Engine::cpu_only());
    match random.u8(..5) {
        0 | 1 => {
            let (rows, columns) = (1 << random.usize(..12), random.usize(..70));
            let words = field_words(seed, rows * columns, P);
            let matrix = montgomery(&words, rows, columns, Layout::RowMajor);
            let root = |engine: &Engine| engine.commit(RISC0, &matrix).map(|tree| tree.root());
            assert_eq!(root(engine), root(&cpu), "commit {seed}");
        }
        2 => {
            let input: Vec<Element> =
                bytemuck::pod_collect_to_vec(&field_words(seed, 4 * random.usize(..40_000), P));
            let products = |engine: &Engine| {
                let mut elements = input.clone();
                engine.prefix_product(RISC0.extension(), &mut elements).map(|()| elements)
            };
            assert!(products(engine) == products(&cpu), "scan {seed}");
        }
        3 => {
            let inputs = inputs(random.u64(..60));
            let mut items = small_items(&inputs);
            let other = Algorithm::Argon2(Params::new(Kind::D, 8 * random.u32(2..40), 1, 2).unwrap());
            items.iter_mut().step_by(7).for_each(|item| item.algorithm = other);
            assert!(engine.hash(&items) == cpu.hash(&items), "batch {seed}");
        }
        _ => {
            let (job, start) = (job("3"), random.u64(..1 << 31));
            let found = |engine: &Engine| engine.search(&job, start..start + 12, &Cancel::new());
            assert_eq!(found(engine), found(&cpu), "search {seed}");
        }
    }
}

#[test]
fn commits_from_rayon_workers_all_end() {
    without_deadlock(|| {
        let words = field_words(1, 8192 * 64, P);
        let matrix = montgomery(&words, 8192, 64, Layout::RowMajor);
        let expected = Engine::cpu_only().commit(RISC0, &matrix).unwrap().root();
        for name in device_names() {
            let engine = Engine::on(&name).unwrap();
            (0..16)
                .into_par_iter()
                .for_each(|_| assert_eq!(engine.commit(RISC0, &matrix).unwrap().root(), expected));
        }
    });
}

#[test]
fn other_jobs_end_during_an_endless_search_and_from_its_callback() {
    without_deadlock(|| {
        for name in selections() {
            let (engine, cancel, reports) = (tight(&name), Cancel::new(), AtomicUsize::new(0));
            let (started, has_started) = mpsc::channel();
            std::thread::scope(|scope| {
                let search = scope.spawn(|| {
                    engine.search_with(&job("20"), 0..1 << 32, &cancel, |_| {
                        if let number @ 0..10 = reports.fetch_add(1, Ordering::Relaxed) {
                            check_job(&engine, number as u64);
                            started.send(()).unwrap();
                        }
                    })
                });
                has_started.recv().unwrap();
                (10..20).for_each(|seed| check_job(&engine, seed));
                has_started.iter().take(9).for_each(drop);
                cancel.cancel();
                assert_eq!(search.join().unwrap(), Ok(()), "{name}");
            });
        }
    });
}

#[test]
fn a_search_on_a_device_and_the_cpu_keeps_both_going_when_memory_is_short() {
    without_deadlock(|| {
        for name in device_names() {
            let (engine, cancel, hits) = (tight(&format!("{name},cpu")), Cancel::new(), AtomicUsize::new(0));
            let searched = engine.search_with(&job("2"), 0..1 << 32, &cancel, |progress| {
                if progress.device == name && hits.fetch_add(progress.hits.len(), Ordering::Relaxed) > 40 {
                    cancel.cancel();
                }
            });
            assert_eq!(searched, Ok(()));
        }
    });
}

#[test]
fn mixed_jobs_are_right_under_tight_memory_and_faults() {
    const JOBS: u64 = 24;
    without_deadlock(|| {
        let last_faults = [None, Some(Fault::Lost), Some(Fault::WrongResults)];
        for (round, name) in selections().iter().flat_map(|name| (0..3).map(move |round| (round, name))) {
            let engine = tight(name).with_cpu_in_reserve();
            let device = engine.devices().pop();
            let run = |number: u64| {
                let seed = 1000 * round as u64 + number;
                let passing =
                    [Fault::AllocationOutOfMemory, Fault::LaunchOutOfMemory][number as usize / 5 % 2];
                match (&device, last_faults[round]) {
                    (Some(device), None) if number.is_multiple_of(5) => {
                        device.inject(passing, number as usize % 3)
                    }
                    // A commit or a scan is checked only when its kernel is loaded, so a device must not
                    // begin to give wrong answers after that.
                    (Some(device), Some(Fault::Lost)) if number == JOBS / 4 => device.inject(Fault::Lost, 3),
                    _ => {}
                }
                check_job(&engine, seed);
            };
            if let (Some(device), Some(Fault::WrongResults)) = (&device, last_faults[round]) {
                device.inject(Fault::WrongResults, 0);
            }
            std::thread::scope(|scope| {
                for thread in 1..4 {
                    scope.spawn(move || (thread * JOBS..thread * JOBS + JOBS / 3).for_each(run));
                }
                (0..JOBS).into_par_iter().for_each(run);
            });
            let expected = usize::from(device.is_some() && last_faults[round].is_some());
            assert_eq!(engine.failures().len(), expected, "{name}, round {round}: {:?}", engine.failures());
        }
    });
}

/// Zeros without end, which raise a flag when they are first read.
struct Endless(Cancel);

impl Source for Endless {
    fn shape(&self) -> (usize, usize) {
        (1 << 10, 1 << 36)
    }

    fn read(&self, _: std::ops::Range<usize>, _: std::ops::Range<usize>, words: &mut [u32]) {
        self.0.cancel();
        words.fill(0);
    }
}

#[test]
fn every_long_job_can_be_cancelled() {
    without_deadlock(|| {
        for name in selections() {
            let engine = engine_with(&name, |options| {
                (options.max_memory, options.limits.work) = (Some(4 << 20), u64::MAX)
            });
            let endless = Endless(Cancel::new());
            let commit =
                engine.with_cancel(&endless.0).commit(RISC0, &Matrix::from_source(&endless).unwrap());
            assert_eq!(commit.err(), Some(Error::Cancelled), "{name}");

            let (flag, slow) =
                (Cancel::new(), Algorithm::Argon2(Params::new(Kind::D, 64, u32::MAX, 1).unwrap()));
            let (cancellable, item) =
                (engine.with_cancel(&flag), Item { salt: b"saltsalt", ..Item::new(slow, b"") });
            std::thread::scope(|scope| {
                let hash = scope.spawn(|| cancellable.hash(&[item]).remove(0).err());
                let search =
                    scope.spawn(|| cancellable.search(&job("9999"), 0..1 << 32, &Cancel::new()).err());
                let tuning = scope.spawn(|| cancellable.tune(job("1").algorithm, Duration::MAX).err());
                std::thread::sleep(Duration::from_millis(300));
                flag.cancel();
                assert_eq!(
                    [hash, search, tuning].map(|job| job.join().unwrap()),
                    [const { Some(Error::Cancelled) }; 3]
                );
            });
            let elements = &mut [Element::default(); 9];
            assert_eq!(cancellable.prefix_sum(RISC0.extension(), elements), Err(Error::Cancelled));
            check_job(&engine, 0);
        }
    });
}
