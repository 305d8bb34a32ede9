//! A kernel's parameters, declared once for the code that traces it and the code that launches it.

use hashmill_trace::{Global, U32, U64, parameter};

use crate::driver::RawArgument;
use crate::timeline::Usage;
use crate::{Buffer, Device};

/// The values of one launch, in the order of the kernel's parameters.
#[derive(Default)]
pub struct Arguments<'a> {
    pub(crate) values: Vec<RawArgument>,
    pub(crate) buffers: Vec<(&'a Device, &'a Usage)>,
}

/// What a launch can pass to a kernel: a number, a buffer, an array or tuple of those, or a struct
/// made by [`signature!`](crate::signature!).
///
/// # Safety
///
/// [`append`](Self::append) adds one value of the matching kind for each parameter that
/// [`declare`](Self::declare) declares, in the same order.
pub unsafe trait Signature {
    /// The same values as the kernel sees them.
    type Parameters;

    /// Declares the parameters of the kernel that is being traced.
    fn declare() -> Self::Parameters;

    /// Adds the values to those of a launch.
    fn append<'a>(&'a self, arguments: &mut Arguments<'a>);
}

macro_rules! number {
    ($($host:ty => $traced:ident),+) => {$(
        // SAFETY: one parameter and one value, of the same width.
        unsafe impl Signature for $host {
            type Parameters = $traced;

            fn declare() -> $traced {
                parameter()
            }

            fn append(&self, arguments: &mut Arguments<'_>) {
                arguments.values.push(RawArgument::$traced(*self as _));
            }
        }
    )+};
}

number!(u32 => U32, u64 => U64, usize => U64);

/// A kernel sees any buffer as 32-bit words, and casts the pointer if it wants wider ones.
// SAFETY: one pointer and one buffer.
unsafe impl<T> Signature for Buffer<T> {
    type Parameters = Global<U32>;

    fn declare() -> Global<U32> {
        parameter()
    }

    fn append<'a>(&'a self, arguments: &mut Arguments<'a>) {
        arguments.values.push(RawArgument::Buffer(self.place()));
        arguments.buffers.push((self.device(), self.usage()));
    }
}

// SAFETY: both go through the elements in ascending order.
unsafe impl<S: Signature, const N: usize> Signature for [S; N] {
    type Parameters = [S::Parameters; N];

    fn declare() -> Self::Parameters {
        std::array::from_fn(|_| S::declare())
    }

    fn append<'a>(&'a self, arguments: &mut Arguments<'a>) {
        self.iter().for_each(|each| each.append(arguments));
    }
}

// SAFETY: both go from left to right.
unsafe impl<A: Signature, B: Signature> Signature for (A, B) {
    type Parameters = (A::Parameters, B::Parameters);

    fn declare() -> Self::Parameters {
        (A::declare(), B::declare())
    }

    fn append<'a>(&'a self, arguments: &mut Arguments<'a>) {
        self.0.append(arguments);
        self.1.append(arguments);
    }
}

/// Declares a struct of a launch's arguments, and beside it a struct with the same fields as the
/// kernel sees them.
///
/// ```
/// use hashmill_device::{Buffer, Code, signature};
/// use hashmill_trace::{global_thread, when};
///
/// signature! {
///     struct Triple => TripleParameters {
///         values: Buffer<u32>,
///         count: usize,
///     }
/// }
///
/// let code = Code::<Triple>::trace("triple", 128, |TripleParameters { values, count }| {
///     let value = values.at(global_thread());
///     when(global_thread().lt(count), || value.store(value.load() * 3));
/// });
/// assert!(code.program().ptx().contains("mul.lo.u32"));
/// ```
#[macro_export]
macro_rules! signature {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident => $parameters:ident {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty),+ $(,)?
        }
    )+) => {$(
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* pub $field: $type),+
        }

        #[doc = concat!("[`", stringify!($name), "`] as its kernel sees it.")]
        #[derive(Clone, Copy)]
        $visibility struct $parameters {
            $($(#[$field_attribute])* pub $field: <$type as $crate::Signature>::Parameters),+
        }

        #[allow(unsafe_code, reason = "both methods are made from one list of fields")]
        // SAFETY: both go through the fields in the order of that list.
        unsafe impl $crate::Signature for $name {
            type Parameters = $parameters;

            fn declare() -> $parameters {
                $parameters { $($field: <$type as $crate::Signature>::declare()),+ }
            }

            fn append<'a>(&'a self, arguments: &mut $crate::Arguments<'a>) {
                $($crate::Signature::append(&self.$field, arguments);)+
            }
        }
    )+};
}
