//! Branches, loops, variables and a thread's place in the launch.

use std::marker::PhantomData;

use hashmill_lanes::{Word32, Word64};

use crate::operand::{Operand, Register, Type};
use crate::program::{Source, Statement};
use crate::recorder::{block, define, emit, read, register, require_in_scope, with_program};
use crate::value::{Bool, Integer, Recorded, U32, U64, Value};

/// This thread's number within its group.
pub fn thread() -> U32 {
    U32::from_operand(read(Type::U32, Source::Thread))
}

/// This group's number within the launch.
pub fn group() -> U32 {
    U32::from_operand(read(Type::U32, Source::Group))
}

/// How many groups the launch has.
pub fn groups() -> U32 {
    U32::from_operand(read(Type::U32, Source::Groups))
}

/// This thread's number within the launch.
pub fn global_thread() -> U64 {
    let size = with_program(|program| program.group_size);
    group().widen().mul_low(u64::from(size).into()) + thread().widen()
}

/// Waits for the whole group, and makes its writes to shared and global memory visible within it.
/// Every thread of the group must make the call.
pub fn barrier() {
    emit(Statement::Barrier);
}

/// Like [`barrier`], but only promises to wait for this warp and only orders shared memory. Every
/// thread of the group must still make the call.
pub fn warp_barrier() {
    emit(Statement::WarpBarrier);
}

/// A value that branches and loops can change. It is the only way for one to leave them.
#[derive(Clone, Copy, Debug)]
pub struct Variable<V>(Register, PhantomData<V>);

impl<V: Value> Variable<V> {
    /// A variable that starts as `value`.
    pub fn new(value: V) -> Self {
        let variable = Self(register(V::TYPE), PhantomData);
        variable.set(value);
        variable
    }

    /// The present value; a later [`set`](Self::set) does not change what was returned.
    pub fn get(self) -> V {
        V::from_operand(define(V::TYPE, |to| Statement::Copy(to, Operand::Register(self.0))))
    }

    /// Replaces the value.
    pub fn set(self, value: V) {
        emit(Statement::Copy(self.0, value.operand()));
    }
}

/// Runs `then` in the threads where `condition` holds.
pub fn when(condition: Bool, then: impl FnOnce()) {
    branch(condition, then, || {});
}

/// Runs `then` in the threads where `condition` holds, and `otherwise` in the rest.
pub fn branch(condition: Bool, then: impl FnOnce(), otherwise: impl FnOnce()) {
    match condition.operand() {
        Operand::Constant(0, _) => otherwise(),
        Operand::Constant(..) => then(),
        condition => emit(Statement::If { condition, then: block(then).0, otherwise: block(otherwise).0 }),
    }
}

/// Runs `body` once, and again for as long as it returns true. The loop is never unrolled.
pub fn do_while(body: impl FnOnce() -> Bool) {
    let (body, again) = block(|| {
        let again = body().operand();
        require_in_scope(again.scope());
        again
    });
    emit(Statement::DoWhile { body, again });
}

/// Runs `body` for `start`, `start + step` and so on, while below `end`. `end + step` must not wrap.
pub fn for_range<V: Integer>(start: V, end: V, step: impl Into<V>, body: impl FnOnce(V)) {
    when(start.less(end), || {
        let counter = Variable::new(start);
        do_while(|| {
            let now = counter.get();
            body(now);
            let next = now + step.into();
            counter.set(next);
            next.less(end)
        });
    });
}
