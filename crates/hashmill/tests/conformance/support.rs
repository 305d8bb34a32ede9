//! The back ends under test.

use hashmill::device::testing;
use hashmill::{Engine, Level, Options};
use serde_json::Value;

pub fn device_names() -> Vec<String> {
    testing::devices().iter().map(ToString::to_string).collect()
}

pub fn backend_names() -> Vec<String> {
    let levels =
        Level::available().map(|level| format!("cpu:{level}")).filter(|name| testing::is_selected(name));
    levels.chain(device_names()).collect()
}

pub fn engine_with(devices: &str, change: impl FnOnce(&mut Options)) -> Engine {
    let mut options = Options::default();
    options.devices = devices.parse().unwrap();
    change(&mut options);
    Engine::new(options).unwrap()
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The numbers of an array of any depth, in order.
pub fn numbers(value: &Value) -> Vec<u32> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        number => vec![number.as_u64().unwrap() as u32],
    }
}

/// Words below `modulus`, many of them at the ends of that range.
pub fn field_words(seed: u64, len: usize, modulus: u32) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len)
        .map(|_| [0, modulus - 1].get(random.usize(..16)).copied().unwrap_or(random.u32(..modulus)))
        .collect()
}

/// The result of `job`, which must succeed. If `engine` names a device, that device must have launched a kernel for it.
pub fn run_on_named_backend<T>(engine: &Engine, job: impl FnOnce() -> hashmill::Result<T>) -> T {
    let count_launches = || engine.devices().first().map(|device| device.count_launches());
    let (before, result) = (count_launches(), job().unwrap());
    assert!(before.is_none() || count_launches() > before, "the device launched no kernel");
    assert_eq!(engine.failures(), []);
    result
}
