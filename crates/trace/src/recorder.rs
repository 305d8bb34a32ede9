//! The program being traced on this thread, and constant folding.
//!
//! The state is thread-local so that values can be `Copy` and operators need no context.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::operand::{Operand, Register, Scope, Type};
use crate::operation::{Law, Operation};
use crate::program::{Program, Source, Statement};

struct Recorder {
    /// `program.body` is the innermost open block.
    program: Program,
    /// The halves that each packed register was made from.
    halves: HashMap<u32, [Operand; 2]>,
    /// The scopes that are open, outermost first. Only their values may be used.
    scopes: Vec<Scope>,
}

fn new_scope() -> Scope {
    static MADE: AtomicU64 = AtomicU64::new(0);
    Scope(MADE.fetch_add(1, Ordering::Relaxed))
}

thread_local!(static RECORDER: RefCell<Option<Recorder>> = const { RefCell::new(None) });

fn with_recorder<R>(action: impl FnOnce(&mut Recorder) -> R) -> R {
    RECORDER.with_borrow_mut(|slot| action(slot.as_mut().expect("traced values need `Program::trace`")))
}

pub(crate) fn with_program<R>(action: impl FnOnce(&mut Program) -> R) -> R {
    with_recorder(|recorder| action(&mut recorder.program))
}

/// Puts back the recorder that a trace displaced, even if its kernel panics.
struct Displaced(Option<Recorder>);

impl Drop for Displaced {
    fn drop(&mut self) {
        RECORDER.set(self.0.take());
    }
}

impl Program {
    /// Records what `kernel` does in one thread of a group of `group_size`. `name` must be an
    /// identifier.
    pub fn trace(name: &str, group_size: u32, kernel: impl FnOnce()) -> Self {
        let program = Self { name: name.into(), group_size, resident_groups: 1, ..Self::default() };
        let recorder = Recorder { program, halves: HashMap::new(), scopes: vec![new_scope()] };
        let _outer = Displaced(RECORDER.replace(Some(recorder)));
        kernel();
        with_program(std::mem::take)
    }
}

/// The innermost open scope.
pub(crate) fn scope() -> Scope {
    with_recorder(|recorder| recorder.scopes[recorder.scopes.len() - 1])
}

/// Panics unless all of `scopes` are open. A register of a closed one may never have been written.
pub(crate) fn require_in_scope(scopes: impl IntoIterator<Item = Scope>) {
    let are_open = with_recorder(|recorder| scopes.into_iter().all(|scope| recorder.scopes.contains(&scope)));
    assert!(are_open, "a traced value was used outside the branch, loop or kernel that made it");
}

pub(crate) fn register(ty: Type) -> Register {
    let scope = scope();
    with_program(|program| {
        program.registers.push(ty);
        Register { id: program.registers.len() as u32 - 1, ty, scope }
    })
}

pub(crate) fn emit(statement: Statement) {
    require_in_scope(statement.scopes());
    with_program(|program| program.body.push(statement));
}

/// Emits the statement that gives a new register its value.
pub(crate) fn define(ty: Type, statement: impl FnOnce(Register) -> Statement) -> Operand {
    let to = register(ty);
    emit(statement(to));
    Operand::Register(to)
}

pub(crate) fn read(ty: Type, source: Source) -> Operand {
    define(ty, |to| Statement::Read(to, source))
}

/// Collects what `body` emits instead of adding it to the open block.
pub(crate) fn block<R>(body: impl FnOnce() -> R) -> (Vec<Statement>, R) {
    let outer = with_program(|program| std::mem::take(&mut program.body));
    with_recorder(|recorder| recorder.scopes.push(new_scope()));
    let result = body();
    with_recorder(|recorder| recorder.scopes.pop());
    (with_program(|program| std::mem::replace(&mut program.body, outer)), result)
}

pub(crate) fn compute(operation: Operation, arguments: &[Operand]) -> Operand {
    let ty = operation.result.unwrap_or(arguments[0].ty());
    if let Some(values) = arguments.iter().map(|argument| argument.constant()).collect::<Option<Vec<_>>>() {
        let [a, b, c] = [0, 1, 2].map(|index| values.get(index).copied().unwrap_or(0));
        return Operand::Constant((operation.evaluate)(a, b, c) & (u64::MAX >> (64 - ty.bits())), ty);
    }
    require_in_scope(arguments.iter().filter_map(|argument| argument.scope()));
    if let Some(known) = simplify(operation.law, arguments) {
        return known;
    }
    let to = register(ty);
    with_recorder(|recorder| {
        if operation.law == Law::Pack {
            recorder.halves.insert(to.id, [arguments[0], arguments[1]]);
        }
        recorder.program.doubles |= operation.uses_doubles;
        recorder.program.body.push(Statement::Compute(to, operation, arguments.to_vec()));
    });
    Operand::Register(to)
}

/// The identities that let constants spread further; the drivers find the rest.
fn simplify(law: Law, arguments: &[Operand]) -> Option<Operand> {
    use Operand::Constant;
    match (law, arguments) {
        (Law::ZeroLast | Law::Sum, &[same, .., Constant(0, _)])
        | (Law::Sum, &[Constant(0, _), same])
        | (Law::Product, &[same, Constant(1, _)] | &[Constant(1, _), same])
        | (Law::Product | Law::Mask, &[_, same @ Constant(0, _)] | &[same @ Constant(0, _), _])
        | (Law::Select, &[same, _, Constant(1, _)] | &[_, same, Constant(0, _)]) => Some(same),
        (Law::Half(half), &[Operand::Register(packed)]) => {
            with_recorder(|recorder| recorder.halves.get(&packed.id).map(|halves| halves[half]))
        }
        _ => None,
    }
}
