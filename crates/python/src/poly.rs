//! Transforms, scans and division.

use hashmill::merkle::{MerkleHasher, SharedHasher, TreeInstance};
use hashmill::poly::{Element, Order, RootsOfUnity, Transform};
use hashmill::{Encoding, Engine, Error, Layout, Matrix, ShapeError};
use hashmill_runtime::host_memory::zeroed;
use pyo3::prelude::*;

use crate::array::{Array, Storage, with_part};
use crate::call::{Call, Meter};
use crate::device_array::DeviceArray;
use crate::device_view::DeviceView;
use crate::engine::{Core, State};
use crate::error::{Result, bad_setting, bad_shape, bad_type, optional_whole};
use crate::exit::call_python;
use crate::form::{ArrayField, Form, with_hasher};
use crate::host_array::{to_numpy, to_numpy_rows};
use crate::shape::Shape;

/// A transform that shows progress is cut into slabs of columns. Narrower slabs of rows would waste most of
/// each access to memory.
const NARROWEST_SLAB: usize = 16;
/// Rows of a slab that one thread copies at a time.
const COPIED_ROWS: usize = 1024;

/// Where the results of a job on `input` go. `out` is the caller's array, or a function that makes one from
/// its lengths and from whether its order is Fortran's. Without it, results on the host get no array yet.
fn room_for<'py>(
    py: Python<'py>,
    input: &Array,
    shape: Shape,
    out: Option<&Bound<'py, PyAny>>,
) -> Result<Option<(Bound<'py, PyAny>, Array)>> {
    let object = match (out, input.gpu()?) {
        (Some(array), _) if !array.is_callable() => array.clone(),
        (Some(make), _) => {
            call_python(py, || make.call1((shape.lengths(), shape.dense_layout() != Some(Layout::RowMajor))))?
        }
        (None, Some(gpu)) => Bound::new(py, DeviceArray::like(gpu, shape)?)?.into_any(),
        (None, None) => return Ok(None),
    };
    let array = input.beside(&object, shape)?;
    Ok(Some((object, array)))
}

fn writable(gpu: &DeviceView) -> Result<&DeviceView> {
    if gpu.is_writable { Ok(gpu) } else { Err(bad_type("an array for results must be writable")) }
}

/// Whether a transform is inverse, its blow-up, its shift, and whether the output is bit-reversed. The instance's
/// name comes first.
#[derive(FromPyObject)]
pub struct TransformRequest<'py>(String, bool, Bound<'py, PyAny>, Bound<'py, PyAny>, bool);

impl TransformRequest<'_> {
    fn create_transform<F: ArrayField>(&self, roots: F::Roots) -> Result<Transform<F>> {
        let Self(_, is_inverse, blowup, shift, is_reversed) = self;
        let transform = match optional_whole("blowup", blowup)? {
            Some(blowup) => Transform::extension(roots, blowup),
            None if *is_inverse => Transform::inverse(roots),
            None => Transform::forward(roots),
        };
        let transform = optional_whole("shift", shift)?.map_or(transform, |shift| transform.shifted(shift));
        Ok(transform.ordered(if *is_reversed { Order::BitReversed } else { Order::Natural }))
    }
}

#[pyfunction]
pub fn transform<'py>(
    py: Python<'py>,
    core: &Core,
    array: &Bound<'py, PyAny>,
    request: TransformRequest<'py>,
    out: Option<&Bound<'py, PyAny>>,
    progress: Option<&Bound<'py, PyAny>>,
) -> Result<Bound<'py, PyAny>> {
    let state = core.state(py)?;
    with_hasher!(request.0.parse::<TreeInstance>()?, hasher => {
        run_transform(&state, &hasher, array, &request, out, progress)
    })
}

fn run_transform<'py, F: ArrayField>(
    state: &State,
    hasher: &SharedHasher<F>,
    array: &Bound<'py, PyAny>,
    request: &TransformRequest<'py>,
    out: Option<&Bound<'py, PyAny>>,
    progress: Option<&Bound<'py, PyAny>>,
) -> Result<Bound<'py, PyAny>> {
    let (py, transform) = (array.py(), request.create_transform::<F>(hasher.roots())?);
    Array::with(state, array, |input| {
        let layout = input.matrix::<F::Word>(Encoding::Canonical)?.layout();
        let shape = input.shape.dense(transform.output_rows(input.shape.rows)?, layout);
        let (object, mut output) = room_for(py, &input, shape, out)?.unzip();
        let call = Call {
            is_short: state.is_short(
                input.is_on_device(),
                shape.cells(),
                (&request.0, request.1, request.4, shape),
            ),
            writes_in_place: out.is_some_and(|out| !out.is_callable()),
            progress: progress.map(|function| (function, shape.columns as u64)),
        };
        let cells = call.run(py, &state.engine, move |engine, meter| {
            let job = Transformation { engine, meter, transform, input: &input };
            let Some(output) = &mut output else {
                let mut cells = zeroed(shape.cells())?;
                return job.on_host(&mut cells, shape).map(|()| cells);
            };
            job.into_array(output).map(|()| Vec::new())
        })?;
        object.map_or_else(|| to_numpy(py, cells, &shape.lengths(), layout), Ok)
    })
}

struct Transformation<'a, F: ArrayField> {
    engine: &'a Engine,
    meter: &'a Meter,
    transform: Transform<F>,
    input: &'a Array,
}

impl<F: ArrayField> Transformation<'_, F> {
    fn into_array(self, output: &mut Array) -> Result<()> {
        if let (Storage::Host(from), Storage::Host(to)) = (&self.input.storage, &mut output.storage) {
            if from.overlaps(to) {
                return Err(ShapeError::Overlap { first: "the output", second: "the input" }.into());
            }
            return self.on_host(to.words_mut()?, output.shape);
        }
        let stream = &writable(output.gpu()?.ok_or(ShapeError::NotOnDevice)?)?.stream;
        let (from, to) = (self.input.matrix(Encoding::Canonical)?, output.matrix(Encoding::Canonical)?);
        self.engine.transformer_on(stream.device()).run_checked(stream, &self.transform, &from, &to)?;
        self.meter.add(output.shape.columns);
        Ok(())
    }

    fn on_host(&self, cells: &mut [F::Word], shape: Shape) -> Result<()> {
        let Self { engine, transform, meter, .. } = self;
        let layout = shape.dense_layout().ok_or_else(|| bad_shape("out must be in C or Fortran order"))?;
        let matrix = self.input.matrix(Encoding::Canonical)?;
        let Shape { rows, columns, .. } = shape;
        let most = meter.piece(engine).div_ceil(rows).min(columns);
        let width = if layout == Layout::RowMajor { most.next_multiple_of(NARROWEST_SLAB) } else { most };
        if width >= columns {
            engine.transform_into(transform, &matrix, cells, layout)?;
            meter.add(columns);
            return Ok(());
        }
        let mut spare = zeroed(if layout == Layout::RowMajor { rows * width } else { 0 })?;
        for first in (0..columns).step_by(width) {
            let width = width.min(columns - first);
            let run = |results: &mut [F::Word]| {
                let job =
                    |slab: &Matrix<'_, F::Word>| engine.transform_into(transform, slab, results, layout);
                with_part(&matrix, [0, first], [matrix.rows(), width], job)
            };
            if layout == Layout::ColumnMajor {
                run(&mut cells[first * rows..][..rows * width])?;
            } else {
                run(&mut spare[..rows * width])?;
                engine.runtime().threads().each_chunk(cells, COPIED_ROWS * columns, |start, band| {
                    let parts = spare[start / columns * width..].chunks(width);
                    for (row, part) in band.chunks_mut(columns).zip(parts) {
                        row[first..][..width].copy_from_slice(part);
                    }
                });
            }
            meter.add(width);
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Operation {
    Sum,
    Product,
    Divide(Element),
}

#[derive(Clone, Copy)]
struct Scan<F: ArrayField> {
    extension: F::Extension,
    field: F,
    operation: Operation,
    /// Of the caller's words.
    encoding: Encoding,
    /// Whether a word outside the field must be an error even if finding it takes a pass of its own.
    is_checked: bool,
}

impl<F: ArrayField> Scan<F> {
    /// The number of coefficients in an element.
    const DEGREE: usize = size_of::<Element>() / size_of::<F::Word>();

    /// `point` is the array of `z` for a division, and else the name of the scan.
    fn new(
        hasher: &SharedHasher<F>,
        point: &Bound<'_, PyAny>,
        encoding: Encoding,
        is_checked: bool,
    ) -> Result<Self> {
        let (field, extension) = (hasher.roots().field(), F::get_extension(hasher.roots()));
        let operation = match point.extract::<&str>() {
            Ok("sum") => Operation::Sum,
            Ok(_) => Operation::Product,
            Err(_) => {
                let words = Array::on_host(point)?.matrix(encoding)?.words(field, F::ENCODING).ok();
                let z = words
                    .filter(|words| words.len() == Self::DEGREE)
                    .map(|words| bytemuck::cast_slice(&words)[0]);
                let create_error = || bad_setting(format!("z must be {} values of the field", Self::DEGREE));
                Operation::Divide(z.ok_or_else(create_error)?)
            }
        };
        Ok(Self { extension, field, operation, encoding, is_checked })
    }

    /// The encoding that the words must have during the scan. Sums and quotients are linear, so they come out
    /// in whichever goes in.
    fn working_encoding(self) -> Encoding {
        if let Operation::Product = self.operation { F::ENCODING } else { self.encoding }
    }

    /// Scans words of the caller's encoding, and gives the remainder of a division.
    fn on_host(self, engine: &Engine, elements: &mut [Element]) -> Result<Element> {
        let (extension, is_recoded) = (self.extension, self.working_encoding() != self.encoding);
        if is_recoded {
            engine.recode(extension, elements, Encoding::Montgomery);
        }
        let remainder = match self.operation {
            Operation::Sum => engine.prefix_sum(extension, elements).map(|()| Element::default()),
            Operation::Product => engine.prefix_product(extension, elements).map(|()| Element::default()),
            Operation::Divide(z) => engine.divide(extension, elements, z),
        };
        if is_recoded {
            engine.recode(extension, elements, self.encoding);
        }
        Ok(remainder?)
    }

    /// Scans a copy of the host array `input`, and gives it with the remainder of a division.
    fn scan_copy(self, engine: &Engine, input: &Array) -> Result<(Vec<Element>, Element)> {
        // Words that are declared to be in the field's own encoding are copied as they are.
        let mut elements = engine.elements(self.extension, &input.matrix(F::ENCODING)?)?;
        self.on_host(engine, &mut elements).map(|remainder| (elements, remainder))
    }

    /// Overwrites the host array `input`. If this is checked, an error leaves it unchanged.
    fn scan_in_place(self, engine: &Engine, input: &mut Array) -> Result<Element> {
        let elements = bytemuck::cast_slice_mut(input.words_mut::<F::Word>()?);
        // Only a named device, which has no fallback, can fail a scan part way.
        if !self.is_checked || engine.runtime().named_device().is_none() {
            let result = self.on_host(engine, elements);
            if result.is_err() {
                // This error gives a negative value with its sign.
                input.matrix(self.encoding)?.ensure_in_field(self.field)?;
            }
            return result;
        }
        let (elements, remainder) = self.scan_copy(engine, input)?;
        bytemuck::cast_slice_mut::<F::Word, Element>(input.words_mut()?).copy_from_slice(&elements);
        Ok(remainder)
    }

    /// Without an `output` the results replace the input.
    fn on_gpu(self, engine: &Engine, input: &Array, output: Option<&Array>) -> Result<Element> {
        let (is_copied, is_recoded) = (output.is_some(), self.working_encoding() != self.encoding);
        let output = output.unwrap_or(input);
        let DeviceView { words, stream, .. } = writable(output.gpu()?.ok_or(ShapeError::NotOnDevice)?)?;
        let (scanner, elements) = (
            engine.poly_on(stream.device(), self.extension)?,
            words.get_words::<F::Word>()?.cast::<Element>()?,
        );
        if is_copied || is_recoded || self.is_checked {
            let result =
                scanner.recode(stream, &input.matrix(self.encoding)?, &elements, self.working_encoding());
            if is_recoded && !is_copied && matches!(result, Err(Error::OutsideField { .. })) {
                // The pass has converted the valid words. Its inverse restores them, and reports the same word.
                scanner.recode(stream, &input.matrix(Encoding::Montgomery)?, &elements, self.encoding)?;
            }
            result?;
        }
        match self.operation {
            Operation::Sum => scanner.prefix_sum(stream, &elements)?,
            Operation::Product => scanner.prefix_product(stream, &elements)?,
            Operation::Divide(z) => {
                let remainder = stream.allocate(1)?;
                scanner.divide(stream, &elements, z, &remainder)?;
                return Ok(stream.to_host(&remainder)?[0]);
            }
        }
        if is_recoded {
            scanner.recode(stream, &output.matrix(Encoding::Montgomery)?, &elements, self.encoding)?;
        }
        Ok(stream.synchronize().map(|()| Element::default())?)
    }

    /// Without an `output` the results replace the input if `in_place`, and else are returned.
    fn run(
        self,
        engine: &Engine,
        input: &mut Array,
        output: Option<&Array>,
        in_place: bool,
    ) -> Result<(Vec<Element>, Element)> {
        match (input.is_on_device(), in_place) {
            (true, _) => Ok((Vec::new(), self.on_gpu(engine, input, output)?)),
            (false, true) => Ok((Vec::new(), self.scan_in_place(engine, input)?)),
            (false, false) => self.scan_copy(engine, input),
        }
    }
}

/// All elements of a scan's result, and the remainder of a division.
type ScanResult<'py> = (Bound<'py, PyAny>, Option<Bound<'py, PyAny>>);

/// `request` has the form, `point` as for [`Scan::new`], and whether to check the input.
#[pyfunction]
pub fn scan<'py>(
    py: Python<'py>,
    core: &Core,
    array: &Bound<'py, PyAny>,
    request: (Form, Bound<'py, PyAny>, bool),
    in_place: bool,
    out: Option<&Bound<'py, PyAny>>,
) -> Result<ScanResult<'py>> {
    let ((form, point, is_checked), state) = (request, core.state(py)?);
    with_hasher!(form.instance, hasher => {
        run_scan(&state, form, Scan::new(&hasher, &point, form.encoding, is_checked)?, array, in_place, out)
    })
}

fn run_scan<'py, F: ArrayField>(
    state: &State,
    form: Form,
    scan: Scan<F>,
    array: &Bound<'py, PyAny>,
    in_place: bool,
    out: Option<&Bound<'py, PyAny>>,
) -> Result<ScanResult<'py>> {
    let (py, degree) = (array.py(), Scan::<F>::DEGREE);
    let to_array = |elements: Vec<Element>, lengths: &[usize]| {
        to_numpy_rows(py, bytemuck::cast_vec(elements), lengths, size_of::<Element>(), size_of::<F::Word>())
    };
    Array::with(state, array, |mut input| {
        if input.shape.columns != degree {
            let found = input.shape.lengths();
            return Err(bad_shape(format!("elements have the shape [n, {degree}], not {found:?}")));
        }
        let shape = input.shape.dense(input.shape.rows, Layout::RowMajor);
        let room = if in_place { None } else { room_for(py, &input, shape, out)? };
        let (object, output) = room.unzip();
        if (in_place || output.is_some()) && output.as_ref().unwrap_or(&input).shape != shape {
            return Err(bad_shape("a scan writes only to an array in C order, without gaps"));
        }
        let kind = (form, std::mem::discriminant(&scan.operation));
        let call = Call {
            is_short: state.is_short(input.is_on_device(), shape.rows, kind),
            writes_in_place: in_place,
            progress: None,
        };
        // Cancelling a scan in place would leave the array partly overwritten.
        let uncancellable = in_place.then(|| state.engine.clone());
        let (elements, remainder) = call.run(py, &state.engine, move |engine, _| {
            scan.run(uncancellable.as_ref().unwrap_or(engine), &mut input, output.as_ref(), in_place)
        })?;
        let results = match object.or_else(|| in_place.then(|| array.clone())) {
            Some(object) => object,
            None => to_array(elements, &[shape.rows])?,
        };
        let is_division = matches!(scan.operation, Operation::Divide(_));
        Ok((results, is_division.then(|| to_array(vec![remainder], &[])).transpose()?))
    })
}
