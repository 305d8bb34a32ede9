//! HEFTY1 alone, which the public interface shows only through the whole chain.

use hashmill_device::{Device, DeviceOptions, testing};
use hashmill_lanes::Level;
use hashmill_runtime::Gpu;
use serde_json::Value;

use super::cpu;
use super::definition::Header;
use super::device::{HasherSpec, Workspace};
use crate::chain::State;

/// Each header of the vectors that give HEFTY1's digest, with the chain's first state.
fn first_states() -> (Vec<Header>, Vec<State>) {
    let files = [
        include_str!("../../../hashmill/tests/vectors/bastion-primitives.jsonl"),
        include_str!("../../../hashmill/tests/vectors/bastion-stages.jsonl"),
    ];
    let vectors =
        files.into_iter().flat_map(str::lines).map(|line| serde_json::from_str::<Value>(line).unwrap());
    let bytes = |hex: &Value, len: usize| {
        const_hex::decode(format!("{:0<1$}", hex.as_str().unwrap(), 2 * len)).unwrap()
    };
    let pair = |vector: Value| {
        let state =
            if vector["algo"] == "hefty1" { &vector["hash"] } else { &vector.get("stages")?[0]["state"] };
        let header: Header = bytemuck::pod_read_unaligned(&bytes(&vector["input"], 80));
        Some((header, bytemuck::pod_read_unaligned::<State>(&bytes(state, 64))))
    };
    vectors.filter_map(pair).unzip()
}

#[test]
fn hefty1_gives_the_known_states() {
    let (headers, known) = first_states();
    assert_eq!(headers.len(), 5);
    for level in Level::available() {
        assert!(cpu::start(level, cpu::midstates(level, &headers)).states().eq(known.clone()), "{level}");
    }
    for &id in testing::devices() {
        let gpu = Gpu::new(Device::open(id, DeviceOptions::default()).unwrap());
        let (hasher, stream) = (gpu.kernels(&HasherSpec).unwrap(), gpu.stream().unwrap());
        let space = Workspace::allocate(&stream, headers.len()).unwrap();
        hasher.start(&space, &stream.to_device(&headers).unwrap().cast().unwrap()).unwrap();
        assert_eq!(stream.to_host(&space.states).unwrap(), known, "{id}");
    }
}
