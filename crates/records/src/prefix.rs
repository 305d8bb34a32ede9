//! How frameworks store password hashes.

use std::str::FromStr;

use hashmill::argon2::{Kind, Params, Phc};

use crate::options::UnknownName;

/// A framework's way of marking a PHC string as Argon2's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prefix {
    /// `argon2$argon2id$...`
    Django,
    /// `{argon2}$argon2id$...`
    Spring,
    /// `{ARGON2ID}$argon2id$...`
    Dovecot,
    /// `{ARGON2}$argon2id$...`
    OpenLdap,
}

impl Prefix {
    /// `phc` as the framework stores it.
    pub fn apply(self, phc: &Phc) -> String {
        match self {
            Self::Django => format!("argon2{phc}"),
            Self::Spring => format!("{{argon2}}{phc}"),
            Self::Dovecot => format!("{{{}}}{phc}", phc.params().kind().name().to_uppercase()),
            Self::OpenLdap => format!("{{ARGON2}}{phc}"),
        }
    }

    /// The setting and the salt length of new hashes, if the framework rehashes any others at the next login.
    pub fn required_setting(self) -> Option<(Params, usize)> {
        (self == Self::Django).then_some((Params::new(Kind::Id, 102_400, 2, 8).ok()?, 22))
    }
}

impl FromStr for Prefix {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        match name.to_ascii_lowercase().as_str() {
            "django" => Ok(Self::Django),
            "spring" => Ok(Self::Spring),
            "dovecot" => Ok(Self::Dovecot),
            "openldap" => Ok(Self::OpenLdap),
            _ => Err(UnknownName { choices: "django, spring, dovecot and openldap" }),
        }
    }
}
