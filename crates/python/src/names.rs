//! What the library knows without an engine.

use hashmill::argon2::{Kind, Params, Phc, Version};
use hashmill::device::{Backend, DeviceProperties, discover};
use hashmill::merkle::{MerkleHasher, TreeInstance};
use hashmill::poly::RootsOfUnity;
use hashmill::{Algorithm, Difficulty, PrimeField};
use hashmill_records::parse_stored_hash;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::call::briefly;
use crate::error::{Result, bad_setting};
use crate::form::{get_digest_item_size, get_word_size, with_hasher};

/// The name and the aliases of each, and the bytes of memory if it is a proof of work.
#[pyfunction]
pub fn algorithms() -> Vec<(&'static str, Vec<String>, Option<u64>)> {
    let described =
        |each: Algorithm| (each.name(), each.aliases(), each.nonce_offset().map(|_| each.memory()));
    Algorithm::all().into_iter().map(described).collect()
}

/// The name and the modulus of each.
#[pyfunction]
pub fn instances() -> Vec<(&'static str, u64)> {
    let describe =
        |instance: TreeInstance| (instance.name(), with_hasher!(instance, hasher => get_modulus(&hasher)));
    TreeInstance::list_named().into_iter().map(describe).collect()
}

fn get_modulus(hasher: &impl MerkleHasher) -> u64 {
    hasher.roots().field().modulus().into()
}

/// The bytes in one value of the instance's matrices, and in one item of its digests.
#[pyfunction]
pub fn get_item_sizes(instance: &str) -> Result<(usize, usize)> {
    let instance = instance.parse()?;
    Ok((get_word_size(instance), get_digest_item_size(instance)))
}

/// The name, the model and the memory of each usable one, and whether it is a GPU.
#[pyfunction]
pub fn devices(py: Python<'_>) -> Result<Vec<(String, String, u64, bool)>> {
    let found = || {
        Backend::ALL
            .into_iter()
            .flat_map(discover)
            .flatten()
            .filter(|properties| properties.obstacle.is_none())
    };
    let described = |properties: DeviceProperties| {
        (properties.id.to_string(), properties.name, properties.memory, properties.is_gpu)
    };
    briefly(py, || Ok(found().map(described).collect()))
}

#[pyfunction]
pub fn difficulty(py: Python<'_>, algorithm: &str, hash: &[u8]) -> Result<Py<PyAny>> {
    Ok(match algorithm.parse::<Algorithm>()?.difficulty_of(hash) {
        Some(Difficulty::CryptoNote(whole)) => whole.into_py_any(py)?,
        Some(Difficulty::Bitcoin(fraction)) => fraction.into_py_any(py)?,
        None => return Err(bad_setting("only the 32 bytes of a proof of work's hash have a difficulty")),
    })
}

/// Argon2's kind, its version, and m, t and p.
type Setting<Name> = (Name, u32, u32, u32, u32);

/// The setting of a stored hash, and the lengths of its salt and its tag.
#[pyfunction]
pub fn read_phc(stored: &str) -> Result<(Setting<&'static str>, usize, usize)> {
    let phc = parse_stored_hash(stored)?;
    let (params, salt) = (phc.params(), phc.claim(&[], None).item.salt);
    let setting =
        (params.kind().name(), params.version() as u32, params.memory_kib(), params.passes(), params.lanes());
    Ok((setting, salt.len(), params.tag_len()))
}

#[pyfunction]
pub fn write_phc(setting: Setting<String>, salt: &[u8], tag: &[u8]) -> Result<String> {
    let (kind, version, m, t, p) = setting;
    let kind = Kind::named(&kind).ok_or_else(|| bad_setting("this is no kind of Argon2"))?;
    let params = Params::new(kind, m, t, p)?.with_version(Version::try_from(version)?);
    Ok(Phc::new(params, salt, tag)?.to_string())
}
