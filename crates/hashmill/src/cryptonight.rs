//! The CryptoNight family. Its variants are hashed and searched through an [`Engine`](crate::Engine).
//!
//! ```
//! use hashmill::{Engine, Item};
//!
//! let item = Item { height: Some(1_806_260), ..Item::new("cn/r".parse()?, b"a block's hashing blob") };
//! assert_eq!(Engine::auto()?.hash(&[item]).remove(0)?.len(), 32);
//! # Ok::<(), hashmill::Error>(())
//! ```

pub use hashmill_items::algorithm::cryptonight::Variant;
