//! The tables of AES, derived from their definitions.

/// The product in GF(2^8) modulo x^8 + x^4 + x^3 + x + 1.
pub(crate) const fn gf_mul(mut a: u8, mut b: u8) -> u8 {
    let mut product = 0;
    while b != 0 {
        product ^= a * (b & 1);
        a = (a << 1) ^ ((a >> 7) * 0x1b);
        b >>= 1;
    }
    product
}

/// The inverse of each byte, through the affine map.
pub(crate) const SBOX: [u8; 256] = {
    let mut sbox = [0x63; 256];
    // 3 generates the non-zero bytes, and 0xf6 is its inverse.
    let (mut power, mut inverse, mut exponent) = (1u8, 1u8, 0);
    while exponent < 255 {
        let mut bits = 0;
        while bits < 5 {
            sbox[power as usize] ^= inverse.rotate_left(bits);
            bits += 1;
        }
        (power, inverse, exponent) = (gf_mul(power, 3), gf_mul(inverse, 0xf6), exponent + 1);
    }
    sbox
};

/// What SubBytes and MixColumns make of a byte in row 0: the little-endian column (2s, s, s, 3s).
/// For row r, rotate it left by 8r bits.
pub(crate) const ROUND_TABLE: [u32; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < 256 {
        let s = SBOX[byte];
        table[byte] = u32::from_le_bytes([gf_mul(s, 2), s, s, gf_mul(s, 3)]);
        byte += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_hold_the_standard_s_examples() {
        assert_eq!(gf_mul(0x57, 0x83), 0xc1);
        assert_eq!([SBOX[0], SBOX[1], SBOX[0x53], SBOX[0xff]], [0x63, 0x7c, 0xed, 0x16]);
        assert_eq!(ROUND_TABLE[0], 0xa563_63c6);
    }
}
