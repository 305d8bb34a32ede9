//! Launch settings: tuning overrides the planner's defaults, and the user overrides both.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::error::require;
use crate::{Error, Result, SettingError};

/// A launch parameter. An algorithm ignores those that do not apply to it, and none of them
/// changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Setting {
    /// `batch`: items in one launch.
    Batch,
    /// `streams`: batches in flight on a device.
    Streams,
    /// `group`: threads in a work-group, a power of two.
    Group,
    /// `chunk`: 0 for contiguous scratchpads, or else the bytes after which those of a work-group
    /// are interleaved, a power of two of at least 64.
    Chunk,
    /// `unroll`: iterations in one pass of a main loop, a power of two.
    Unroll,
    /// `on-chip`: KiB of each hash's working memory that stay in shared memory.
    OnChip,
    /// `width`: hashes that a CPU thread interleaves.
    Width,
    /// `fp64`: 1 for FP64 arithmetic in a kernel that has it, and 0 for integer arithmetic.
    Fp64,
}

/// Each setting's name, its range, and whether it must be a power of two.
const RULES: [(Setting, &str, RangeInclusive<u32>, bool); 8] = [
    (Setting::Batch, "batch", 1..=1 << 26, false),
    (Setting::Streams, "streams", 1..=16, false),
    (Setting::Group, "group", 32..=1024, true),
    (Setting::Chunk, "chunk", 64..=1 << 16, true),
    (Setting::Unroll, "unroll", 1..=16, true),
    (Setting::OnChip, "on-chip", 0..=256, false),
    (Setting::Width, "width", 1..=16, false),
    (Setting::Fp64, "fp64", 0..=1, false),
];

/// Values for some settings, written like `batch=4096,streams=3`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(BTreeMap<Setting, u32>);

impl Settings {
    /// The value, if it is set.
    pub fn get(&self, setting: Setting) -> Option<u32> {
        self.0.get(&setting).copied()
    }

    /// Sets a value, which must be in the setting's range.
    pub fn set(&mut self, setting: Setting, value: u32) -> Result<()> {
        let (_, name, ref range, is_power_of_two) = RULES[setting as usize];
        let (min, max) = (*range.start(), *range.end());
        let is_in_range = range.contains(&value) && (!is_power_of_two || value.is_power_of_two());
        let means_contiguous = setting == Setting::Chunk && value == 0;
        require(
            is_in_range || means_contiguous,
            SettingError::OutOfRange { name, is_power_of_two, min, max, value },
        )?;
        self.0.insert(setting, value);
        Ok(())
    }

    /// These settings, and those of `others` that these leave unset.
    #[must_use]
    pub fn or(&self, mut others: Self) -> Self {
        others.0.extend(&self.0);
        others
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.0.iter().map(|(&setting, value)| format!("{}={value}", RULES[setting as usize].1));
        f.write_str(&pairs.collect::<Vec<_>>().join(","))
    }
}

impl FromStr for Settings {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut settings = Self::default();
        for pair in text.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
            let known = pair.split_once('=').and_then(|(name, value)| {
                Some((RULES.iter().find(|rule| rule.1 == name)?.0, value.parse().ok()?))
            });
            let unknown =
                || SettingError::MalformedPair { text: pair.into(), names: RULES.map(|rule| rule.1).into() };
            let (setting, value) = known.ok_or_else(unknown)?;
            settings.set(setting, value)?;
        }
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_validated_and_round_trip_through_text() {
        assert!(RULES.iter().enumerate().all(|(index, rule)| rule.0 as usize == index));
        let settings: Settings = "streams=3, chunk=0,batch=77".parse().unwrap();
        assert_eq!(settings.to_string(), "batch=77,streams=3,chunk=0");
        assert_eq!(
            settings.or("batch=1,width=2".parse().unwrap()).to_string(),
            "batch=77,streams=3,chunk=0,width=2"
        );
        for bad in ["batch=0", "group=48", "chunk=16", "speed=9", "batch", "batch=-1"] {
            assert!(bad.parse::<Settings>().is_err(), "{bad}");
        }
    }
}
