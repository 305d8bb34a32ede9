//! Keycloak's credentials, which keep a hash in two small JSON documents.

use hashmill::argon2::{Kind, Params, Phc, Version};
use serde_json::Value;

use crate::binary::parse_base64;
use crate::error::RecordError;
use crate::key::Key;

/// The hash with the salt and tag of `secret_data`, and the parameters of `credential_data`.
pub(crate) fn parse(secret_data: &str, credential_data: &str) -> Result<Phc, RecordError> {
    let [secret, credential] =
        [secret_data, credential_data].map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
    let invalid = |entry| RecordError::Keycloak(Key::CredentialData, entry);
    match credential["algorithm"].as_str() {
        Some("argon2") => {}
        Some(other) if other.starts_with("pbkdf2") => return Err(RecordError::OtherScheme("PBKDF2")),
        _ => return Err(invalid("algorithm")),
    }
    // Each of these is a list of one string.
    let setting = |entry| credential["additionalParameters"][entry][0].as_str().ok_or(invalid(entry));
    let number = |entry| setting(entry)?.parse().map_err(|_| invalid(entry));
    let kind = match setting("type")? {
        "d" => Kind::D,
        "i" => Kind::I,
        "id" => Kind::Id,
        _ => return Err(invalid("type")),
    };
    let version = match setting("version")? {
        "1.0" => Version::V16,
        "1.3" => Version::V19,
        _ => return Err(invalid("version")),
    };
    let passes = credential["hashIterations"].as_u64().and_then(|passes| passes.try_into().ok());
    let passes = passes.ok_or(invalid("hashIterations"))?;
    let params = Params::new(kind, number("memory")?, passes, number("parallelism")?)?.with_version(version);
    let bytes = |entry| {
        secret[entry].as_str().and_then(parse_base64).ok_or(RecordError::Keycloak(Key::SecretData, entry))
    };
    Ok(Phc::new(params, &bytes("salt")?, &bytes("value")?)?)
}
