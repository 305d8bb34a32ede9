//! Which AES instructions this CPU has.

/// AES instructions that this CPU has, which its [`Level`](crate::Level) may not imply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AesUnit(pub(crate) AesWidth);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AesWidth {
    Missing,
    Block,
    #[cfg(target_arch = "x86_64")]
    Register,
}

impl AesUnit {
    /// The units of this CPU, slowest first. The first stands for having none.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let has_blocks = is_x86_feature_detected!("aes") && is_x86_feature_detected!("sse4.1");
        #[cfg(target_arch = "x86_64")]
        let has_avx2 = fearless_simd::Level::new().as_avx2().is_some();
        let units = [
            (AesWidth::Missing, true),
            #[cfg(target_arch = "x86_64")]
            (AesWidth::Block, has_blocks),
            #[cfg(target_arch = "x86_64")]
            (AesWidth::Register, has_blocks && is_x86_feature_detected!("vaes") && has_avx2),
            #[cfg(target_arch = "aarch64")]
            (AesWidth::Block, std::arch::is_aarch64_feature_detected!("aes")),
        ];
        units.into_iter().filter_map(|(width, present)| present.then_some(Self(width)))
    }

    /// The fastest unit of this CPU.
    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self(AesWidth::Missing))
    }
}
