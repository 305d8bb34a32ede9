//! Loops that are unrolled before the compiler sees them.

/// Repeats `$body` with `$i` as each constant. A `for` loop might stay a loop on the CPU, where
/// rotation counts and register numbers would then be variables.
#[macro_export]
macro_rules! unrolled {
    ($i:ident in [$($value:literal),+] $body:block) => {$({
        let $i: usize = $value;
        $body
    })+};
}
