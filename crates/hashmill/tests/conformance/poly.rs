//! Scans and division, against test vectors, Plonky3 and a reference implementation of RISC Zero's extension field.

use std::ops::{Add, Mul};
use std::sync::LazyLock;

use hashmill::device::Fault;
use hashmill::poly::{Element, Extension};
use hashmill::{Engine, Error, Layout, Matrix};
use p3_field::extension::{BinomialExtensionField, BinomiallyExtendable};
use p3_field::{BasedVectorSpace, PrimeField32};

use crate::risc0::{Quartic, from_montgomery};
use crate::support::{backend_names, device_names, engine_with, field_words, json_lines, numbers};

const RISC0: Extension = Extension::Risc0;

static ENGINES: LazyLock<Vec<(String, Engine)>> = LazyLock::new(|| {
    backend_names().into_iter().map(|name| (name.clone(), Engine::on(&name).unwrap())).collect()
});

fn random(extension: Extension, len: usize) -> Vec<Element> {
    let words = field_words(len as u64, 4 * len, extension.base().modulus());
    // An early zero would leave the products nothing to show.
    let nonzero = |&words| Element(if words == [0; 4] { [1; 4] } else { words });
    words.as_chunks().0.iter().map(nonzero).collect()
}

/// The sums, the products, and the quotient followed by a zero and the remainder.
type Results = [Vec<Element>; 3];

fn ours(engine: &Engine, extension: Extension, input: &[Element], z: Element) -> Results {
    let [mut sums, mut products, mut quotient] = [(); 3].map(|()| input.to_vec());
    engine.prefix_sum(extension, &mut sums).unwrap();
    engine.prefix_product(extension, &mut products).unwrap();
    let remainder = engine.divide(extension, &mut quotient, z).unwrap();
    quotient.push(remainder);
    [sums, products, quotient]
}

fn running<T: Copy>(mut values: Vec<T>, join: impl Fn(T, T) -> T) -> Vec<T> {
    (1..values.len()).for_each(|i| values[i] = join(values[i - 1], values[i]));
    values
}

fn compute_reference<T>(values: Vec<T>, z: T, lower: impl Fn(T) -> Element) -> Results
where
    T: Copy + Default + Add<Output = T> + Mul<Output = T>,
{
    let top_down = [T::default()].into_iter().chain(values.iter().rev().copied()).collect();
    let mut divided = running(top_down, |above, coefficient| above * z + coefficient);
    divided.reverse();
    divided.rotate_left(1);
    [running(values.clone(), Add::add), running(values, Mul::mul), divided]
        .map(|values| values.into_iter().map(&lower).collect())
}

fn risc0(input: &[Element], z: Element) -> Results {
    let lift = |element: &Element| Quartic(element.0.map(from_montgomery));
    let lower = |value: Quartic| Element(value.0.map(|coefficient| coefficient.to_unique_u32()));
    compute_reference(input.iter().map(lift).collect(), lift(&z), lower)
}

fn plonky3<F: PrimeField32 + BinomiallyExtendable<4>>(
    extension: Extension,
    input: &[Element],
    z: Element,
) -> Results {
    let lift = |element: &Element| {
        BinomialExtensionField::<F, 4>::new(element.to_canonical(extension).map(F::from_u32))
    };
    let lower = |value: BinomialExtensionField<F, 4>| {
        let coefficients: &[F] = value.as_basis_coefficients_slice();
        Element(std::array::from_fn(|i| coefficients[i].to_unique_u32()))
    };
    compute_reference(input.iter().map(lift).collect(), lift(&z), lower)
}

fn peer(extension: Extension, input: &[Element], z: Element) -> Results {
    match extension {
        Extension::Risc0 => risc0(input, z),
        Extension::BabyBear => plonky3::<p3_baby_bear::BabyBear>(extension, input, z),
        _ => plonky3::<p3_koala_bear::KoalaBear>(extension, input, z),
    }
}

#[test]
fn known_answers() {
    for vector in &json_lines(include_str!("../vectors/poly.jsonl"))[1..] {
        let field = |key| -> Vec<Element> {
            numbers(&vector[key])
                .as_chunks()
                .0
                .iter()
                .map(|&values| Element::from_canonical(values, RISC0))
                .collect()
        };
        for (name, engine) in &*ENGINES {
            let scan = |input: Vec<Element>| ours(engine, RISC0, &input, Element::default());
            match vector["kind"].as_str().unwrap() {
                "mul" => {
                    assert_eq!(scan([field("a"), field("b")].concat())[1][1..], field("output"), "{name}")
                }
                "prefix" => {
                    assert_eq!(scan(field("input"))[..2], [field("sums"), field("products")], "{name}")
                }
                _ => {
                    let expected = [field("quotient"), vec![Element::default()], field("remainder")].concat();
                    assert_eq!(ours(engine, RISC0, &field("coeffs"), field("z")[0])[2], expected, "{name}");
                }
            }
        }
    }
}

#[test]
fn any_length_equals_the_peer_s() {
    let mut lengths = fastrand::Rng::with_seed(1);
    for extension in Extension::ALL {
        // Around a CPU's block and a device's tile, and more tiles than a group looks back over.
        let fixed = [0, 1, 2, 1007, 1008, 1009, 1663, 1664, 1665, 2687, 2688, 2689, 700_001];
        for len in fixed.into_iter().chain([(); 4].map(|()| lengths.usize(..70_000))) {
            let (input, z) = (random(extension, len), random(extension, 1)[0]);
            let expected = peer(extension, &input, z);
            for (name, engine) in &*ENGINES {
                assert!(ours(engine, extension, &input, z) == expected, "{name}, {extension:?}, {len}");
            }
        }
    }
}

#[test]
fn zeros_and_the_largest_words_are_ordinary() {
    for extension in Extension::ALL {
        let largest = Element([extension.base().modulus() - 1; 4]);
        let mut input = vec![largest; 9000];
        input[5000] = Element::default();
        for ((name, engine), z) in
            ENGINES.iter().flat_map(|engine| [(engine, largest), (engine, Element::default())])
        {
            assert!(
                ours(engine, extension, &input, z) == peer(extension, &input, z),
                "{name}, {extension:?}"
            );
        }
    }
}

#[test]
fn work_on_the_caller_s_buffers_stays_inside_them() {
    let (poison, z, p) = (Element([u32::MAX; 4]), random(RISC0, 1)[0], RISC0.base().modulus());
    for (name, engine) in &*ENGINES {
        let Some(device) = engine.devices().pop() else { continue };
        let scanner = engine.poly_on(&device, RISC0).unwrap();
        scanner.prepare().unwrap();
        for len in [0, 1, 1665, 20_000] {
            let input = random(RISC0, len);
            // Device methods take any word modulo p.
            let unreduced =
                input.iter().map(|element| Element(element.0.map(|word| word + (u32::MAX - word) / p * p)));
            let guarded: Vec<Element> = [poison].into_iter().chain(unreduced).chain([poison; 2]).collect();
            let streams = [(); 3].map(|()| device.stream().unwrap());
            let buffers = [(); 3].map(|()| streams[0].to_device(&guarded).unwrap());
            let [sums, products, quotient] =
                buffers.each_ref().map(|buffer| buffer.view(1..1 + len).unwrap());
            scanner.prefix_sum(&streams[0], &sums).unwrap();
            scanner.prefix_product(&streams[1], &products).unwrap();
            scanner.divide(&streams[2], &quotient, z, &buffers[2].view(len + 1..len + 2).unwrap()).unwrap();
            for ((stream, buffer), mut expected) in streams.iter().zip(&buffers).zip(peer(RISC0, &input, z)) {
                expected.insert(0, poison);
                expected.resize(len + 3, poison);
                assert!(stream.to_host(buffer).unwrap() == expected, "{name}, {len}");
            }
        }
        let (stream, words) = (device.stream().unwrap(), device.allocate::<u32>(12).unwrap());
        assert!(scanner.prefix_sum(&stream, &words.view(1..9).unwrap().cast().unwrap()).is_err());
        let elements = words.cast().unwrap();
        assert!(scanner.divide(&stream, &elements, z, &elements.view(..1).unwrap()).is_err());
        assert!(
            scanner.divide(&stream, &elements.view(..1).unwrap(), z, &elements.view(1..).unwrap()).is_err()
        );
    }
}

#[test]
fn data_larger_than_the_device_goes_through_in_pieces() {
    let (input, z) = (random(RISC0, 30_001), random(RISC0, 1)[0]);
    for name in device_names() {
        let engine = engine_with(&name, |options| options.max_memory = Some(200_000));
        assert!(ours(&engine, RISC0, &input, z) == peer(RISC0, &input, z), "{name}");
    }
}

#[test]
fn a_failing_device_is_named_and_dropped() {
    let (input, z) = (random(RISC0, 3000), random(RISC0, 1)[0]);
    for (name, fault) in
        device_names().iter().flat_map(|name| [(name, Fault::WrongResults), (name, Fault::Lost)])
    {
        let [alone, helped] = [name, &format!("{name},cpu")].map(|names| Engine::on(names).unwrap());
        [&alone, &helped].iter().for_each(|engine| engine.devices()[0].inject(fault, 0));
        let error = alone.prefix_sum(RISC0, &mut input.clone()).unwrap_err();
        assert_eq!(matches!(error, Error::WrongResult { .. }), fault == Fault::WrongResults, "{error}");
        assert!(ours(&helped, RISC0, &input, z) == peer(RISC0, &input, z) && helped.failures().len() == 1);
    }
}

#[test]
fn a_word_outside_the_field_is_named() {
    // More than one chunk on any back end.
    const LEN: usize = (1 << 21) + 5;
    let modulus = RISC0.base().modulus();
    for ((name, engine), row) in ENGINES.iter().flat_map(|engine| [(engine, 500), (engine, LEN - 1)]) {
        let mut input = vec![Element([1, 2, 3, 4]); LEN];
        input[row].0[2] = modulus;
        let original = input.clone();
        let expected = Error::OutsideField { row, column: 2, value: modulus.into(), modulus: modulus.into() };
        assert_eq!(engine.prefix_product(RISC0, &mut input), Err(expected.clone()), "{name}");
        assert!(input == original, "{name} changed the input");
        let matrix = Matrix::new(bytemuck::cast_slice::<_, u32>(&input), LEN, 4, Layout::RowMajor).unwrap();
        assert_eq!(engine.elements(RISC0, &matrix), Err(expected));
        assert!(matches!(engine.divide(RISC0, &mut [], input[row]), Err(Error::Setting(_))));
    }
}
