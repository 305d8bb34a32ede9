//! Plonky3's instances through the engine, against Plonky3.

use hashmill::poseidon2::{Digest, Instance};
use hashmill::{Encoding, Engine, Error, Layout, Matrix};
use p3_baby_bear::{default_babybear_poseidon2_16, default_babybear_poseidon2_24};
use p3_field::PrimeField32;
use p3_koala_bear::{default_koalabear_poseidon2_16, default_koalabear_poseidon2_24};
use p3_symmetric::{CryptographicHasher, CryptographicPermutation, PaddingFreeSponge};
use rayon::prelude::*;

use crate::poseidon2::{ENGINES, LAYOUTS, montgomery};
use crate::support::{device_names, engine_with, field_words};

/// Takes canonical values to Montgomery words.
type Function = Box<dyn Fn(&[u32]) -> Vec<u32>>;

struct Peer {
    instance: Instance,
    permute: Function,
    hash: Function,
}

impl Peer {
    fn new<F: PrimeField32, const WIDTH: usize, const RATE: usize>(
        instance: Instance,
        permutation: impl CryptographicPermutation<[F; WIDTH]> + 'static,
    ) -> Self {
        let sponge = PaddingFreeSponge::<_, WIDTH, RATE, 8>::new(permutation.clone());
        let words = |cells: &[F]| cells.iter().map(F::to_unique_u32).collect();
        Self {
            instance,
            permute: Box::new(move |values| {
                words(&permutation.permute(std::array::from_fn(|i| F::from_u32(values[i]))))
            }),
            hash: Box::new(move |values| words(&sponge.hash_iter(values.iter().copied().map(F::from_u32)))),
        }
    }

    fn all() -> [Self; 4] {
        [
            Self::new::<p3_baby_bear::BabyBear, 16, 8>(Instance::BabyBear16, default_babybear_poseidon2_16()),
            Self::new::<p3_baby_bear::BabyBear, 24, 16>(
                Instance::BabyBear24,
                default_babybear_poseidon2_24(),
            ),
            Self::new::<p3_koala_bear::KoalaBear, 16, 8>(
                Instance::KoalaBear16,
                default_koalabear_poseidon2_16(),
            ),
            Self::new::<p3_koala_bear::KoalaBear, 24, 16>(
                Instance::KoalaBear24,
                default_koalabear_poseidon2_24(),
            ),
        ]
    }

    fn canonical(&self, words: &[u32]) -> Vec<u32> {
        words.iter().map(|&word| self.instance.field().to_canonical(word)).collect()
    }

    fn rows(&self, matrix: &Matrix<'_>) -> Vec<Digest> {
        let digest = |row| {
            let words = matrix.row(row).unwrap();
            let values =
                if matrix.encoding() == Encoding::Canonical { words } else { self.canonical(&words) };
            Digest((self.hash)(&values).try_into().unwrap())
        };
        (0..matrix.rows()).map(digest).collect()
    }

    fn words(&self, len: usize) -> Vec<u32> {
        field_words(len as u64, len, self.instance.field().modulus())
    }
}

/// The engines for a kernel. An OpenCL driver for CPUs takes seconds to compile each,
/// so there only a few are tried: those that `chosen` picks for the integer and FP64 arithmetic.
fn engines(chosen: [bool; 2]) -> impl Iterator<Item = &'static (String, Engine)> {
    ENGINES.iter().filter(move |(name, engine)| {
        engine.devices().iter().all(|device| device.properties().is_gpu)
            || chosen[usize::from(name.ends_with("FP64"))]
    })
}

#[test]
fn permutations_and_node_hashes_equal_plonky3_s() {
    let peers = Peer::all();
    for (index, peer) in peers.iter().enumerate() {
        let (instance, words) = (peer.instance, peer.words(300 * peer.instance.width()));
        let permuted: Vec<u32> =
            peer.canonical(&words).chunks(instance.width()).flat_map(&peer.permute).collect();
        let narrow = &peers[index / 2 * 2].permute;
        let parents: Vec<u32> =
            peer.canonical(&words).chunks(16).flat_map(|pair| narrow(pair)[..8].to_vec()).collect();
        for (name, engine) in engines([false, index == 1]) {
            assert!(engine.permute(instance, &words).unwrap() == permuted, "{instance} on {name}");
        }
        for (name, engine) in engines([index < 2, index >= 2]) {
            let found = engine.fold(instance, bytemuck::cast_slice(&words)).unwrap();
            assert!(bytemuck::cast_slice::<_, u32>(&found) == parents, "{instance} on {name}");
        }
    }
}

#[test]
fn rows_of_every_length_equal_plonky3_s() {
    // In parallel, since each case compiles kernels of its own.
    (0..16).into_par_iter().for_each(|case: usize| {
        let (index, form) = (case / 4, case % 4);
        let (peer, layout) = (&Peer::all()[index], LAYOUTS[form % 2]);
        let encoding = [Encoding::Montgomery, Encoding::Canonical][form / 2];
        for columns in 0..=50 {
            let words = peer.words(37 * columns);
            let matrix = Matrix::new(&words, 37, columns, layout).unwrap().encoded(encoding);
            let expected = peer.rows(&matrix);
            for (name, engine) in engines([0, 1].map(|parity| form == index && index % 2 == parity)) {
                let found = engine.hash_rows(peer.instance, &matrix).unwrap();
                assert!(found == expected, "{} on {name}: {columns} columns, form {form}", peer.instance);
            }
        }
    });
}

#[test]
fn a_short_last_block_survives_being_streamed_in_tiles() {
    let [peer, ..] = Peer::all();
    for name in device_names() {
        let engine = engine_with(&name, |options| options.max_memory = Some(100_000));
        for columns in [401, 407, 408] {
            let words = peer.words(300 * columns);
            let matrix = montgomery(&words, 300, columns, Layout::RowMajor);
            assert!(engine.hash_rows(peer.instance, &matrix).unwrap() == peer.rows(&matrix), "{name}");
        }
    }
}

#[test]
fn a_tree_of_any_height_opens_and_is_the_same_on_a_device() {
    let [peer, ..] = Peer::all();
    let (instance, cpu) = (peer.instance, Engine::on("cpu").unwrap());
    for rows in [1, 2, 3, 5, 7, 300, 511, 513] {
        let words = peer.words(3 * rows);
        let matrix = montgomery(&words, rows, 3, Layout::RowMajor);
        let tree = cpu.commit(instance, &matrix).unwrap();
        let last = peer.canonical(&matrix.row(rows - 1).unwrap());
        assert_eq!(
            tree.open(rows - 1).unwrap().verify(instance, tree.root(), rows, last.len(), &last),
            Ok(())
        );
        assert!(tree.open(rows).is_err() && tree.gather(&[2 << tree.depth()]).is_err());
        let expected = tree.nodes().unwrap();
        for (_, engine) in engines([true, false]) {
            assert!(engine.commit(instance, &matrix).unwrap().nodes().unwrap() == expected, "{rows}");
            let Some(device) = engine.devices().pop() else { continue };
            let (hasher, stream) =
                (engine.poseidon2_on(&device, instance).unwrap(), device.stream().unwrap());
            let (cells, nodes) = (
                stream.to_device(&words).unwrap(),
                stream.to_device(&vec![Digest([9; 8]); expected.len()]).unwrap(),
            );
            hasher.commit(&stream, &montgomery(&cells, rows, 3, Layout::RowMajor), &nodes).unwrap();
            assert!(stream.to_host(&nodes).unwrap()[1..] == expected[1..], "{rows}");
        }
    }
}

#[test]
fn heights_that_fit_no_level_are_refused() {
    let (engine, words) = (Engine::on("cpu").unwrap(), [0; 8]);
    let commit = |heights: &[usize]| {
        let matrices: Vec<_> =
            heights.iter().map(|&rows| montgomery(&words[..rows], rows, 1, Layout::RowMajor)).collect();
        engine.commit_mixed(Instance::KoalaBear16, &matrices).map(|tree| tree.rows())
    };
    assert_eq!(commit(&[5, 3, 1]), Ok(5));
    for heights in [&[5, 4][..], &[8, 3], &[4, 8], &[8, 8], &[8, 2, 4], &[8, 0], &[0], &[]] {
        assert!(matches!(commit(heights), Err(Error::Shape(_))), "{heights:?}");
    }
}
