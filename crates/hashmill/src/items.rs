//! The engine's jobs on items.

use std::ops::Range;
use std::time::Duration;

use hashmill_device::Device;
use hashmill_items::Jobs;

use crate::{Algorithm, Cancel, Claim, Engine, Found, Item, Job, Progress, Result, Tuned};

impl Engine {
    fn item_jobs(&self) -> Jobs<'_> {
        Jobs { runtime: &self.runtime, limits: &self.limits }
    }

    /// The hash of each item, in order. A bad item gets its own error and spoils no other.
    ///
    /// ```
    /// use hashmill::{Engine, Item};
    ///
    /// let chukwa = "argon2/chukwa".parse()?;
    /// let results = Engine::auto()?.hash(&[Item::new(chukwa, &[0; 76]), Item::new(chukwa, b"short")]);
    /// assert!(results[0].is_ok() && results[1].is_err());
    /// # Ok::<(), hashmill::Error>(())
    /// ```
    #[must_use = "each item has its own result, which may be an error"]
    pub fn hash(&self, items: &[Item<'_>]) -> Vec<Result<Vec<u8>>> {
        self.item_jobs().hash(items)
    }

    /// Like [`hash`](Self::hash), but writes the hashes to the caller's buffer, one after another. Each
    /// item takes its algorithm's [`hash_len`](Algorithm::hash_len), and together they must fill it.
    ///
    /// If any item fails, the error is [`Error::Batch`](crate::Error::Batch), with the index and the cause of
    /// each. The bytes of those items are zeros, and the other items have their hashes.
    ///
    /// ```
    /// use hashmill::{Engine, Item};
    ///
    /// let (pico, mut hashes) = ("cn-pico".parse()?, [[0; 32]; 2]);
    /// let items = [Item::new(pico, b"one"), Item::new(pico, b"two")];
    /// Engine::auto()?.hash_into(&items, hashes.as_flattened_mut())?;
    /// assert_ne!(hashes[0], hashes[1]);
    /// # Ok::<(), hashmill::Error>(())
    /// ```
    pub fn hash_into(&self, items: &[Item<'_>], hashes: &mut [u8]) -> Result<()> {
        self.item_jobs().hash_into(items, hashes)
    }

    /// The result of each claim, in order, which is `Ok` only if the claim is true. A false one is
    /// [`Mismatch`](crate::Error::Mismatch) or [`LowDifficulty`](crate::Error::LowDifficulty), and any other
    /// error means that it could not be checked. Hashes are compared in constant time.
    ///
    /// An empty `claims` gives the single error [`NoClaims`](crate::ItemError::NoClaims), so that a test of
    /// all results does not pass when nothing was verified.
    #[must_use = "each claim has its own result, which may be a mismatch"]
    pub fn verify(&self, claims: &[Claim<'_>]) -> Vec<Result<()>> {
        self.item_jobs().verify(claims)
    }

    /// Fails unless `job` can be searched.
    pub fn check_job(&self, job: &Job) -> Result<()> {
        self.item_jobs().check_job(job)
    }

    /// Tries each of `nonces`, which end at 2^32 at the latest, until done or until `cancel` is raised.
    /// That is no error: the result says how far it came.
    ///
    /// ```
    /// use hashmill::{Algorithm, Cancel, Engine, Job};
    ///
    /// let algorithm: Algorithm = "argon2/ninja".parse()?;
    /// let job = Job { algorithm, blob: vec![0; 76], height: None, target: algorithm.target_from_difficulty("10")? };
    /// let found = Engine::auto()?.search(&job, 0..100, &Cancel::new())?;
    /// assert!(found.hashes == 100 && found.hits.iter().all(|hit| job.target.is_met_by(&hit.hash)));
    /// # Ok::<(), hashmill::Error>(())
    /// ```
    pub fn search(&self, job: &Job, nonces: Range<u64>, cancel: &Cancel) -> Result<Found> {
        self.item_jobs().search(job, nonces, cancel)
    }

    /// Like [`search`](Self::search), but calls `report` from the working threads as each range is
    /// finished, in no particular order. It may use the engine. If it falls behind, the search waits
    /// for it without holding up other jobs.
    pub fn search_with(
        &self,
        job: &Job,
        nonces: Range<u64>,
        cancel: &Cancel,
        report: impl Fn(Progress) + Sync,
    ) -> Result<()> {
        self.item_jobs().search_with(job, nonces, cancel, &report)
    }

    /// How many items of `algorithm` to pass at once when streaming: enough to keep the running
    /// devices full, yet few enough to be answered within seconds and to fit the host's memory.
    pub fn preferred_batch(&self, algorithm: Algorithm) -> usize {
        self.item_jobs().preferred_batch(algorithm)
    }

    /// Roughly how many seconds one CPU thread takes for an item of `algorithm`. Nothing is measured.
    pub fn cpu_seconds(&self, algorithm: Algorithm) -> f64 {
        self.item_jobs().cpu_seconds(algorithm)
    }

    /// Says that about `count` items of `algorithm` will follow, in several batches. Under `auto`, a GPU
    /// that they will pay for is then started at once, and not only after the first have gone to the CPU.
    pub fn expect_items(&self, algorithm: Algorithm, count: u64) {
        self.item_jobs().expect_items(algorithm, count);
    }

    /// Bytes of `device`'s memory that hashing `count` items of `algorithm` would take now. The
    /// error for a device that cannot hold even one gives the bytes needed and free.
    pub fn batch_memory(&self, device: &Device, algorithm: Algorithm, count: u64) -> Result<u64> {
        self.item_jobs().batch_memory(device, algorithm, count)
    }

    /// The hashes a second that this engine sustains on random inputs, host work included, measured
    /// for about `duration` after a warm-up. A proof of work is searched, and other algorithms are
    /// hashed as one batch.
    pub fn measure(&self, algorithm: Algorithm, duration: Duration) -> Result<f64> {
        self.item_jobs().measure(algorithm, duration)
    }

    /// Tries launch settings for `algorithm` on each device, for about `duration` each, and
    /// remembers the best in the cache. Settings that the engine's options fix are left alone.
    pub fn tune(&self, algorithm: Algorithm, duration: Duration) -> Result<Vec<Tuned>> {
        self.item_jobs().tune(algorithm, duration)
    }
}
