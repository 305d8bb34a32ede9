//! Trees of the byte hashes and of Poseidon2 over Goldilocks, on every back end, against Plonky3 and its hash crates.

use hashmill::device::Doubles;
use hashmill::merkle::{ByteHash, Digest, MerkleHasher, SharedHasher, TreeInstance};
use hashmill::poly::{PolyField, RootsOfUnity};
use hashmill::poseidon2::{GoldilocksInstance, GoldilocksPermutation};
use hashmill::{Engine, Error, Field, Goldilocks, Layout, Matrix};
use p3_baby_bear::BabyBear;
use p3_dft::{Radix2Bowers, TwoAdicSubgroupDft};
use p3_field::{PrimeField64, TwoAdicField};
use p3_goldilocks::{Poseidon2Goldilocks, default_goldilocks_poseidon2_8, default_goldilocks_poseidon2_12};
use p3_keccak::{Keccak256Hash, KeccakF};
use p3_koala_bear::KoalaBear;
use p3_matrix::dense::RowMajorMatrix;
use p3_matrix::util::reverse_matrix_index_bits;
use p3_poseidon2::ExternalLayerConstants;
use p3_symmetric::{
    CompressionFunctionFromHasher, CryptographicHasher, PaddingFreeSponge, PseudoCompressionFunction,
    SerializingHasher, TruncatedPermutation,
};

use crate::fields::{generate_elements, list_engines, to_canonical};
use crate::support::{backend_names, engine_with, run_on_named_backend};

type UpstreamGoldilocks = p3_goldilocks::Goldilocks;
type RowHash<U> = Box<dyn Fn(&[U]) -> Digest>;

/// Between Plonky3's digests and ours.
type Conversions<D> = (fn(D) -> Digest, fn(Digest) -> D);

/// Plonky3's hash of a row and of two nodes.
struct Upstream<U> {
    hash_row: RowHash<U>,
    compress: Box<dyn Fn([Digest; 2]) -> Digest>,
}

impl<U: PrimeField64> Upstream<U> {
    fn new<D: 'static>(
        hash: impl CryptographicHasher<U, D> + 'static,
        compress: impl Fn([D; 2]) -> D + 'static,
        (from_upstream, to_upstream): Conversions<D>,
    ) -> Self {
        Self {
            hash_row: Box::new(move |row| from_upstream(hash.hash_slice(row))),
            compress: Box::new(move |pair| from_upstream(compress(pair.map(to_upstream)))),
        }
    }

    fn from_standard_hash(hash: impl CryptographicHasher<u8, [u8; 32]> + Copy + 'static) -> Self {
        let compress = CompressionFunctionFromHasher::<_, 2, 32>::new(hash);
        Self::new(
            SerializingHasher::new(hash),
            move |pair| compress.compress(pair),
            (Digest::from_bytes, Digest::to_bytes),
        )
    }

    fn from_byte_hash(hash: ByteHash) -> Self {
        match hash {
            ByteHash::Keccak => {
                let sponge = PaddingFreeSponge::<_, 25, 17, 4>::new(KeccakF);
                let compress = CompressionFunctionFromHasher::<_, 2, 4>::new(sponge);
                Self::new(
                    SerializingHasher::new(sponge),
                    move |pair| compress.compress(pair),
                    (Digest::from_u64s, Digest::to_u64s),
                )
            }
            ByteHash::Keccak256 => Self::from_standard_hash(Keccak256Hash),
            ByteHash::Blake3 => Self::from_standard_hash(p3_blake3::Blake3),
            ByteHash::Sha256 => Self::from_standard_hash(p3_sha256::Sha256),
            _ => Self::new(
                SerializingHasher::new(p3_sha256::Sha256),
                |pair| p3_sha256::Sha256Compress.compress(pair),
                (Digest::from_bytes, Digest::to_bytes),
            ),
        }
    }

    fn hash_rows(&self, elements: &[U], rows: usize) -> Vec<Digest> {
        let columns = elements.len() / rows;
        (0..rows).map(|row| (self.hash_row)(&elements[row * columns..][..columns])).collect()
    }

    fn compress_level(&self, level: &[Digest]) -> Vec<Digest> {
        level.as_chunks().0.iter().map(|&pair| (self.compress)(pair)).collect()
    }
}

/// Rows that end at each position around the first blocks, and around each of BLAKE3's first chunks.
fn check_row_lengths<F: PolyField, U: PrimeField64>(
    hasher: &SharedHasher<F>,
    upstream: &Upstream<U>,
    engines: &[(String, Engine)],
) {
    const ROWS: usize = 19;
    let chunk = 1024 / size_of::<F::Word>();
    let long = [1, 2, 3, 4, 7]
        .into_iter()
        .flat_map(|chunks| [chunks * chunk - 1, chunks * chunk, chunks * chunk + 1]);
    for columns in (0..=2 * hasher.block_columns() + 1).chain(long) {
        let elements = generate_elements::<U>(ROWS * columns);
        let (values, expected) = (to_canonical::<F>(&elements), upstream.hash_rows(&elements, ROWS));
        let matrix = Matrix::new(&values, ROWS, columns, Layout::RowMajor).unwrap();
        for (name, engine) in engines {
            let actual = run_on_named_backend(engine, || engine.hash_rows(hasher.clone(), &matrix));
            assert!(actual == expected, "{hasher:?} with {columns} columns on {name}");
        }
    }
}

/// Two heights in one tree.
fn check_mixed_tree<F: PolyField, U: PrimeField64>(
    hasher: &SharedHasher<F>,
    upstream: &Upstream<U>,
    engines: &[(String, Engine)],
) {
    let (tall, short) = (generate_elements::<U>(512 * 5), generate_elements::<U>(128 * 37));
    let mut level = upstream.hash_rows(&tall, 512);
    while level.len() > 1 {
        level = upstream.compress_level(&level);
        if level.len() == 128 {
            level = level
                .into_iter()
                .zip(upstream.hash_rows(&short, 128))
                .map(|pair| (upstream.compress)(pair.into()))
                .collect();
        }
    }
    let values = [&tall, &short].map(|elements| to_canonical::<F>(elements));
    let matrices = [(&values[0], 512), (&values[1], 128)]
        .map(|(values, rows)| Matrix::new(values, rows, values.len() / rows, Layout::RowMajor).unwrap());
    for (name, engine) in engines {
        let tree = run_on_named_backend(engine, || engine.commit_mixed(hasher.clone(), &matrices));
        assert_eq!(tree.root(), level[0], "{hasher:?} on {name}");
    }
}

/// Under a memory limit a device absorbs each row in several column ranges, and an LDE in column-major order.
fn check_column_ranges<F: PolyField, U: PrimeField64 + TwoAdicField>(
    hasher: &SharedHasher<F>,
    upstream: &Upstream<U>,
) {
    const ROWS: usize = 64;
    const COLUMNS: usize = 1411;
    let input = RowMajorMatrix::new(generate_elements::<U>(ROWS * COLUMNS), COLUMNS);
    let (values, expected) = (to_canonical::<F>(&input.values), upstream.hash_rows(&input.values, ROWS));
    let mut lde = Radix2Bowers.coset_lde_batch(input, 1, U::GENERATOR);
    reverse_matrix_index_bits(&mut lde);
    let (matrix, lde_leaves) = (
        Matrix::new(&values, ROWS, COLUMNS, Layout::RowMajor).unwrap(),
        upstream.hash_rows(&lde.values, 2 * ROWS),
    );
    for name in backend_names() {
        let limited = engine_with(&name, |options| options.max_memory = Some(600_000));
        assert!(
            run_on_named_backend(&limited, || limited.hash_rows(hasher.clone(), &matrix)) == expected,
            "{hasher:?} on {name}"
        );
        let engine = Engine::on(&name).unwrap();
        let extended =
            run_on_named_backend(&engine, || engine.commit_extension(hasher.clone(), &matrix, 2, None));
        assert!(extended.tree().nodes().unwrap()[2 * ROWS..] == lde_leaves, "{hasher:?} on {name}");
    }
}

fn check_hasher<F: PolyField, U: PrimeField64 + TwoAdicField>(
    hasher: impl MerkleHasher<Field = F> + 'static,
    upstream: &Upstream<U>,
) {
    let (hasher, engines): (SharedHasher<F>, _) =
        (std::sync::Arc::new(hasher), Vec::from_iter(list_engines()));
    assert_eq!(hasher.roots().field().modulus().into(), U::ORDER_U64);
    check_row_lengths(&hasher, upstream, &engines);
    check_mixed_tree(&hasher, upstream, &engines);
    check_column_ranges(&hasher, upstream);
}

#[test]
fn keccak_equals_upstream() {
    check_hasher(
        ByteHash::Keccak.over(Field::BABY_BEAR),
        &Upstream::<BabyBear>::from_byte_hash(ByteHash::Keccak),
    );
    check_hasher(
        ByteHash::Keccak.over(Goldilocks),
        &Upstream::<UpstreamGoldilocks>::from_byte_hash(ByteHash::Keccak),
    );
}

#[test]
fn keccak256_equals_upstream() {
    check_hasher(
        ByteHash::Keccak256.over(Field::KOALA_BEAR),
        &Upstream::<KoalaBear>::from_byte_hash(ByteHash::Keccak256),
    );
}

#[test]
fn blake3_equals_upstream() {
    check_hasher(
        ByteHash::Blake3.over(Field::KOALA_BEAR),
        &Upstream::<KoalaBear>::from_byte_hash(ByteHash::Blake3),
    );
    check_hasher(
        ByteHash::Blake3.over(Goldilocks),
        &Upstream::<UpstreamGoldilocks>::from_byte_hash(ByteHash::Blake3),
    );
}

#[test]
fn sha256_equals_upstream() {
    check_hasher(
        ByteHash::Sha256Compress.over(Field::BABY_BEAR),
        &Upstream::<BabyBear>::from_byte_hash(ByteHash::Sha256Compress),
    );
    check_hasher(
        ByteHash::Sha256.over(Goldilocks),
        &Upstream::<UpstreamGoldilocks>::from_byte_hash(ByteHash::Sha256),
    );
}

type GoldilocksDigest = [UpstreamGoldilocks; 4];

fn create_poseidon2(
    hash: impl CryptographicHasher<UpstreamGoldilocks, GoldilocksDigest> + 'static,
    compress: impl PseudoCompressionFunction<GoldilocksDigest, 2> + 'static,
) -> Upstream<UpstreamGoldilocks> {
    let from_upstream =
        |digest: GoldilocksDigest| Digest::from_u64s(digest.map(|element| element.as_canonical_u64()));
    Upstream::new(
        hash,
        move |pair| compress.compress(pair),
        (from_upstream, |digest| digest.to_u64s().map(UpstreamGoldilocks::new)),
    )
}

#[test]
fn goldilocks_poseidon2_equals_upstream() {
    let (narrow, wide) = (default_goldilocks_poseidon2_8(), default_goldilocks_poseidon2_12());
    let upstream = create_poseidon2(
        PaddingFreeSponge::<_, 8, 4, 4>::new(narrow.clone()),
        TruncatedPermutation::<_, 2, 4, 8>::new(narrow),
    );
    check_hasher(GoldilocksInstance::WIDTH_8, &upstream);
    let upstream = create_poseidon2(
        PaddingFreeSponge::<_, 12, 8, 4>::new(wide.clone()),
        TruncatedPermutation::<_, 2, 4, 12>::new(wide),
    );
    check_hasher(GoldilocksInstance::WIDTH_12, &upstream);
}

#[test]
#[cfg(not(target_arch = "aarch64"))]
fn goldilocks_poseidon2_takes_round_constants_in_both_arithmetics() {
    let constants = generate_elements::<UpstreamGoldilocks>(8 * 12 + 7);
    let [initial, terminal] =
        [&constants[..48], &constants[55..]].map(|rounds| rounds.as_chunks().0.to_vec());
    let rows = Poseidon2Goldilocks::<12>::new(
        ExternalLayerConstants::new(initial, terminal),
        constants[48..55].to_vec(),
    );
    let nodes = TruncatedPermutation::<_, 2, 4, 8>::new(default_goldilocks_poseidon2_8());
    let upstream = create_poseidon2(PaddingFreeSponge::<_, 12, 8, 4>::new(rows), nodes);
    let rows = GoldilocksPermutation::WIDTH_12
        .with_round_constants(&to_canonical::<Goldilocks>(&constants))
        .unwrap();
    let hasher: SharedHasher<_> =
        std::sync::Arc::new(GoldilocksInstance { rows, ..GoldilocksInstance::WIDTH_8 });
    for setting in ["fp64=0", "fp64=1"] {
        let create_engine = |name: String| {
            (name.clone(), engine_with(&name, |options| options.settings = setting.parse().unwrap()))
        };
        let mut engines: Vec<_> = backend_names().into_iter().map(create_engine).collect();
        engines.retain(|(_, engine)| {
            engine.devices().iter().all(|device| device.properties().doubles != Doubles::Missing)
        });
        check_mixed_tree(&hasher, &upstream, &engines);
    }
    assert!(
        rows.with_round_constants(&[u64::MAX; 8 * 12 + 7]).is_err()
            && rows.with_round_constants(&[1; 8 * 12]).is_err()
    );
}

#[test]
fn value_outside_field_is_named() {
    let modulus = Field::BABY_BEAR.modulus();
    for (column, (name, engine)) in
        [3, 17].into_iter().flat_map(|column| list_engines().map(move |each| (column, each)))
    {
        let mut values = vec![modulus - 1; 40 * 20];
        values[33 * 20 + column] = modulus;
        let error = engine
            .commit(
                ByteHash::Sha256.over(Field::BABY_BEAR),
                &Matrix::new(&values, 40, 20, Layout::RowMajor).unwrap(),
            )
            .err();
        assert_eq!(
            error,
            Some(Error::OutsideField { row: 33, column, value: modulus.into(), modulus: modulus.into() }),
            "{name}"
        );
    }
    let digests = [Digest::from_u64s([0, 0, u64::MAX, 0]); 2];
    assert!(matches!(
        Engine::cpu_only().fold(GoldilocksInstance::WIDTH_8, &digests),
        Err(Error::OutsideField { column: 2, .. })
    ));
}

#[test]
fn instance_names_round_trip() {
    let named = TreeInstance::list_named();
    assert_eq!(named.len(), 5 + 2 + 3 * 5);
    assert!(named.iter().all(|instance| instance.name().to_uppercase().parse() == Ok(*instance)));
    assert_eq!("koalabear-blake3".parse(), Ok(TreeInstance::from(ByteHash::Blake3.over(Field::KOALA_BEAR))));
    assert!("goldilocks".parse::<TreeInstance>().unwrap_err().to_string().contains("goldilocks12"));
}
