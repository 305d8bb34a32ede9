//! The scans' cases, named `poly/OPERATION/SIZE`. `24` is 2^24 elements of RISC Zero's extension, or of
//! Goldilocks' quadratic one after `goldilocks/`.

use std::time::Instant;

use anyhow::{Result, ensure};
use hashmill::poly::{Element, Extension, PackedExtension, PolyField};
use hashmill::{Engine, Goldilocks};

use super::timing::{Case, Measurement, Target, median_milliseconds, random_words};

const OPERATIONS: [(&str, Operation); 3] =
    [("prefix-sum", Operation::Sum), ("prefix-product", Operation::Product), ("divide", Operation::Divide)];

#[derive(Clone, Copy)]
enum Operation {
    Sum,
    Product,
    Divide,
}

pub fn standard_cases(is_gpu: bool) -> Vec<String> {
    let bits = if is_gpu { 24 } else { 20 };
    ["", "goldilocks/"].map(|field| OPERATIONS.map(|(name, _)| format!("{field}poly/{name}/{bits}"))).concat()
}

pub fn parse(name: &str) -> Option<Case> {
    let goldilocks_name = name.strip_prefix("goldilocks/");
    let is_goldilocks = goldilocks_name.is_some();
    let (name, bits) = goldilocks_name.unwrap_or(name).strip_prefix("poly/")?.split_once('/')?;
    let (_, operation) = OPERATIONS.into_iter().find(|known| known.0 == name)?;
    let len = 1 << bits.parse::<u32>().ok().filter(|&bits| bits <= 32)?;
    Some(Box::new(move |target| match is_goldilocks {
        true => operation.time(target, Goldilocks, len),
        false => operation.time(target, Extension::Risc0, len),
    }))
}

impl Operation {
    /// Returns the remainder, or zero.
    fn on_host<F: PolyField>(
        self,
        engine: &Engine,
        extension: impl PackedExtension<Field = F>,
        elements: &mut [Element],
        z: Element,
    ) -> hashmill::Result<Element> {
        match self {
            Self::Sum => engine.prefix_sum(extension, elements).map(|()| Element::default()),
            Self::Product => engine.prefix_product(extension, elements).map(|()| Element::default()),
            Self::Divide => engine.divide(extension, elements, z),
        }
    }

    /// Each run starts from a fresh copy of the input, which is not timed.
    fn time<F: PolyField>(
        self,
        target: &Target,
        extension: impl PackedExtension<Field = F>,
        len: usize,
    ) -> Result<Measurement> {
        let mut words =
            random_words(extension.into().degree() * (len + 1), extension.into().base().modulus())?;
        let (z, input) = bytemuck::cast_slice_mut::<_, Element>(&mut words).split_at_mut(1);
        let (z, mut found, mut remainder) = (z[0], input.to_vec(), Element::default());
        let measurement = match &target.device {
            None => median_milliseconds(|| {
                found.copy_from_slice(input);
                let start = Instant::now();
                remainder = self.on_host(&target.engine, extension, &mut found, z)?;
                Ok(start.elapsed())
            })?,
            Some(device) => {
                let (scanner, stream) = (target.engine.poly_on(device, extension)?, device.stream()?);
                let (source, elements) = (stream.to_device(input)?, device.allocate(len)?);
                let rest = stream.to_device(&[remainder])?;
                let measurement = median_milliseconds(|| {
                    stream.copy(&source, &elements)?;
                    let start = stream.record()?;
                    match self {
                        Self::Sum => scanner.prefix_sum(&stream, &elements),
                        Self::Product => scanner.prefix_product(&stream, &elements),
                        Self::Divide => scanner.divide(&stream, &elements, z, &rest),
                    }?;
                    Ok(stream.record()?.since(&start)?)
                })?;
                stream.download(&elements, &mut found)?;
                remainder = stream.to_host(&rest)?[0];
                measurement
            }
        };
        let expected = self.on_host(&Engine::on("cpu:scalar")?, extension, input, z)?;
        ensure!(found == input && remainder == expected, "the scan is wrong");
        Ok(measurement)
    }
}
