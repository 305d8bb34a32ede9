//! Poseidon2 on the caller's buffers, with little memory, on several devices and on failing ones.

use hashmill::device::{self, Fault, testing};
use hashmill::poseidon2::Digest;
use hashmill::{Engine, Error, Layout};

use crate::poseidon2::*;
use crate::support::{device_names, engine_with, field_words};

const POISON: Digest = Digest([u32::MAX; 8]);

#[test]
fn work_on_the_caller_s_buffers_stays_inside_them() {
    for (name, engine) in &*ENGINES {
        let Some(device) = engine.devices().pop() else { continue };
        let (hasher, own_stream) = (engine.poseidon2_on(&device, RISC0).unwrap(), device.stream().unwrap());
        hasher.prepare().unwrap();
        for count in COUNTS {
            let words = field_words(count as u64, 24 * count, P);
            // Device methods take any word modulo p.
            let unreduced: Vec<u32> = words.iter().map(|&word| word + (u32::MAX - word) / P * P).collect();
            let own_buffer = own_stream.to_device(&unreduced).unwrap();
            #[allow(unsafe_code, reason = "adopting raw handles")]
            // SAFETY: both originals outlive their use below.
            let (stream, cells) = unsafe {
                (
                    device.adopt_stream(own_stream.raw()),
                    device.adopt_buffer(own_buffer.raw().0, words.len()).unwrap(),
                )
            };
            let results = stream.to_device(&vec![POISON; 2 * count + 3]).unwrap();
            let matrix = montgomery(&cells, count, 24, Layout::ColumnMajor);
            hasher.hash_rows(&stream, &matrix, &results.view(1..=count).unwrap()).unwrap();
            let children = cells.view(..16 * count).unwrap().cast().unwrap();
            hasher.fold(&stream, &children, &results.view(count + 2..2 * count + 2).unwrap()).unwrap();
            hasher.permute(&stream, &cells).unwrap();

            let rows = peer_rows(&montgomery(&words, count, 24, Layout::ColumnMajor));
            let expected =
                [&[POISON], &rows[..], &[POISON], &peer_fold(&digests(&words[..16 * count])), &[POISON]];
            assert!(stream.to_host(&results).unwrap() == expected.concat(), "{name}, {count}");
            assert!(stream.to_host(&cells).unwrap() == peer_permute(&words), "{name}, {count}");
        }
    }
}

#[test]
fn device_and_pinned_matrices_give_the_same_tree() {
    let (rows, columns) = (512, 21);
    let words = field_words(5, rows * columns, P);
    for ((name, engine), layout) in ENGINES.iter().flat_map(|engine| LAYOUTS.map(|layout| (engine, layout))) {
        let Some(device) = engine.devices().pop() else { continue };
        let expected = peer_tree(&montgomery(&words, rows, columns, layout));
        let (hasher, stream) = (engine.poseidon2_on(&device, RISC0).unwrap(), device.stream().unwrap());
        let (cells, mut pinned) = (stream.to_device(&words).unwrap(), device.pin(words.len()).unwrap());
        pinned.get_mut().unwrap().copy_from_slice(&words);
        let on_device = montgomery(&cells, rows, columns, layout);
        for matrix in [on_device, montgomery(&pinned, rows, columns, layout)] {
            let tree = engine.commit(RISC0, &matrix).unwrap();
            assert!(*tree.nodes().unwrap() == expected && tree.device_nodes().is_some(), "{name}");
            assert_eq!(matrix.row(9), montgomery(&words, rows, columns, layout).row(9));
        }
        let nodes = device.allocate(2 * rows).unwrap();
        hasher.commit(&stream, &on_device, &nodes).unwrap();
        assert!(stream.to_host(&nodes).unwrap()[1..] == expected[1..], "{name}");

        let misaligned = cells.view(1..17).unwrap().cast().unwrap();
        assert!(hasher.fold(&stream, &misaligned, &nodes.view(..1).unwrap()).is_err());
        assert!(hasher.fold(&stream, &nodes, &nodes.view(..rows).unwrap()).is_err());
        assert!(hasher.hash_rows(&stream, &on_device, &nodes).is_err());
        stream.upload(&[P], &cells.view(..1).unwrap()).unwrap();
        assert!(matches!(
            engine.commit(RISC0, &on_device),
            Err(Error::OutsideField { row: 0, column: 0, .. })
        ));
    }
}

#[test]
fn a_matrix_larger_than_the_device_streams_through_it() {
    const MEMORY: u64 = 100_000;
    for name in device_names() {
        let engine = engine_with(&name, |options| options.max_memory = Some(MEMORY));
        let device = engine.devices().remove(0);
        for ((rows, columns), layout) in [(256, 403), (4096, 17), (2, 20_000)]
            .into_iter()
            .flat_map(|size| LAYOUTS.map(|layout| (size, layout)))
        {
            let words = field_words(6, rows * columns, P);
            let mut pinned = device.pin(words.len()).unwrap();
            pinned.get_mut().unwrap().copy_from_slice(&words);
            let matrix = montgomery(&words, rows, columns, layout);
            let expected = peer_tree(&matrix);
            for matrix in [matrix, montgomery(&pinned, rows, columns, layout)] {
                let tree = engine.commit(RISC0, &matrix).unwrap();
                assert!(*tree.nodes().unwrap() == expected, "{name}, {rows} x {columns}");
                assert_eq!(tree.device_nodes().is_some(), 64 * (rows as u64) < MEMORY);
            }
        }
    }
}

#[test]
fn the_memory_needed_is_known_beforehand() {
    let words = field_words(7, 1024 * 9, P);
    let matrix = montgomery(&words, 1024, 9, Layout::RowMajor);
    let needed = Engine::on("cpu").unwrap().commit_memory(RISC0, 1024, 9).unwrap();
    for name in device_names() {
        let commit =
            |memory| engine_with(&name, |options| options.max_memory = Some(memory)).commit(RISC0, &matrix);
        assert!(commit(needed).unwrap().device_nodes().is_some(), "{name}");
        let error = commit(1000).unwrap_err();
        assert!(
            matches!(error, Error::Device(device::Error::OutOfMemory { needed, free, .. }) if needed > free),
            "{error}"
        );
    }
}

#[test]
fn two_devices_in_one_process_are_both_right() {
    let names = device_names();
    let Some(first) = names.first() else { return };
    // With only one device it is opened twice, which still makes two of everything.
    let second = names.get(1).unwrap_or(first);
    let words = field_words(8, 1 << 19, P);
    let matrix = montgomery(&words, 1 << 19, 1, Layout::RowMajor);
    let expected = Engine::on("cpu").unwrap().hash_rows(RISC0, &matrix).unwrap();
    // PoCL aborts if launches of one kernel on both sides of 2^16 threads overlap, so tiles are small.
    let both = engine_with(&format!("{first},{second}"), |options| options.max_memory = Some(1 << 19));
    assert!(both.hash_rows(RISC0, &matrix).unwrap() == expected);
}

#[test]
fn a_failing_device_is_named_and_dropped() {
    let words = field_words(9, 64 * 3, P);
    let matrix = montgomery(&words, 64, 3, Layout::RowMajor);
    for (name, fault) in
        device_names().iter().flat_map(|name| [Fault::WrongResults, Fault::Lost].map(|fault| (name, fault)))
    {
        let alone = Engine::on(name).unwrap();
        alone.devices()[0].inject(fault, 0);
        let error = alone.commit(RISC0, &matrix).unwrap_err();
        assert_eq!(matches!(error, Error::WrongResult { .. }), fault == Fault::WrongResults, "{error}");
        assert_eq!(alone.failures(), [(alone.devices()[0].properties().id, error.clone())]);
        assert_eq!(alone.commit(RISC0, &matrix).unwrap_err(), error);

        let helped = Engine::on(&format!("{name},cpu")).unwrap();
        helped.devices()[0].inject(fault, 0);
        assert!(*helped.commit(RISC0, &matrix).unwrap().nodes().unwrap() == peer_tree(&matrix));
    }
}

#[test]
fn a_matrix_of_more_than_2_to_the_32_cells_is_right() {
    const ROWS: usize = 1 << 22;
    const COLUMNS: usize = 1040;
    // No multiple of this is near 2^32, so an index that wraps reads other values.
    const PERIOD: usize = 10_000_019;
    let pattern = field_words(10, PERIOD, P);
    for name in device_names() {
        let engine = Engine::on(&name).unwrap();
        let device = engine.devices().remove(0);
        let cells = device.properties().is_gpu.then(|| device.allocate::<u32>(ROWS * COLUMNS).ok());
        let Some(cells) = cells.flatten() else {
            testing::skipped(&format!("2^32 cells on {name}, which needs a GPU with 17 GiB"));
            continue;
        };
        let stream = device.stream().unwrap();
        let source = stream.to_device(&pattern).unwrap();
        for start in (0..cells.len()).step_by(PERIOD) {
            let len = PERIOD.min(cells.len() - start);
            stream.copy(&source.view(..len).unwrap(), &cells.view(start..start + len).unwrap()).unwrap();
        }
        stream.synchronize().unwrap();
        for layout in LAYOUTS {
            let found = engine.hash_rows(RISC0, &montgomery(&cells, ROWS, COLUMNS, layout)).unwrap();
            for row in (0..ROWS).rev().step_by(40_009) {
                let index = |column| {
                    if layout == Layout::RowMajor { row * COLUMNS + column } else { column * ROWS + row }
                };
                let values: Vec<u32> = (0..COLUMNS).map(|column| pattern[index(column) % PERIOD]).collect();
                assert_eq!(
                    [found[row]],
                    *peer_rows(&montgomery(&values, 1, COLUMNS, layout)),
                    "{name}, row {row}"
                );
            }
        }
    }
}

#[test]
fn the_arithmetic_follows_the_user_and_then_the_tuning() {
    use hashmill::poseidon2::ArithmeticKind::{Fp64, Integer};
    for name in device_names() {
        let folder = tempfile::tempdir().unwrap();
        let engine = |settings: &str| {
            engine_with(&name, |options| {
                (options.cache, options.settings) =
                    (device::Cache::at(folder.path()), settings.parse().unwrap())
            })
        };
        let arithmetic =
            |engine: Engine| engine.poseidon2_on(&engine.devices()[0], RISC0).unwrap().arithmetic();
        let (guess, tuned) = (arithmetic(engine("")), engine("").tune_poseidon2().unwrap().remove(0));
        assert!(tuned.is_remembered && tuned.guessed_rate > 0.0);
        let chosen =
            tuned.settings.get(hashmill::Setting::Fp64).map_or(guess, |fp64| [Integer, Fp64][fp64 as usize]);
        assert_eq!([arithmetic(engine("")), arithmetic(engine("fp64=0"))], [chosen, Integer], "{name}");
    }
}
