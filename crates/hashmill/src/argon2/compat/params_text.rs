//! [`Params`] to and from the `password-hash` crate's PHC types.

use std::fmt;
use std::str::FromStr;

use password_hash::phc::{ParamsString, PasswordHash};
use password_hash::{Error, Result};

use super::params::{Params, ParamsBuilder};

fn read(pairs: &ParamsString) -> Result<ParamsBuilder> {
    let mut builder = ParamsBuilder::new();
    for (name, value) in pairs.iter() {
        let invalid = |name| Error::ParamInvalid { name };
        let number = |name| value.decimal().or(Err(invalid(name)));
        match name.as_str() {
            "m" => builder.m_cost(number("m")?),
            "t" => builder.t_cost(number("t")?),
            "p" => builder.p_cost(number("p")?),
            "keyid" => builder.keyid(value.as_str().parse().or(Err(invalid("keyid")))?),
            "data" => builder.data(value.as_str().parse().or(Err(invalid("data")))?),
            _ => return Err(Error::ParamsInvalid),
        };
    }
    Ok(builder)
}

impl TryFrom<&ParamsString> for Params {
    type Error = Error;

    fn try_from(pairs: &ParamsString) -> Result<Self> {
        Ok(read(pairs)?.build()?)
    }
}

/// This is also what gives [`Argon2`](super::Argon2) its `PasswordVerifier<PasswordHash>`.
impl TryFrom<&PasswordHash> for Params {
    type Error = Error;

    fn try_from(hash: &PasswordHash) -> Result<Self> {
        let mut builder = read(&hash.params)?;
        if let Some(tag) = &hash.hash {
            builder.output_len(tag.len());
        }
        let mut params = builder.build()?;
        params.is_from_unversioned_hash = hash.version.is_none();
        Ok(params)
    }
}

impl TryFrom<&Params> for ParamsString {
    type Error = Error;

    fn try_from(params: &Params) -> Result<Self> {
        let mut pairs = Self::new();
        pairs.add_decimal("m", params.m_cost())?;
        pairs.add_decimal("t", params.t_cost())?;
        pairs.add_decimal("p", params.p_cost())?;
        for (name, bytes) in [("keyid", params.keyid()), ("data", params.data())] {
            if !bytes.is_empty() {
                pairs.add_b64_bytes(name, bytes)?;
            }
        }
        Ok(pairs)
    }
}

impl TryFrom<Params> for ParamsString {
    type Error = Error;

    fn try_from(params: Params) -> Result<Self> {
        (&params).try_into()
    }
}

impl FromStr for Params {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        (&text.parse::<ParamsString>().or(Err(Error::ParamsInvalid))?).try_into()
    }
}

impl fmt::Display for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(ParamsString::try_from(self).or(Err(fmt::Error))?.as_str())
    }
}
