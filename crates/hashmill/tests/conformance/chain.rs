//! Splitting and merging, and each of Bastion's functions alone.

use hashmill::bastion::{CHAIN, Function};
use hashmill::chain::lanes::{Machine, Task, Word32};
use hashmill::chain::trace::{Shared, U32};
use hashmill::chain::{Band, DeviceChain, Primitive, Side, State, Step};
use hashmill::device::{Device, testing};
use hashmill::{Engine, Error, Level};
use serde_json::Value;

use crate::support::{device_names, json_lines};

fn devices() -> impl Iterator<Item = Device> {
    device_names().into_iter().map(|name| Engine::on(&name).unwrap().devices().remove(0))
}

/// Takes states through a chain.
type Runner = Box<dyn Fn(&[State]) -> Vec<State>>;

/// `steps` on each back end, with the back end's name.
fn runners<P: Primitive>(steps: &[Step<P>]) -> Vec<(String, Runner)> {
    let on_cpu = |level: Level| -> (String, Runner) {
        let steps = steps.to_vec();
        let run = move |states: &[State]| {
            let mut band: Band = states.iter().copied().collect();
            band.run(level, &steps);
            band.states().collect()
        };
        (format!("cpu:{level}"), Box::new(run))
    };
    let on_device = |device: Device| -> (String, Runner) {
        let (chain, stream) = (DeviceChain::load(&device, steps).unwrap(), device.stream().unwrap());
        let run = move |states: &[State]| {
            let scratch = stream.device().allocate(DeviceChain::<P>::scratch_len(states.len())).unwrap();
            let states = stream.to_device(states).unwrap();
            chain.run(&stream, &states, &scratch).unwrap();
            stream.to_host(&states).unwrap()
        };
        (device.properties().id.to_string(), Box::new(run))
    };
    let levels = Level::available().map(on_cpu).filter(|runner| testing::is_selected(&runner.0));
    levels.chain(devices().map(on_device)).collect()
}

/// A primitive from outside the library: reverses the words, and multiplies them by its number.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Times(u32);

impl Times {
    fn apply<W: Word32>(self, state: &[W; 16]) -> [W; 16] {
        std::array::from_fn(|i| state[15 - i] * W::splat(self.0))
    }
}

impl Task for Applied<'_> {
    type Output = ();

    fn run<M: Machine>(self) {
        self.1.map::<M::Word32>(|state| self.0.apply(state));
    }
}

struct Applied<'a>(Times, &'a mut Band);

#[allow(unsafe_code, reason = "vouching for a kernel")]
// SAFETY: it touches no memory.
unsafe impl Primitive for Times {
    fn name(self) -> &'static str {
        "times"
    }

    fn run(self, level: Level, band: &mut Band) {
        level.run(Applied(self, band));
    }

    fn trace(self, state: &[U32; 16], _: Shared<U32>) -> [U32; 16] {
        self.apply(state)
    }
}

const STEPS: [Step<Times>; 3] = [
    Step::Fork { mask: 0x18, set: &[Times(3), Times(5)], clear: &[Times(7)] },
    Step::Run(Times(5)),
    Step::Fork { mask: 1 << 31, set: &[], clear: &[Times(3)] },
];

fn one_at_a_time(state: &State) -> State {
    let apply = |state: State, times: &Times| std::array::from_fn(|i| state[15 - i].wrapping_mul(times.0));
    STEPS.iter().fold(*state, |state, step| match step {
        Step::Run(times) => apply(state, times),
        Step::Fork { mask, set, clear } => {
            (if state[0] & mask != 0 { set } else { clear }).iter().fold(state, apply)
        }
    })
}

#[test]
fn any_chain_keeps_its_order_at_every_size_and_balance() {
    let mut random = fastrand::Rng::with_seed(1);
    for (name, run) in runners(&STEPS) {
        for len in [0, 1, 2, 31, 63, 64, 65, 255, 256, 257, 1000, 5000] {
            for (keep, force) in [(u32::MAX, 0), (!0x18, 0), (u32::MAX, 0x10)] {
                let states: Vec<State> =
                    (0..len).map(|_| std::array::from_fn(|_| random.u32(..) & keep | force)).collect();
                assert!(
                    run(&states).into_iter().eq(states.iter().map(one_at_a_time)),
                    "{len} states on {name}"
                );
            }
        }
    }
}

#[test]
fn a_split_refuses_what_it_cannot_run() {
    for device in devices() {
        let (chain, stream) = (DeviceChain::load(&device, &STEPS).unwrap(), device.stream().unwrap());
        let (states, scratch) =
            (stream.to_device(&[[1; 16]; 10]).unwrap(), device.allocate::<u32>(12).unwrap());
        for bad in [scratch.view(..11).unwrap(), states.cast().unwrap()] {
            assert!(matches!(chain.split(&stream, &states, 1, &bad), Err(Error::Shape(_))));
        }
        let split = chain.split(&stream, &states, 1, &scratch).unwrap();
        assert!(matches!(split.apply(Side::Set, Times(9)), Err(Error::Setting(_))));
    }
}

fn state(hex: &Value) -> State {
    bytemuck::pod_read_unaligned(&const_hex::decode(hex.as_str().unwrap()).unwrap())
}

#[test]
fn each_function_of_bastion_gives_the_known_states() {
    use Function::*;
    let traces = json_lines(include_str!("../vectors/bastion-stages.jsonl"));
    let alone = json_lines(include_str!("../vectors/bastion-primitives.jsonl"));
    for function in [Luffa, Fugue, Skein, Whirlpool, Echo, Shabal, Hamsi] {
        let steps = traces.iter().flat_map(|trace| trace["stages"].as_array().unwrap().windows(2));
        let cases = steps.map(|pair| [&pair[1]["algo"], &pair[0]["state"], &pair[1]["state"]]);
        let cases =
            cases.chain(alone.iter().map(|vector| [&vector["algo"], &vector["input"], &vector["hash"]]));
        let (given, known): (Vec<State>, Vec<State>) = cases
            .filter(|case| case[0] == function.name())
            .map(|case| (state(case[1]), state(case[2])))
            .unzip();
        assert!(given.len() >= 3);
        for (name, run) in runners(&[Step::Run(function)]) {
            assert_eq!(run(&given), known, "{function:?} on {name}");
        }
    }
    let ends =
        |at: usize| traces.iter().map(|trace| state(&trace["stages"][at]["state"])).collect::<Vec<_>>();
    for (name, run) in runners(&CHAIN) {
        assert_eq!(run(&ends(0)), ends(10), "{name}");
    }
}
