//! The table of CryptoNight's variants.

use std::fmt;

/// Which main loop a variant has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Base {
    /// The original.
    Zero,
    /// Monero's seventh version, which tweaks both stores.
    One,
    /// Its eighth, with shuffles, a division and a square root.
    Two,
    /// The shuffles, and a random program in place of the division and root.
    Random,
    /// The original, with floats before the AES round.
    Conceal,
    /// The original, with a third access and a signed division.
    Heavy,
    /// `One` and `Heavy` together, with a round of its own.
    Tube,
}

/// A change to the main loop that goes with some bases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tweak {
    None,
    /// The second store's high half also gets its low half.
    Rto,
    /// The shuffle's first and last blocks trade places.
    Reverse,
    /// The divisor is complemented before it joins the address.
    Xhv,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rules {
    pub base: Base,
    pub tweak: Tweak,
}

impl Rules {
    #[inline(always)]
    pub fn is_heavy(self) -> bool {
        matches!(self.base, Base::Heavy | Base::Tube)
    }

    #[inline(always)]
    pub fn tweaks_stores(self) -> bool {
        matches!(self.base, Base::One | Base::Tube)
    }

    #[inline(always)]
    pub fn shuffles(self) -> bool {
        matches!(self.base, Base::Two | Base::Random)
    }
}

/// Its name; its pad and the part of that which the loop reaches, in KiB; its iterations; its
/// rules; and its aliases, in which `~` stands for `cryptonight`.
type Row = (&'static str, u32, u32, u32, Base, Tweak, &'static str);

#[rustfmt::skip]
const ROWS: [Row; 20] = [
    ("cn/0",          2048, 2048, 0x80000,  Base::Zero,    Tweak::None,    "cn ~"),
    ("cn/1",          2048, 2048, 0x80000,  Base::One,     Tweak::None,    "~-monerov7 ~_v7"),
    ("cn/2",          2048, 2048, 0x80000,  Base::Two,     Tweak::None,    "~-monerov8 ~_v8"),
    ("cn/r",          2048, 2048, 0x80000,  Base::Random,  Tweak::None,    "~_r"),
    ("cn/fast",       2048, 2048, 0x40000,  Base::One,     Tweak::None,    "cn/msr ~/msr"),
    ("cn/half",       2048, 2048, 0x40000,  Base::Two,     Tweak::None,    ""),
    ("cn/xao",        2048, 2048, 0x100000, Base::Zero,    Tweak::None,    "~_alloy"),
    ("cn/rto",        2048, 2048, 0x80000,  Base::One,     Tweak::Rto,     ""),
    ("cn/rwz",        2048, 2048, 0x60000,  Base::Two,     Tweak::Reverse, ""),
    ("cn/zls",        2048, 2048, 0x60000,  Base::Two,     Tweak::None,    ""),
    ("cn/double",     2048, 2048, 0x100000, Base::Two,     Tweak::None,    ""),
    ("cn/ccx",        2048, 2048, 0x40000,  Base::Conceal, Tweak::None,    "cn/conceal ~/conceal"),
    ("cn-lite/0",     1024, 1024, 0x40000,  Base::Zero,    Tweak::None,    "cn-lite cn-light ~-lite ~-light ~_lite"),
    ("cn-lite/1",     1024, 1024, 0x40000,  Base::One,     Tweak::None,    "~-aeonv7 ~_lite_v7"),
    ("cn-heavy/0",    4096, 4096, 0x40000,  Base::Heavy,   Tweak::None,    "cn-heavy ~-heavy ~_heavy"),
    ("cn-heavy/tube", 4096, 4096, 0x40000,  Base::Tube,    Tweak::Rto,     "~-bittube2"),
    ("cn-heavy/xhv",  4096, 4096, 0x40000,  Base::Heavy,   Tweak::Xhv,     "~_haven"),
    ("cn-pico",       256,  128,  0x10000,  Base::Two,     Tweak::None,
        "cn-pico/0 cn-pico/trtl ~-pico/trtl cn-trtl cn_turtle ~-turtle ~_turtle cn-ultralite ~-ultralite"),
    ("cn-pico/tlo",   256,  256,  0x10000,  Base::Two,     Tweak::None,
        "cn/ultra ~/ultra cn-talleo cn_talleo ~-talleo ~_talleo"),
    ("cn/upx2",       128,  128,  0x4000,   Base::Two,     Tweak::Reverse, "cn-extremelite/upx2 ~-upx/2"),
];

/// Input bytes 35 to 42 are part of base 1's tweak.
pub(crate) const TWEAK_BYTES: std::ops::Range<usize> = 35..43;

/// One of the 20 variants. Get one by parsing an [`Algorithm`](crate::Algorithm).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variant(u8);

impl Variant {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..ROWS.len() as u8).map(Self)
    }

    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }

    /// XMRig's name for it.
    pub fn name(self) -> &'static str {
        self.row().0
    }

    pub(crate) fn aliases(self) -> Vec<String> {
        let spelt_out = self.name().replacen("cn", "~", 1);
        let aliases = [spelt_out.as_str()].into_iter().chain(self.row().6.split_whitespace());
        aliases.map(|alias| alias.replace('~', "cryptonight")).collect()
    }

    /// Bytes in the pad.
    pub(crate) fn pad(self) -> u32 {
        self.row().1 << 10
    }

    /// Bytes at the start of the pad that the main loop reaches. Only these are stored.
    pub(crate) fn reach(self) -> u32 {
        self.row().2 << 10
    }

    pub(crate) fn iterations(self) -> u32 {
        self.row().3
    }

    pub(crate) fn rules(self) -> Rules {
        Rules { base: self.row().4, tweak: self.row().5 }
    }

    pub(crate) fn uses_height(self) -> bool {
        self.rules().base == Base::Random
    }
}

impl fmt::Debug for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
