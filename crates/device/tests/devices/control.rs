//! What only kernels have: branches, comparisons, shared memory, shuffles and atomics.

use hashmill_device::{Buffer, Code};
use hashmill_lanes::Word32;
use hashmill_trace::*;

const GROUP: u32 = 64;
const THREADS: u32 = 3 * GROUP;

/// Checks that `kernel` turns the threads' numbers into `expected` ones.
fn check(kernel: impl Fn(U32) -> U32, expected: impl Fn(u32) -> u32) {
    let code = Code::<Buffer<u32>>::trace("control", GROUP, |results| {
        let result = results.at(global_thread());
        result.prefetch();
        result.hinted(Hint::SkipL1).store(global_thread().low());
        result.hinted(Hint::Streaming).store(kernel(result.hinted(Hint::SkipL1).load()));
    });
    for stream in crate::streams() {
        let (device, threads) = (stream.device(), THREADS as usize);
        let results = device.allocate::<u32>(threads).unwrap();
        // SAFETY: each thread writes its own result.
        unsafe { code.load(device).unwrap().launch(&stream, threads, &results) }.unwrap();
        assert_eq!(
            stream.to_host(&results).unwrap(),
            (0..THREADS).map(&expected).collect::<Vec<_>>(),
            "{device:?}"
        );
    }
}

#[test]
fn a_volatile_load_sees_what_the_group_wrote() {
    let code = Code::<Buffer<u64>>::trace("volatile_load", GROUP, |values| {
        let values = values.cast::<U64>();
        values.at(thread()).store(U32::pack(thread(), !thread()));
        barrier();
        values.at(GROUP as usize).at(thread()).store(values.at(thread() ^ 1).load_volatile());
    });
    for stream in crate::streams() {
        let (device, threads) = (stream.device(), GROUP as usize);
        let values = device.allocate::<u64>(2 * threads).unwrap();
        // SAFETY: each thread has two values.
        unsafe { code.load(device).unwrap().launch(&stream, threads, &values) }.unwrap();
        let expected = (0..GROUP).map(|thread| u64::from(!(thread ^ 1)) << 32 | u64::from(thread ^ 1));
        assert!(stream.to_host(&values).unwrap()[threads..].iter().copied().eq(expected), "{device:?}");
    }
}

#[test]
fn threads_diverge_in_loops_and_branches() {
    let kernel = |number: U32| {
        let sum = Variable::new(groups());
        for_range(U32::from(5), number, 3, |step| {
            branch((step & 1).eq(0), || sum.set(sum.get() + step), || sum.set(sum.get() * 3));
        });
        sum.get()
    };
    let step = |sum: u32, step: u32| {
        if step.is_multiple_of(2) { sum.wrapping_add(step) } else { sum.wrapping_mul(3) }
    };
    check(kernel, |number| (5..number).step_by(3).fold(3, step));
}

#[test]
fn comparisons_are_unsigned() {
    let kernel = |number: U32| {
        let (high, wide) = (number << 25, U32::pack(number, number << 25));
        let tests = [
            high.lt(1 << 31),
            wide.ge(1 << 63),
            number.ne(7) & !number.eq(9),
            number.lt(3) | number.lt(9) ^ true,
        ];
        let bits =
            tests.iter().fold(U32::from(0), |bits, test| bits * 2 + test.select(U32::from(1), U32::from(0)));
        bits ^ high.max(1 << 30) ^ (wide.max(1 << 62) >> (number & 63)).low() ^ (number << (number & 31))
    };
    check(kernel, |number| {
        let (high, wide) = (number << 25, u64::from(number << 25) << 32 | u64::from(number));
        let tests = [high < 1 << 31, wide >= 1 << 63, number != 7 && number != 9, !(3..9).contains(&number)];
        let bits = tests.iter().fold(0, |bits, &test| bits * 2 + u32::from(test));
        bits ^ high.max(1 << 30) ^ (wide.max(1 << 62) >> (number & 63)) as u32 ^ (number << (number & 31))
    });
}

#[test]
fn a_group_shares_memory_and_a_warp_shuffles() {
    let kernel = |number: U32| {
        let (count, cells) = (Shared::<U32>::new(1), Shared::<U32>::new(4 * GROUP));
        when(thread().eq(0), || count.store(0.into()));
        cells.at(thread() * 4).store_vector([number, number + 1, number + 2, number + 3]);
        barrier();
        count.fetch_add(2);
        barrier();
        let mirrored = cells.cast::<U64>().at((thread() ^ (GROUP - 1)) * 2).load_vector::<2>()[1].high();
        mirrored * 1000 + count.load() + (number.shuffle((thread() + 1) & (WARP - 1)) << 20)
    };
    check(kernel, |number| {
        ((number ^ (GROUP - 1)) + 3) * 1000 + 2 * GROUP + ((number / WARP * WARP + (number + 1) % WARP) << 20)
    });
}

#[test]
fn a_warp_exchanges_quotients_and_remainders() {
    let kernel = |number: U32| {
        let cells = Shared::<U32>::new(GROUP);
        cells
            .at(thread())
            .store(!number / (number + 1) + (U32::pack(number, !number) % (number.widen() + 7)).low());
        warp_barrier();
        cells.at(thread() ^ 5).load()
    };
    let wide = |n: u32| (u64::from(!n) << 32 | u64::from(n)) % u64::from(n + 7);
    check(kernel, |number| (!(number ^ 5) / ((number ^ 5) + 1)).wrapping_add(wide(number ^ 5) as u32));
}

/// PoCL aborts if it is left to start a kernel on a larger grid than before while two runs of it are in flight.
#[test]
fn many_streams_run_one_kernel_on_growing_grids() {
    const STEPS: u32 = 300;
    const LARGEST: usize = 200;
    let code = Code::<Buffer<u32>>::trace("growing", GROUP, |results| {
        let word = Variable::new(U32::from(0));
        for_range(U32::from(0), STEPS.into(), 1, |_| word.set(word.get() * word.get() + 3));
        results.at(global_thread()).store(word.get());
    });
    let expected = (0..STEPS).fold(0u32, |word, _| word.wrapping_mul(word).wrapping_add(3));
    for first in crate::streams() {
        let (device, group) = (first.device(), GROUP as usize);
        let kernel = code.load(device).unwrap();
        let streams =
            [(); 6].map(|()| (device.stream().unwrap(), device.allocate::<u32>(LARGEST * group).unwrap()));
        for ((stream, results), groups) in streams.iter().cycle().zip(1..=LARGEST) {
            // SAFETY: each thread writes its own result.
            unsafe { kernel.launch(stream, groups * group, results) }.unwrap();
        }
        for (stream, results) in &streams {
            assert_eq!(stream.to_host(results).unwrap()[0], expected, "{device:?}");
        }
    }
}
