//! Commitments, their steps, and the verification of openings.

use std::sync::Arc;

use hashmill::merkle::{Digest, MerkleHasher, Opening, SharedHasher, TreeInstance};
use hashmill::poly::RootsOfUnity;
use hashmill::{Encoding, Engine, Layout, ShapeError};
use pyo3::prelude::*;

use crate::array::{Array, Storage, with_part};
use crate::call::{Call, Meter, briefly};
use crate::engine::{Core, State};
use crate::error::{Failure, Result, bad_setting, bad_shape, classes, optional_whole, whole};
use crate::form::{ArrayField, Form, with_hasher};
use crate::host_array::to_numpy;
use crate::tree::{Committed, Tree};

/// A digest takes about as long to hash as this many elements.
const DIGEST_COST: usize = size_of::<Digest>() / size_of::<u32>();

/// The hash of each row. If progress is reported, host data is hashed in row ranges.
fn hash_leaves<F: ArrayField>(
    engine: &Engine,
    meter: &Meter,
    hasher: &SharedHasher<F>,
    input: &Array,
    encoding: Encoding,
) -> Result<Vec<Digest>> {
    let matrix = input.matrix(encoding)?;
    let (rows, columns) = (matrix.rows(), matrix.columns());
    let Some(height) = get_range_height(engine, meter, input) else {
        return Ok(engine.hash_rows(hasher.clone(), &matrix).inspect(|_| meter.add(rows))?);
    };
    let mut leaves = hashmill_runtime::host_memory::zeroed(rows)?;
    for (index, range) in leaves.chunks_mut(height).enumerate() {
        let (corner, lengths) = ([index * height, 0], [range.len(), columns]);
        range.copy_from_slice(&with_part(&matrix, corner, lengths, |part| {
            engine.hash_rows(hasher.clone(), part)
        })?);
        meter.add(range.len());
    }
    Ok(leaves)
}

fn plan_call<'a, 'py>(
    state: &State,
    form: Form,
    job: &str,
    input: &Array,
    progress: Option<&'a Bound<'py, PyAny>>,
) -> Call<'a, 'py> {
    let (shape, rows) = (input.shape, input.shape.rows as u64);
    // Each row also costs about one node of the tree.
    let element_count = shape.rows.saturating_mul(shape.columns.saturating_add(2 * DIGEST_COST));
    let is_short = state.is_short(input.is_on_device(), element_count, (form, job, shape));
    Call { is_short, writes_in_place: false, progress: progress.map(|function| (function, rows)) }
}

/// The rows in each row range, if `input` is to be hashed in several.
fn get_range_height(engine: &Engine, meter: &Meter, input: &Array) -> Option<usize> {
    let height = meter.piece(engine).div_ceil(input.shape.columns.saturating_add(DIGEST_COST));
    (height < input.shape.rows && matches!(input.storage, Storage::Host(_))).then_some(height)
}

/// Fails unless a tree of `instance` can have so many `rows`.
#[pyfunction]
pub fn check_height(instance: &str, rows: usize) -> Result<()> {
    let engine = Engine::cpu_only();
    Ok(with_hasher!(instance.parse::<TreeInstance>()?, hasher => engine.commit_memory(hasher, rows, 0))
        .map(drop)?)
}

/// The arguments of `commit`.
struct CommitRequest<'a, 'py> {
    array: &'a Bound<'py, PyAny>,
    form: Form,
    blowup: Option<usize>,
    shift: Bound<'py, PyAny>,
    progress: Option<&'a Bound<'py, PyAny>>,
}

impl CommitRequest<'_, '_> {
    fn run<F: ArrayField>(
        &self,
        state: &State,
        hasher: SharedHasher<F>,
        input: Array,
    ) -> Result<Committed<F>> {
        let Self { array, form, blowup, progress, .. } = *self;
        let shift = optional_whole("shift", &self.shift)?;
        // This rejects a height that no tree can have, before any row is hashed.
        state.engine.commit_memory(hasher.clone(), input.shape.rows, 0)?;
        let mut call =
            plan_call(state, form, if blowup.is_some() { "lde" } else { "commit" }, &input, progress);
        call.is_short &= blowup.unwrap_or(1) <= 8;
        let object = Arc::new(array.clone().unbind());
        call.run(array.py(), &state.engine, move |engine, meter| {
            input.wait_for_writers()?;
            let matrix = input.matrix(form.encoding)?;
            if blowup.is_none() && get_range_height(engine, meter, &input).is_some() {
                let leaves = hash_leaves(engine, meter, &hasher, &input, form.encoding)?;
                return Ok(Committed::Matrix(engine.tree(hasher.clone(), &leaves)?, object.clone()));
            }
            let committed = match blowup {
                Some(blowup) => {
                    Committed::Lde(engine.commit_extension(hasher.clone(), &matrix, blowup, shift)?)
                }
                None => Committed::Matrix(engine.commit(hasher.clone(), &matrix)?, object.clone()),
            };
            meter.add(matrix.rows());
            Ok(committed)
        })
    }
}

#[pyfunction]
pub fn commit<'py>(
    py: Python<'py>,
    core: &Core,
    array: &Bound<'py, PyAny>,
    form: Form,
    extension: (Bound<'py, PyAny>, Bound<'py, PyAny>),
    progress: Option<&Bound<'py, PyAny>>,
) -> Result<Tree> {
    let (blowup, shift) = (optional_whole("blowup", &extension.0)?, extension.1);
    if blowup.is_none() && !shift.is_none() {
        return Err(bad_setting("a shift goes only with a blowup"));
    }
    let (state, request) = (core.state(py)?, CommitRequest { array, form, blowup, shift, progress });
    Array::with(&state, array, |input| {
        let columns = input.shape.columns;
        Ok(with_hasher!(form.instance, hasher => {
            Tree::new(&state.engine, request.run(&state, hasher, input)?, form, columns)
        }))
    })
}

#[pyfunction]
pub fn hash_rows<'py>(
    py: Python<'py>,
    core: &Core,
    array: &Bound<'py, PyAny>,
    form: Form,
    progress: Option<&Bound<'py, PyAny>>,
) -> Result<Bound<'py, PyAny>> {
    let state = core.state(py)?;
    Array::with(&state, array, |input| {
        let (call, rows) = (plan_call(&state, form, "rows", &input, progress), input.shape.rows);
        let words = call.run(py, &state.engine, move |engine, meter| {
            input.wait_for_writers()?;
            let leaves =
                with_hasher!(form.instance, hasher => hash_leaves(engine, meter, &hasher, &input, form.encoding))?;
            Ok(form.encode_digests(engine, leaves))
        })?;
        form.to_digest_array(py, words, &[rows])
    })
}

#[pyfunction]
pub fn fold<'py>(
    py: Python<'py>,
    core: &Core,
    array: &Bound<'py, PyAny>,
    form: Form,
) -> Result<Bound<'py, PyAny>> {
    let (state, input) = (core.state(py)?, Array::on_host(array)?);
    let (call, parent_count) = (plan_call(&state, form, "fold", &input, None), input.shape.rows / 2);
    let words = call.run(py, &state.engine, move |engine, _| {
        let children = form.read_digests(Some(engine), &input, "children")?;
        Ok(form
            .encode_digests(engine, with_hasher!(form.instance, hasher => engine.fold(hasher, &children))?))
    })?;
    form.to_digest_array(py, words, &[parent_count])
}

#[pyfunction]
pub fn permute<'py>(
    py: Python<'py>,
    core: &Core,
    array: &Bound<'py, PyAny>,
    form: Form,
) -> Result<Bound<'py, PyAny>> {
    let TreeInstance::Poseidon2(instance) = form.instance else {
        return Err(bad_setting(format!(
            "permute needs Poseidon2 over a 31-bit field, not {}",
            form.instance
        )));
    };
    let (state, input, field) = (core.state(py)?, Array::on_host(array)?, instance.field());
    ShapeError::ensure_equal("the number of values in a state", instance.width(), input.shape.columns)?;
    let (call, lengths) =
        (plan_call(&state, form, "permute", &input, None), [input.shape.rows, instance.width()]);
    let words = call.run(py, &state.engine, move |engine, _| {
        let mut states = input.matrix(form.encoding)?.words(field, form.encoding)?;
        form.recode(engine, field, &mut states, Encoding::Montgomery);
        let mut results = engine.permute(instance, &states)?;
        form.recode(engine, field, &mut results, Encoding::Canonical);
        Ok(results)
    })?;
    to_numpy(py, words, &lengths, Layout::RowMajor)
}

/// Calls `read` with the part of an opening that is called `name`, and adds that name to an `OutsideFieldError`.
fn read_part<T>(name: &str, part: &Bound<'_, PyAny>, read: impl FnOnce(&Array) -> Result<T>) -> Result<T> {
    let py = part.py();
    read(&Array::on_host(part)?).or_else(|failure| {
        let error = PyErr::from(failure);
        if !error.is_instance_of::<classes::OutsideFieldError>(py) {
            return Err(Failure::from(error));
        }
        let get_integer = |name| error.value(py).getattr(name)?.extract::<i128>();
        let message = format!("in the {name}, {}", error.value(py));
        let arguments = (message, get_integer("row")?, get_integer("column")?, get_integer("value")?);
        Err(classes::OutsideFieldError::new_err(arguments).into())
    })
}

/// `values` and `root` are arrays of one row.
#[pyfunction]
pub fn verify_opening<'py>(
    py: Python<'py>,
    opening: (Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>),
    root: &Bound<'py, PyAny>,
    rows: &Bound<'py, PyAny>,
    columns: &Bound<'py, PyAny>,
    form: Form,
) -> Result<()> {
    let (row, values, path) = opening;
    let (row, rows, columns) =
        (whole("the row's number", &row)?, whole("rows", rows)?, whole("columns", columns)?);
    let read_digests = |name, part| read_part(name, part, |array| form.read_digests(None, array, name));
    let [root] = read_digests("root", root)?[..] else {
        return Err(bad_shape("a root is one digest"));
    };
    let opening = Opening { row, path: read_digests("path", &path)? };
    with_hasher!(form.instance, hasher => {
        let field = hasher.roots().field();
        let read_values = |array: &Array| Ok(array.matrix(form.encoding)?.words(field, Encoding::Canonical)?);
        let values = read_part("values", &values, read_values)?;
        briefly(py, || Ok(opening.verify(hasher, root, rows, columns, &values)?))
    })
}
