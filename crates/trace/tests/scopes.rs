//! A value that leaves the scope that made it is a panic, and never a wrong kernel.

use std::panic::{AssertUnwindSafe, catch_unwind};

use hashmill_trace::{Global, Program, Shared, U32, Variable, do_while, parameter, thread, when};

fn is_refused(kernel: impl FnOnce(Global<U32>)) -> bool {
    catch_unwind(AssertUnwindSafe(|| Program::trace("leak", 32, || kernel(parameter())))).is_err()
}

#[test]
fn only_a_variable_carries_a_value_out_of_a_branch_or_a_loop() {
    assert!(is_refused(|result| {
        let mut leaked = thread();
        when(thread().eq(0), || leaked = leaked + 1);
        result.store(leaked);
    }));
    assert!(is_refused(|result| {
        let mut leaked = thread();
        do_while(|| {
            leaked = result.load();
            leaked.ne(0)
        });
        _ = leaked * 3;
    }));
    assert!(!is_refused(|result| {
        let carried = Variable::new(thread());
        when(thread().eq(0), || carried.set(carried.get() + 1));
        result.store(carried.get());
    }));
}

#[test]
fn nothing_of_one_kernel_can_be_used_in_another() {
    let mut kept = None;
    Program::trace("first", 32, || kept = Some((thread(), Shared::<U32>::new(1))));
    let (value, shared) = kept.expect("the kernel was traced");
    assert!(is_refused(|result| result.store(value)));
    assert!(is_refused(|result| result.store(shared.load())));
}
