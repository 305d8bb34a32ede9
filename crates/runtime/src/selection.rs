//! Parsing a device selection.

use std::str::FromStr;

use hashmill_device::{DeviceId, PciAddress};
use hashmill_lanes::Level;

use crate::{Error, Result, SettingError};

/// Which devices an engine uses. Parse it from `auto`, `all`, or a
/// comma-separated list of `cpu`, `cpu:scalar`, `cpu:avx2`, `cpu:avx512`, `cpu:neon`, `cuda:N`,
/// `opencl:N` and PCI addresses.
#[derive(Clone, Debug, Default)]
pub struct Selection(pub(crate) Choice);

#[derive(Clone, Debug, Default)]
pub(crate) enum Choice {
    #[default]
    Auto,
    All,
    Named(Vec<Name>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Name {
    Cpu(Level),
    Device(DeviceId),
    Pci(PciAddress),
}

impl Selection {
    /// Whether it is `auto` or `all`, and so uses whichever GPUs are discovered.
    pub fn is_open(&self) -> bool {
        !matches!(self.0, Choice::Named(_))
    }
}

impl FromStr for Selection {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self(match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Choice::Auto,
            "all" => Choice::All,
            list => {
                Choice::Named(list.split(',').map(|name| parse_name(name.trim())).collect::<Result<_>>()?)
            }
        }))
    }
}

fn parse_name(name: &str) -> Result<Name> {
    if name == "cpu" {
        return Ok(Name::Cpu(Level::best()));
    }
    if let Some(requested) = Level::NAMES.into_iter().find(|&level| name.strip_prefix("cpu:") == Some(level))
    {
        let level = Level::available().find(|level| level.name() == requested);
        return Ok(Name::Cpu(
            level.ok_or(SettingError::MissingLevel { requested, best: Level::best().name() })?,
        ));
    }
    let device = DeviceId::parse(name).map(Name::Device).or(PciAddress::parse(name).map(Name::Pci));
    Ok(device.ok_or_else(|| SettingError::UnknownDevice { name: name.into() })?)
}
