//! A commitment that Python holds, and its openings.

use std::sync::Arc;

use hashmill::merkle::{self, ExtendedTree, SharedHasher};
use hashmill::{Engine, Error, Field, Goldilocks, Layout, Matrix};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::briefly;
use crate::engine::{Core, State};
use crate::error::{Result, classes, whole};
use crate::form::{ArrayField, Form};
use crate::host_array::to_numpy;
use crate::local::Local;

pub enum Committed<F: ArrayField> {
    /// The caller's array gives the values of an opening. Its memory is borrowed anew each time, since resizing
    /// an array frees the old memory.
    Matrix(merkle::Tree<SharedHasher<F>>, Arc<Py<PyAny>>),
    Lde(ExtendedTree<SharedHasher<F>>),
}

impl<F: ArrayField> Committed<F> {
    fn tree(&self) -> &merkle::Tree<SharedHasher<F>> {
        match self {
            Self::Matrix(tree, _) => tree,
            Self::Lde(lde) => lde.tree(),
        }
    }
}

pub enum AnyCommitted {
    Monty31(Committed<Field>),
    Goldilocks(Committed<Goldilocks>),
}

impl From<Committed<Field>> for AnyCommitted {
    fn from(committed: Committed<Field>) -> Self {
        Self::Monty31(committed)
    }
}

impl From<Committed<Goldilocks>> for AnyCommitted {
    fn from(committed: Committed<Goldilocks>) -> Self {
        Self::Goldilocks(committed)
    }
}

/// A tree that is all on the host stays usable in a forked child.
enum Kept {
    Host(AnyCommitted),
    Device(Local<AnyCommitted>),
}

/// The values of some rows, and their paths.
type Openings<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>);

#[pyclass(frozen, module = "hashmill._native")]
pub struct Tree {
    kept: Kept,
    form: Form,
    /// In the caller's encoding.
    root_words: Vec<u32>,
    #[pyo3(get)]
    rows: usize,
    #[pyo3(get)]
    columns: usize,
}

impl Tree {
    pub fn new<F: ArrayField>(engine: &Engine, committed: Committed<F>, form: Form, columns: usize) -> Self
    where
        AnyCommitted: From<Committed<F>>,
    {
        let tree = committed.tree();
        let (root_words, rows) = (form.encode_digests(engine, vec![tree.root()]), tree.rows());
        let kept = match tree.device_nodes() {
            None => Kept::Host(committed.into()),
            Some(_) => Kept::Device(Local::new(committed.into())),
        };
        Self { kept, form, root_words, rows, columns }
    }

    fn get_committed(&self) -> Result<&AnyCommitted> {
        match &self.kept {
            Kept::Host(committed) => Ok(committed),
            Kept::Device(committed) => committed.get(),
        }
    }

    /// Calls `read` with the caller's array, which must still have the shape that was committed to.
    fn with_array<T>(
        &self,
        array: &Bound<'_, PyAny>,
        state: &State,
        read: impl FnOnce(&Array) -> Result<T>,
    ) -> Result<T> {
        let py = array.py();
        let changed = |cause: String| {
            classes::MismatchError::new_err(format!(
                "the array has changed since it was committed to: {cause}"
            ))
        };
        let borrowed = Array::with(state, array, |input| {
            let (expected, found) = ([self.rows, self.columns], [input.shape.rows, input.shape.columns]);
            if expected != found {
                return Ok(Err(changed(format!("its shape is {found:?}, not {expected:?}")).into()));
            }
            Ok(read(&input))
        });
        // A library raises its own exception for an array whose memory it has freed.
        borrowed.map_err(PyErr::from).map_err(|error| {
            let is_unrelated = error.is_instance_of::<classes::DeviceError>(py)
                || error.is_instance_of::<classes::OutOfMemoryError>(py)
                || !error.is_instance_of::<PyException>(py);
            if is_unrelated { error } else { changed(error.to_string()) }
        })?
    }

    /// The values of these rows of the caller's array, which must still be those that were hashed.
    fn read_unchanged_rows<F: ArrayField>(
        &self,
        engine: &Engine,
        tree: &merkle::Tree<SharedHasher<F>>,
        input: &Array,
        rows: &[usize],
    ) -> Result<Vec<F::Word>> {
        input.wait_for_writers()?;
        let matrix = input.matrix::<F::Word>(self.form.encoding)?;
        let values = rows.iter().map(|&row| matrix.row(row)).collect::<hashmill::Result<Vec<_>>>()?.concat();
        let leaves = tree.gather(&rows.iter().map(|row| (1 << tree.depth()) + row).collect::<Vec<_>>())?;
        let chosen =
            Matrix::new(&values, rows.len(), self.columns, Layout::RowMajor)?.encoded(self.form.encoding);
        let changed = match engine.on_cpu().hash_rows(tree.instance(), &chosen) {
            Err(Error::OutsideField { row, .. }) => Some(row),
            hashes => hashes?.iter().zip(&leaves).position(|(hash, leaf)| hash != leaf),
        };
        let Some(index) = changed else { return Ok(values) };
        let text = format!("row {} of the array has changed since it was committed to", rows[index]);
        Err(classes::MismatchError::new_err(text).into())
    }

    fn open_rows<'py, F: ArrayField>(
        &self,
        py: Python<'py>,
        state: &State,
        committed: &Committed<F>,
        rows: &[usize],
    ) -> Result<Openings<'py>> {
        let paths = briefly(py, || {
            let paths = committed.tree().open_many(rows)?.into_iter().flat_map(|opening| opening.path);
            Ok(self.form.encode_digests(&state.engine, paths.collect()))
        })?;
        let values = match committed {
            Committed::Lde(lde) => briefly(py, || Ok(lde.rows(rows)?.concat()))?,
            Committed::Matrix(tree, array) => self.with_array(array.bind(py), state, |input| {
                briefly(py, || self.read_unchanged_rows(&state.engine, tree, input, rows))
            })?,
        };
        Ok((
            to_numpy(py, values, &[rows.len(), self.columns], Layout::RowMajor)?,
            self.form.to_digest_array(py, paths, &[rows.len(), committed.tree().depth()])?,
        ))
    }
}

#[pymethods]
impl Tree {
    #[getter]
    fn root<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.form.to_digest_array(py, self.root_words.clone(), &[])
    }

    /// The values of these rows, and their paths.
    fn open<'py>(&self, py: Python<'py>, core: &Core, rows: Vec<Bound<'py, PyAny>>) -> Result<Openings<'py>> {
        let rows = rows.iter().map(|row| whole("a row's number", row)).collect::<Result<Vec<usize>>>()?;
        let state = core.state(py)?;
        match self.get_committed()? {
            AnyCommitted::Monty31(committed) => self.open_rows(py, &state, committed, &rows),
            AnyCommitted::Goldilocks(committed) => self.open_rows(py, &state, committed, &rows),
        }
    }

    fn nodes<'py>(&self, py: Python<'py>, core: &Core) -> Result<Bound<'py, PyAny>> {
        let (state, committed) = (core.state(py)?, self.get_committed()?);
        let (count, words) = briefly(py, || {
            let nodes = match committed {
                AnyCommitted::Monty31(committed) => committed.tree().nodes(),
                AnyCommitted::Goldilocks(committed) => committed.tree().nodes(),
            }?;
            Ok((nodes.len(), self.form.encode_digests(&state.engine, nodes.into_owned())))
        })?;
        self.form.to_digest_array(py, words, &[count])
    }
}
