//! Choosing the size of a device's tiles, and the kernel for each pass. These are pure functions of properties.

use hashmill_device::DeviceProperties;
use hashmill_error::Result;
use hashmill_field::{Field, Goldilocks, PrimeField, RootsOfUnity};
use hashmill_matrix::Layout;
use hashmill_trace::{Program, WARP};

use super::kernel::{MAX_STAGES, Shape, Way, uses_shifts};
use super::lanes::{Lanes, SECTOR, Strides, is_row_major};
use super::limbs::MAX_LOG_LEN;
use super::plan::{Depths, Exit, Location, Pass, Plan};
use super::transform::Transform;

/// More resident groups than this hide no more latency.
const MAX_RESIDENT_GROUPS: u32 = 16;

/// A kernel that needs as much as any of this size.
fn largest<F: PrimeField>(field: F, stages: u32, lanes: u32) -> Shape<F> {
    Shape {
        field,
        stages,
        lanes,
        runs: [1, 1],
        spans_tiles: false,
        is_first: true,
        is_last: true,
        is_final: true,
        unshifts: false,
        way: Way::InOrder,
        has_second_list: false,
        has_short_list: false,
        is_inverse: true,
        is_unshifted: false,
        resident_groups: 1,
    }
}

fn fits(properties: &DeviceProperties, shape: Shape<impl PrimeField>) -> bool {
    // Some drivers keep a little shared memory for a kernel's arguments.
    shape.shared_bytes() + 1024 <= properties.shared_memory && shape.group_size() <= properties.largest_group
}

/// The smallest kernel of this size: two lanes whose threads follow their rows, and a short list of twiddles.
fn smallest<F: PrimeField>(field: F, stages: u32) -> Shape<F> {
    Shape { has_short_list: true, ..largest(field, stages, 2) }
}

/// The most stages that a pass can have on this device.
pub(super) fn depths<F: PrimeField>(field: F, properties: &DeviceProperties) -> Depths {
    let max_stages = if uses_shifts(field) { 2 * MAX_LOG_LEN } else { MAX_STAGES as u32 };
    // A CPU's compiler takes too long over large kernels.
    let limit = if properties.is_gpu { max_stages } else { 6 };
    let most =
        (1..=limit).rev().find(|&stages| fits(properties, largest(field, stages, SECTOR))).unwrap_or(1);
    // A CPU gets longer contiguous passes too, as it would if its local memory were the limit.
    let contiguous =
        (most..=(most + 2).min(max_stages)).rfind(|&stages| fits(properties, smallest(field, stages)));
    // A bridge holds its coefficients besides.
    let bridge = (1..=most.min(10))
        .rfind(|&stages| fits(properties, Shape { way: Way::Cosets, ..largest(field, stages, SECTOR) }));
    Depths { most, good: most.min(11), bridge: bridge.unwrap_or(1), contiguous: contiguous.unwrap_or(most) }
}

/// Registers that a thread needs: its values, a bridge's coefficients, and a round's twiddles and addresses.
fn registers<F: PrimeField>(shape: Shape<F>) -> u32 {
    let values = 1 << shape.rounds()[0];
    match shape.way {
        // A value is up to four limbs, and a coefficient two words.
        way if uses_shifts(shape.field) => 32 + values * if way == Way::Cosets { 5 } else { 3 },
        Way::Cosets => (2 * values + 16).max(64),
        _ => (values + values / 2 + 8).max(32),
    }
}

fn count_resident_groups(properties: &DeviceProperties, shape: Shape<impl PrimeField>) -> u32 {
    properties
        .unit
        .count_resident_groups(shape.group_size(), shape.shared_bytes(), registers(shape))
        .min(MAX_RESIDENT_GROUPS)
}

/// The most lanes that a group like `shape` should have.
fn max_lanes(
    properties: &DeviceProperties,
    shape: Shape<impl PrimeField>,
    is_contiguous: bool,
    columns: usize,
) -> u32 {
    // Lanes that are side by side in memory must fill a sector, and a plain pass is bound by memory, which
    // serves two sectors much better than one. Otherwise, small groups overlap their waits best.
    let (counts, groups): (&[u32], _) = match shape.way {
        Way::Cosets if uses_shifts(shape.field) => (&[SECTOR], 1),
        _ if uses_shifts(shape.field) && !is_contiguous => (&[2 * SECTOR, SECTOR], 2),
        Way::Cosets => (&[WARP, 2 * SECTOR, SECTOR], 3),
        _ if is_contiguous && columns == 1 => (&[SECTOR / 2], 2),
        _ if is_contiguous => (&[SECTOR, SECTOR / 2], 2),
        _ => (&[WARP, 2 * SECTOR, SECTOR], 2),
    };
    let suits = |&lanes: &u32| {
        let shape = Shape { lanes, ..shape };
        let groups = if shape.way != Way::Cosets && lanes == 2 * SECTOR && !uses_shifts(shape.field) {
            1
        } else {
            groups
        };
        fits(properties, shape) && count_resident_groups(properties, shape) >= groups
    };
    counts.iter().copied().find(suits).unwrap_or(SECTOR)
}

/// The kernel for `pass`, and its lanes.
pub(super) fn choose<F: PrimeField>(
    properties: &DeviceProperties,
    pass: &Pass<F>,
    columns: usize,
    strides: Strides,
) -> Result<(Shape<F>, Lanes)> {
    let way = match pass.exit {
        Exit::InOrder => Way::InOrder,
        Exit::Reversed => Way::Reversed,
        Exit::Cosets(_) => Way::Cosets,
    };

    let by_shifts = uses_shifts(pass.field());
    let sized = |lanes| Shape { way, ..largest(pass.field(), pass.stages, lanes) };
    let follows_rows = |strides| columns == 1 || !is_row_major(strides);
    let is_contiguous = pass.low() == 0 && way == Way::InOrder && strides.into_iter().all(follows_rows);
    let most = max_lanes(properties, sized(SECTOR), is_contiguous, columns);
    // Fewer lanes that share a tile are better than more that do not.
    let sharing = [WARP, 2 * SECTOR, SECTOR].into_iter().filter(|&lanes| lanes <= most).find(|&lanes| {
        Lanes::new(pass, columns, strides, lanes as usize).is_ok_and(|found| !found.spans_tiles)
    });
    let is_long = pass.stages > depths(pass.field(), properties).most;
    let lanes = if is_long { smallest(pass.field(), pass.stages).lanes } else { sharing.unwrap_or(most) };
    let layout = Lanes::new(pass, columns, strides, lanes as usize)?;
    let run = |strides: [usize; 2]| match is_row_major(strides) {
        _ if pass.low() > 0 => lanes,
        true if columns >= SECTOR as usize => lanes,
        true => lanes.min(columns.next_power_of_two() as u32),
        false => 1,
    };
    let shape = Shape {
        field: pass.field(),
        runs: [run(strides[0]), if way == Way::InOrder { run(strides[1]) } else { lanes }],
        spans_tiles: layout.spans_tiles,
        is_first: pass.entry.is_some(),
        is_last: pass.low() == 0,
        is_final: pass.is_final(),
        unshifts: pass.unshift.is_some(),
        has_short_list: is_long && !layout.spans_tiles,
        // Butterflies have one kernel for all of these.
        is_inverse: !by_shifts || pass.network.direction.is_inverse,
        is_unshifted: by_shifts && pass.entry.is_some() && pass.network.shift == 1.into(),
        ..sized(lanes)
    };
    // A second list of twiddles saves a barrier, which is worth less than a resident group.
    let (resident_groups, with_second_list) =
        (count_resident_groups(properties, shape), Shape { has_second_list: true, ..shape });
    let has_second_list = way == Way::Cosets
        && !by_shifts
        && fits(properties, with_second_list)
        && count_resident_groups(properties, with_second_list) == resident_groups;
    Ok((Shape { resident_groups: resident_groups.max(1), has_second_list, ..shape }, layout))
}

/// The kernels that a device with these `properties` runs for a row-major matrix of `columns` columns.
pub fn plan_programs<F: PrimeField>(
    properties: &DeviceProperties,
    transform: &Transform<F>,
    (rows, columns): (usize, usize),
) -> Result<Vec<Program>> {
    let (output_rows, layouts) = (transform.output_rows(rows)?, [Layout::RowMajor, Layout::ColumnMajor]);
    let plan = Plan::new(transform, rows, layouts, depths(transform.roots.field(), properties));
    let get_strides = |location| match location {
        Location::Input => [columns, 1],
        Location::Output => [1, output_rows],
        _ => plan.scratch(location, columns).0,
    };
    let trace_step = |(pass, from, to): &(Pass<F>, _, _)| {
        Ok(choose(properties, pass, columns, [*from, *to].map(get_strides))?.0.code().program())
    };
    plan.steps.iter().map(trace_step).collect()
}

/// A kernel of each kind, at the most common size that fits 64 KiB of shared memory.
pub fn programs() -> Vec<Program> {
    list_programs(Field::BABY_BEAR, 10).into_iter().chain(list_programs(Goldilocks, 9)).collect()
}

fn list_programs(field: impl PrimeField, stages: u32) -> Vec<Program> {
    let wide = Shape { runs: [8, 8], is_first: false, resident_groups: 2, ..largest(field, stages, 8) };
    let narrow = Shape { runs: [1, 1], spans_tiles: true, ..wide };
    let shapes = [
        Shape { is_first: true, is_last: false, is_final: false, ..wide },
        Shape { way: Way::Cosets, is_final: false, ..wide },
        Shape { way: Way::Cosets, has_second_list: !uses_shifts(field), stages: 8, ..wide },
        wide,
        narrow,
        Shape { runs: [1, 1], has_short_list: true, ..wide },
        Shape { way: Way::Reversed, runs: [1, 8], unshifts: true, ..narrow },
    ];
    shapes.map(|shape| shape.code().program()).into()
}
