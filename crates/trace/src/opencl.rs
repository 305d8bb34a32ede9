//! Prints a program as OpenCL C.

use std::fmt::{self, Display, Formatter};

use crate::operand::{Operand, Register, Type};
use crate::operation::Operation;
use crate::program::{Address, ParameterKind, Program, Source, Space, Statement, WARP};

/// OpenCL 1.2 has no warps, so other vendors shuffle through local memory. The hint against unrolling
/// aborts the process on Mesa's rusticl, which defines no macro to be known by. So only compilers
/// that are known to take the hint get it: NVIDIA's, AMD's and those for CPUs.
///
/// Across barriers, PoCL 5 can give every thread the last one's result of `get_local_id`. So on CPUs
/// that is read once, into a variable that the compiler must keep.
const PRELUDE: &str = r#"#pragma OPENCL FP_CONTRACT OFF
#ifdef NVIDIA
#define EITHER(ptx, c) ptx
#define WARP_BARRIER asm volatile("bar.warp.sync -1;" ::: "memory")
#define SHUFFLE(r, x, lane) asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=r"(r) : "r"(x), "r"(lane))
#else
#define EITHER(ptx, c) c
#define WARP_BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define SHUFFLE(r, x, lane) exchange[THREAD] = x; barrier(CLK_LOCAL_MEM_FENCE); \
    r = exchange[THREAD / WARP * WARP + lane]; barrier(CLK_LOCAL_MEM_FENCE)
#endif
#if defined(NVIDIA) || defined(__AMDGCN__) || defined(__x86_64__) || defined(__aarch64__)
#define NO_UNROLL _Pragma("unroll 1")
#else
#define NO_UNROLL
#endif
#if defined(__x86_64__) || defined(__aarch64__)
#define DECLARE_THREAD volatile uint thread_number = get_local_id(0);
#define THREAD thread_number
#else
#define DECLARE_THREAD
#define THREAD get_local_id(0)
#endif"#;

impl Program {
    /// The program as OpenCL C 1.2. Each buffer is two arguments: the memory object and a `ulong`
    /// offset in bytes. Defining `NVIDIA` lowers some operations to inline PTX.
    pub fn opencl(&self) -> String {
        Listing(self).to_string()
    }
}

struct Listing<'a>(&'a Program);

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let program = self.0;
        if program.doubles {
            writeln!(out, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable")?;
        }
        writeln!(out, "#define WARP {WARP}\n{PRELUDE}")?;
        for (index, table) in program.tables.iter().enumerate() {
            let values = list(table.values.iter().map(|&value| Operand::Constant(value, table.ty)));
            writeln!(out, "__constant {} table{index}[] = {{{values}}};", name(table.ty))?;
        }
        let size = program.group_size;
        let required = format!("__attribute__((reqd_work_group_size({size}, 1, 1)))");
        let on_nvidia = if program.raised_register_limit().is_some() { "" } else { &required };
        writeln!(out, "__kernel EITHER({on_nvidia}, {required}) void {}(", program.name)?;
        let parameters = program.parameters.iter().enumerate().map(|(index, kind)| match kind {
            ParameterKind::Buffer => format!("__global uchar *p{index}, ulong offset{index}"),
            ParameterKind::U32 => format!("uint p{index}"),
            ParameterKind::U64 => format!("ulong p{index}"),
        });
        writeln!(out, "{}) {{", parameters.collect::<Vec<_>>().join(", "))?;
        writeln!(out, "DECLARE_THREAD")?;
        if program.shared_bytes > 0 {
            writeln!(out, "__local uint4 shared[{}];", program.shared_bytes / 16)?;
        }
        if program.shuffles {
            writeln!(out, "__local uint exchange[{size}];")?;
        }
        for (id, &ty) in program.registers.iter().enumerate() {
            writeln!(out, "{} v{id};", name(ty))?;
        }
        block(out, program, &program.body)?;
        writeln!(out, "}}")
    }
}

fn name(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::U32 => "uint",
        Type::U64 => "ulong",
    }
}

fn operand(operand: Operand) -> String {
    match operand {
        Operand::Register(Register { id, .. }) => format!("v{id}"),
        Operand::Constant(bits, Type::Bool) => (bits != 0).to_string(),
        Operand::Constant(bits, Type::U32) => format!("{bits:#x}U"),
        Operand::Constant(bits, Type::U64) => format!("{bits:#x}UL"),
    }
}

fn list(operands: impl Iterator<Item = Operand>) -> String {
    operands.map(operand).collect::<Vec<_>>().join(", ")
}

/// An operand of inline PTX.
fn constraint(prefix: &str, value: Operand) -> String {
    format!("\"{prefix}{}\"({})", if value.ty() == Type::U64 { 'l' } else { 'r' }, operand(value))
}

/// The statement that computes `operation`, without the final semicolon.
fn assignment(to: Register, operation: Operation, arguments: &[Operand]) -> String {
    let to = Operand::Register(to);
    let names: Vec<String> = [to].iter().chain(arguments).copied().map(operand).collect();
    let portable = format!("{} = {}", names[0], operation.opencl_on(&names));
    if !operation.inline_ptx {
        return portable;
    }
    let holes: Vec<String> = (0..names.len()).map(|index| format!("%{index}")).collect();
    let ptx = crate::ptx::terminated(&operation.ptx_on(&holes, arguments[0].ty()));
    let inputs: Vec<String> = arguments.iter().map(|&argument| constraint("", argument)).collect();
    format!("EITHER(asm(\"{ptx}\" : {} : {}), {portable})", constraint("=", to), inputs.join(", "))
}

fn vector(ty: Type, len: usize) -> String {
    if len == 1 { name(ty).into() } else { format!("{}{len}", name(ty)) }
}

fn pointer(address: Address, ty: &str) -> String {
    let (base, displacement) = (operand(address.base), address.displacement);
    let (space, start) = match address.space {
        Space::Global | Space::ReadOnly | Space::Hinted(_) => ("__global", base),
        Space::Volatile => ("volatile __global", base),
        Space::Shared => ("__local", format!("shared + {base}")),
        Space::Table(index) => ("__constant", format!("table{index} + {base}")),
    };
    format!("({space} {ty} *)(({space} uchar *){start} + {displacement})")
}

/// Prints a load or store. OpenCL C has no cache hints, so NVIDIA's compiler gets those in PTX.
fn access(
    out: &mut Formatter<'_>,
    at: Address,
    values: &[Operand],
    is_load: bool,
    portable: String,
) -> fmt::Result {
    let Space::Hinted(hint) = at.space else { return writeln!(out, "{portable};") };
    let join = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join(", ");
    let (len, base) = (values.len(), constraint("", at.base));
    let width = if len == 1 { String::new() } else { format!(".v{len}") };
    let form = format!("{}{width}.{}", crate::ptx::hinted_space(hint), values[0].ty().untyped());
    let holes = join(&mut (0..len).map(|index| format!("%{index}")));
    let operands = join(&mut values.iter().map(|&value| constraint(if is_load { "=" } else { "" }, value)));
    let ptx = match is_load {
        true => format!("\"ld.{form} {{{holes}}}, [%{len}+{}];\" : {operands} : {base}", at.displacement),
        false => format!("\"st.{form} [%{len}+{}], {{{holes}}};\" :: {operands}, {base}", at.displacement),
    };
    writeln!(out, "EITHER(asm volatile({ptx} : \"memory\"), {portable});")
}

fn block(out: &mut Formatter<'_>, program: &Program, statements: &[Statement]) -> fmt::Result {
    statements.iter().try_for_each(|each| statement(out, program, each))
}

fn statement(out: &mut Formatter<'_>, program: &Program, statement: &Statement) -> fmt::Result {
    match *statement {
        Statement::Read(to, source) => {
            let value = match source {
                Source::Thread => "THREAD".into(),
                Source::Group => "get_group_id(0)".into(),
                Source::Groups => "get_num_groups(0)".into(),
                Source::Parameter(index) if program.parameters[index] == ParameterKind::Buffer => {
                    format!("(ulong)(p{index} + offset{index})")
                }
                Source::Parameter(index) => format!("p{index}"),
            };
            writeln!(out, "v{} = {value};", to.id)
        }
        Statement::Compute(to, operation, ref arguments) => {
            writeln!(out, "{};", assignment(to, operation, arguments))
        }
        Statement::Copy(to, from) => writeln!(out, "v{} = {};", to.id, operand(from)),
        Statement::Load(ref to, from) => {
            let ty = vector(to[0].ty, to.len());
            let mut portable = format!("{{ {ty} t = *{};", pointer(from, &ty));
            for (index, register) in to.iter().enumerate() {
                let component = if to.len() == 1 { String::new() } else { format!(".s{index}") };
                portable += &format!(" v{} = t{component};", register.id);
            }
            let to: Vec<Operand> = to.iter().copied().map(Operand::Register).collect();
            access(out, from, &to, true, portable + " }")
        }
        Statement::Store(to, ref values) => {
            let ty = vector(values[0].ty(), values.len());
            access(
                out,
                to,
                values,
                false,
                format!("*{} = ({ty})({})", pointer(to, &ty), list(values.iter().copied())),
            )
        }
        Statement::Prefetch(Address { base, displacement, .. }) => {
            let base = constraint("", base);
            writeln!(out, "EITHER(asm volatile(\"prefetch.global.L2 [%0+{displacement}];\" :: {base}), );")
        }
        Statement::AtomicAdd(to, at, value) => {
            writeln!(out, "v{} = atomic_add({}, {});", to.id, pointer(at, "uint"), operand(value))
        }
        Statement::Shuffle { to, value, lane } => {
            writeln!(out, "SHUFFLE(v{}, {}, {});", to.id, operand(value), operand(lane))
        }
        Statement::WarpBarrier => writeln!(out, "WARP_BARRIER;"),
        Statement::Barrier => writeln!(out, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"),
        Statement::If { condition, ref then, ref otherwise } => {
            writeln!(out, "if ({}) {{", operand(condition))?;
            block(out, program, then)?;
            writeln!(out, "}} else {{")?;
            block(out, program, otherwise)?;
            writeln!(out, "}}")
        }
        Statement::DoWhile { ref body, again } => {
            writeln!(out, "NO_UNROLL\ndo {{")?;
            block(out, program, body)?;
            writeln!(out, "}} while ({});", operand(again))
        }
    }
}
