//! Sorting a mixed batch into groups that can run together.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use hashmill_error::Result;
use hashmill_runtime::Threads;

use super::families::family;
use crate::batch::Family;
use crate::{Algorithm, Item};

/// Items of one height that are worth code of their own. Fewer share code that reads its program.
const WORTH_OWN_CODE: usize = 2048;

type Key = (Algorithm, Option<u64>);

pub(super) struct Group<'a> {
    /// An error if this build lacks it.
    pub family: Result<Box<dyn Family>>,
    pub items: Cow<'a, [Item<'a>]>,
}

/// Consecutive items of the batch that went to one group.
struct Stretch {
    /// Where the first of them is in the batch.
    place: usize,
    group: usize,
    /// Where it is in that group.
    index: usize,
}

/// Where the items went, in the order of the batch.
pub(super) struct Destinations(Vec<Stretch>);

impl Destinations {
    /// The group of the good item at `place`, and its index there.
    pub fn of(&self, place: usize) -> (usize, usize) {
        let stretch = &self.0[self.0.partition_point(|stretch| stretch.place <= place) - 1];
        (stretch.group, stretch.index + place - stretch.place)
    }
}

/// Groups the items whose places are good. A batch of like items is not copied.
pub(super) fn group<'a>(
    threads: &Threads,
    items: &'a [Item<'a>],
    is_good: impl Fn(usize) -> bool + Sync,
) -> (Vec<Group<'a>>, Destinations) {
    let key = |place: usize| {
        let Item { algorithm, height, .. } = items[place];
        is_good(place).then(|| (algorithm, height.filter(|_| algorithm.uses_height())))
    };
    let continues = threads.map(items.len(), |place| place > 0 && key(place) == key(place - 1));
    let (mut stretches, mut start) = (HashMap::<Key, Vec<Range<usize>>>::new(), 0);
    for stretch in continues.chunk_by(|_, &continues| continues) {
        if let Some(key) = key(start) {
            stretches.entry(key).or_default().push(start..start + stretch.len());
        }
        start += stretch.len();
    }
    let is_rare = |key: &Key, stretches: &mut Vec<Range<usize>>| {
        key.1.is_some() && stretches.iter().map(Range::len).sum::<usize>() < WORTH_OWN_CODE
    };
    for ((algorithm, _), rare) in stretches.extract_if(is_rare).collect::<Vec<_>>() {
        stretches.entry((algorithm, None)).or_default().extend(rare);
    }
    let (mut groups, mut destinations) = (Vec::new(), Vec::new());
    for ((algorithm, height), stretches) in stretches {
        let mut members = Cow::Borrowed(&items[..0]);
        for stretch in stretches {
            destinations.push(Stretch { place: stretch.start, group: groups.len(), index: members.len() });
            match members.is_empty() {
                true => members = Cow::Borrowed(&items[stretch]),
                false => members.to_mut().extend_from_slice(&items[stretch]),
            }
        }
        groups.push(Group { family: family(algorithm, height), items: members });
    }
    destinations.sort_unstable_by_key(|stretch| stretch.place);
    (groups, Destinations(destinations))
}
