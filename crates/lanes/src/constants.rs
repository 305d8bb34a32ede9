//! Constants that several hashes derive in the same way.

/// The first 32 bits of the fraction of the root of this `degree`, for each of the first `N` primes.
pub const fn compute_prime_roots<const N: usize>(degree: u32) -> [u32; N] {
    let (mut roots, mut count, mut number) = ([0; N], 0, 2u128);
    while count < N {
        let mut divisor = 2;
        while number % divisor != 0 {
            divisor += 1;
        }
        if divisor == number {
            let (mut root, mut bit) = (0u128, 1 << 36);
            while bit > 0 {
                root += if (root + bit).pow(degree) <= number << (32 * degree) { bit } else { 0 };
                bit /= 2;
            }
            (roots[count], count) = (root as u32, count + 1);
        }
        number += 1;
    }
    roots
}
