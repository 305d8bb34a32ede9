//! Plonky3's lookups: their fractions in a graph, and their buses.

use std::collections::BTreeMap;
use std::ops::Mul;

use hashmill_air::Lowering;
use p3_field::PrimeField64;
use p3_lookup::{Kind, Lookup, Lookups};

use crate::field::KernelField;

/// A bus that more than one of these `tables` uses. Without one, each table's lookups sum to zero by themselves.
pub(crate) fn find_shared_bus<F: PrimeField64>(tables: &[Lookups<F>]) -> Option<&str> {
    let mut first_users = BTreeMap::new();
    let mut uses = tables
        .iter()
        .enumerate()
        .flat_map(|(index, lookups)| lookups.iter().map(move |each| (index, &each.kind)));
    uses.find_map(|(index, kind)| match kind {
        Kind::Global(bus) if *first_users.entry(bus).or_insert(index) != index => Some(bus.as_str()),
        _ => None,
    })
}

/// Adds the value of a lookup's column: the sum of `multiplicity / (offset - tuple)`, where a tuple's
/// fields are combined by Horner's rule in beta. With flags, only the flagged tuple counts.
pub(crate) fn add_fraction<K: KernelField, F: PrimeField64>(
    lowering: &mut Lowering<'_, K>,
    lookup: &Lookup<F>,
) {
    let [offset, beta] = [0, 1].map(|index| lowering.read_challenge(2 * lookup.column + index));
    let (field, builder) = (beta.field(), lowering.builder());
    let zero = field.lift(builder.constant(0));
    let mut sum = zero;
    for (index, (fields, multiplicity)) in lookup.elements.iter().zip(&lookup.multiplicities).enumerate() {
        let tuple =
            fields.iter().fold(zero, |tuple, each| tuple * beta + field.lift(lowering.lower_base(each)));
        let flag = lookup.flags.as_ref().map(|flags| lowering.lower_base(&flags[index]));
        let numerator = flag.into_iter().fold(lowering.lower_base(multiplicity), Mul::mul);
        sum = sum + (offset - tuple).inverse().scale(numerator);
    }
    builder.constrain(sum.coefficients());
}
