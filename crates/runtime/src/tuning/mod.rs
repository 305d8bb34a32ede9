//! Finding the settings that raise a rate: ahead of time with [`tune`], or as a job goes with [`Widths`].

mod widths;

pub use self::widths::Widths;
use crate::{JobError, Result, Runtime, Setting, Settings, Worker};

/// The smallest speedup that is distinguishable from noise.
const MIN_SPEEDUP: f64 = 1.01;

/// The result of tuning one device.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tuned {
    /// The device's name.
    pub device: String,
    /// The settings that differ from the planner's defaults.
    pub settings: Settings,
    /// Hashes per second with the planner's defaults.
    pub guessed_rate: f64,
    /// Hashes per second with `settings`.
    pub rate: f64,
    /// False if the cache could not store the result.
    pub is_remembered: bool,
}

/// Tries the `values` of one setting after another on `worker`, keeps each that raises the `rate`, and
/// stores the result under `name`. Settings that the user has fixed are not tuned.
///
/// `values` also gets the best settings so far.
pub fn tune<E: JobError>(
    runtime: &Runtime,
    worker: &Worker,
    name: &str,
    settings: &[Setting],
    values: impl Fn(Setting, &Settings) -> Result<Vec<u32>, E>,
    rate: impl Fn(&Settings) -> Result<f64, E>,
) -> Result<Tuned, E> {
    let fixed = &runtime.options().settings;
    let rate = |trial: &Settings| {
        runtime.cancellation().check()?;
        rate(&fixed.or(trial.clone())).inspect(|rate| tracing::debug!("{name} with {trial}: {rate:.0} H/s"))
    };
    let (mut best, guessed_rate) = (Settings::default(), rate(&Settings::default())?);
    let mut best_rate = guessed_rate;
    for &setting in settings.iter().filter(|&&setting| fixed.get(setting).is_none()) {
        for value in values(setting, &fixed.or(best.clone()))? {
            let mut trial = best.clone();
            let Ok(()) = trial.set(setting, value) else { continue };
            // A speedup must be measured twice, or the best outlier of many trials would win.
            let first = rate(&trial)?;
            let rate = if first > best_rate * MIN_SPEEDUP { first.min(rate(&trial)?) } else { first };
            if rate > best_rate * MIN_SPEEDUP {
                (best, best_rate) = (trial, rate);
            }
        }
    }
    let is_remembered = runtime.store_settings(worker, name, &best);
    Ok(Tuned { device: worker.name(), settings: best, guessed_rate, rate: best_rate, is_remembered })
}

#[cfg(test)]
mod tests {
    use hashmill_device::Cache;

    use super::*;
    use crate::Options;

    #[test]
    fn fastest_settings_are_stored_and_can_be_overridden() {
        let directory = tempfile::tempdir().unwrap();
        let runtime = |fixed: &str| {
            let (cache, settings) = (Cache::at(directory.path()), fixed.parse().unwrap());
            Runtime::new(Options { cache, settings, ..Options::default() }).unwrap()
        };
        let (cpu, tried) = (Worker::Cpu(hashmill_lanes::Level::SCALAR), [Setting::Width, Setting::Streams]);
        // The best width is 3, and more streams gain too little to count.
        let rate = |settings: &Settings| {
            let [width, streams] = tried.map(|setting| f64::from(settings.get(setting).unwrap_or(1)));
            Ok::<_, crate::Error>(100.0 - (width - 3.0).abs() * 10.0 + streams / 100.0)
        };
        let tuned = tune(&runtime(""), &cpu, "test", &tried, |_, _| Ok(vec![0, 2, 3, 4]), rate).unwrap();
        assert_eq!(
            (tuned.settings.to_string(), tuned.guessed_rate, tuned.rate),
            ("width=3".into(), 80.01, 100.01)
        );
        let found = |fixed| runtime(fixed).settings(&cpu, "test").to_string();
        assert_eq!([found(""), found("width=7")], ["width=3", "width=7"]);
    }
}
