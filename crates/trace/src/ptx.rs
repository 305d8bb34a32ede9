//! Prints a program as PTX.

use std::fmt::{self, Display, Formatter};

use crate::operand::{Operand, Register, Type};
use crate::operation::Operation;
use crate::program::{Address, Hint, ParameterKind, Program, Source, Space, Statement};

impl Program {
    /// The program as PTX 7.0, which CUDA 11.0 and later compile for any GPU of compute capability
    /// 6.1 or more.
    pub fn ptx(&self) -> String {
        Listing(self).to_string()
    }
}

struct Listing<'a>(&'a Program);

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let program = self.0;
        writeln!(out, ".version 7.0\n.target sm_61\n.address_size 64")?;
        for (index, table) in program.tables.iter().enumerate() {
            let values = list(table.values.iter().map(|value| format!("{value:#x}")));
            writeln!(out, ".const .align 16 .b{} table{index}[] = {{{values}}};", table.ty.bits())?;
        }
        // Only dynamic shared memory can exceed 48 KiB.
        writeln!(out, ".extern .shared .align 16 .b8 shared[];\n.visible .entry {}(", program.name)?;
        let bits = |kind: &ParameterKind| if *kind == ParameterKind::U32 { 32 } else { 64 };
        let parameters = program.parameters.iter().enumerate();
        writeln!(
            out,
            "{})",
            list(parameters.map(|(index, kind)| format!(".param .u{} p{index}", bits(kind))))
        )?;
        writeln!(out, ".maxntid {} .minnctapersm {} {{", program.group_size, program.resident_groups)?;
        let count = program.registers.len() + 1;
        writeln!(out, ".reg .pred %p<{count}>, %true, %false; .reg .b32 %r<{count}>, %at;")?;
        writeln!(out, ".reg .b64 %d<{count}>;\nsetp.eq.u32 %true, 0, 0; not.pred %false, %true;")?;
        Printer { out, labels: 0 }.block(&program.body)?;
        writeln!(out, "ret;\n}}")
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn register(register: Register) -> String {
    let class = match register.ty {
        Type::Bool => 'p',
        Type::U32 => 'r',
        Type::U64 => 'd',
    };
    format!("%{class}{}", register.id)
}

fn operand(operand: Operand) -> String {
    match operand {
        Operand::Register(from) => register(from),
        Operand::Constant(bits, Type::Bool) => format!("%{}", bits != 0),
        Operand::Constant(bits, _) => format!("{bits:#x}"),
    }
}

/// The instruction that computes `operation`, without the final semicolon.
fn instruction(to: Register, operation: Operation, arguments: &[Operand]) -> String {
    let name = |&argument| match argument {
        Operand::Constant(bits, Type::U64) if operation.uses_doubles => format!("0d{bits:016X}"),
        _ => operand(argument),
    };
    let names: Vec<String> = [register(to)].into_iter().chain(arguments.iter().map(name)).collect();
    operation.ptx_on(&names, arguments[0].ty())
}

/// A statement ends in a semicolon, unless it is a block.
pub(crate) fn terminated(statement: &str) -> String {
    format!("{statement}{}", if statement.starts_with('{') { "" } else { ";" })
}

pub(crate) fn hinted_space(hint: Hint) -> &'static str {
    match hint {
        Hint::Streaming => "global.cs",
        Hint::SkipL1 => "global.cg",
    }
}

/// The type suffix and the operand of a load or store.
fn vector(operands: &[Operand]) -> (String, String) {
    let (bits, names) = (operands[0].ty().bits(), list(operands.iter().copied().map(operand)));
    match operands.len() {
        1 => (format!("b{bits}"), names),
        len => (format!("v{len}.b{bits}"), format!("{{{names}}}")),
    }
}

struct Printer<'a, 'b> {
    out: &'a mut Formatter<'b>,
    labels: u32,
}

impl Printer<'_, '_> {
    fn block(&mut self, statements: &[Statement]) -> fmt::Result {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    /// Prints what an access needs beforehand, and returns its state space and address operand.
    fn address(&mut self, address: Address) -> Result<(&'static str, String), fmt::Error> {
        let (base, displacement) = (operand(address.base), address.displacement);
        let (space, symbol) = match address.space {
            Space::Global => return Ok(("global", format!("[{base}+{displacement}]"))),
            Space::ReadOnly => return Ok(("global.nc", format!("[{base}+{displacement}]"))),
            Space::Hinted(hint) => return Ok((hinted_space(hint), format!("[{base}+{displacement}]"))),
            Space::Volatile => return Ok(("volatile.global", format!("[{base}+{displacement}]"))),
            Space::Shared => ("shared", "shared".into()),
            Space::Table(index) => ("const", format!("table{index}")),
        };
        write!(self.out, "mov.u32 %at, {symbol}; add.u32 %at, %at, {base}; ")?;
        Ok((space, format!("[%at+{displacement}]")))
    }

    fn statement(&mut self, statement: &Statement) -> fmt::Result {
        let line = match *statement {
            Statement::Read(to, source) => {
                let (bits, to) = (to.ty.bits(), register(to));
                match source {
                    Source::Thread => format!("mov.u32 {to}, %tid.x"),
                    Source::Group => format!("mov.u32 {to}, %ctaid.x"),
                    Source::Groups => format!("mov.u32 {to}, %nctaid.x"),
                    Source::Parameter(index) => format!("ld.param.u{bits} {to}, [p{index}]"),
                }
            }
            Statement::Compute(to, operation, ref arguments) => instruction(to, operation, arguments),
            Statement::Copy(to, from) => {
                format!("mov.{} {}, {}", to.ty.untyped(), register(to), operand(from))
            }
            Statement::Load(ref to, from) => {
                let (ty, to) = vector(&to.iter().copied().map(Operand::Register).collect::<Vec<_>>());
                let (space, from) = self.address(from)?;
                format!("ld.{space}.{ty} {to}, {from}")
            }
            Statement::Store(to, ref values) => {
                let ((space, to), (ty, values)) = (self.address(to)?, vector(values));
                format!("st.{space}.{ty} {to}, {values}")
            }
            Statement::Prefetch(at) => format!("prefetch.global.L2 {}", self.address(at)?.1),
            Statement::AtomicAdd(to, at, value) => {
                let (space, at) = self.address(at)?;
                format!("atom.{space}.add.u32 {}, {at}, {}", register(to), operand(value))
            }
            Statement::Shuffle { to, value, lane } => {
                format!("shfl.sync.idx.b32 {}, {}, {}, 31, -1", register(to), operand(value), operand(lane))
            }
            Statement::WarpBarrier => "bar.warp.sync -1".into(),
            Statement::Barrier => "bar.sync 0".into(),
            Statement::If { condition, ref then, ref otherwise } => {
                let (skip, end) = (self.label(), self.label());
                writeln!(self.out, "@!{} bra {skip};", operand(condition))?;
                self.block(then)?;
                writeln!(self.out, "bra {end};\n{skip}:")?;
                self.block(otherwise)?;
                return writeln!(self.out, "{end}:");
            }
            Statement::DoWhile { ref body, again } => {
                let start = self.label();
                writeln!(self.out, "{start}: .pragma \"nounroll\";")?;
                self.block(body)?;
                format!("@{} bra {start}", operand(again))
            }
        };
        writeln!(self.out, "{}", terminated(&line))
    }
}
