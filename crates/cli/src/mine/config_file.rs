//! XMRig's `config.json`, from version 2 on. ccminer's files have the same keys for their pools.
//!
//! It is read as a tree and not into types, since a type's error would quote a value that may be a password.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hashmill::Algorithm;
use jsonc_parser::ParseOptions;
use serde_json::{Map, Value};

use super::foreign;
use super::pools::Entry;
use crate::flags::parse_seconds;

/// A file that XMRig has filled in for a large machine has some tens of KiB.
const LONGEST_FILE: u64 = 1 << 20;
/// The keys that are read, at the top and in a pool.
const TOP_KEYS: &str =
    "pools algo cpu cuda opencl threads max-cpu-usage print-time retry-pause log-file user-agent";
const POOL_KEYS: &str =
    "url algo coin variant user pass rig-id keepalive nicehash tls tls-fingerprint sni enabled disabled";

/// An object of the file. A key that is absent and one that is `null` are the same.
#[derive(Clone, Copy)]
pub struct Section<'a>(&'a Value);

/// The default stands for no file.
#[derive(Default)]
pub struct ConfigFile(Value);

/// Whether a value turns its option on.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Object(section) => value["enabled"] != false && section.values().any(is_set),
        _ => !(value.is_null() || *value == false || value == "" || value.as_f64() == Some(0.0)),
    }
}

/// `value` if it is a whole number, which may be written as `1.0`.
pub fn to_whole(value: &Value) -> Option<u64> {
    let float = value.as_f64().filter(|float| *float >= 0.0 && float.fract() == 0.0);
    value.as_u64().or(float.map(|float| float as u64))
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)?.take(LONGEST_FILE + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= LONGEST_FILE, "it is longer than {LONGEST_FILE} bytes");
        // Windows editors write a byte-order mark, or UTF-16.
        let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
        let mut text = Vec::new();
        decoder.utf8_passthru(true).strip_bom(true).build(&bytes[..]).read_to_end(&mut text)?;
        let text = String::from_utf8(text).map_err(|_| anyhow!("it is not text in UTF-8 or UTF-16"))?;
        let root: Value = jsonc_parser::parse_to_serde_value(&text, &ParseOptions::default())
            .map_err(|error| anyhow!("it is not JSON: {error}"))?;
        ensure!(root.is_object(), "it is not a JSON object");
        Ok(Self(root))
    }

    pub fn top(&self) -> Section<'_> {
        Section(&self.0)
    }

    /// The pools that are enabled, each with its place in the file, from 1.
    fn pool_sections(&self) -> Result<Vec<(usize, Section<'_>)>> {
        let pools = match &self.0["pools"] {
            Value::Array(pools) => &pools[..],
            // Older files have their one pool's keys at the top.
            Value::Null if is_set(&self.0["url"]) => std::slice::from_ref(&self.0),
            Value::Null => &[],
            _ => bail!("\"pools\" must be a list"),
        };
        let is_enabled = |pool: &Value| pool["enabled"] != false && pool["disabled"] != true;
        Ok((1..)
            .zip(pools)
            .filter(|(_, pool)| is_enabled(pool))
            .map(|(number, pool)| (number, Section(pool)))
            .collect())
    }

    pub fn pools(&self) -> Result<Vec<(usize, Entry)>> {
        let algorithm = self.top().text("algo")?;
        let entry = |(number, pool): (usize, Section<'_>)| {
            Ok((number, pool.entry(algorithm.clone()).with_context(|| format!("pool {number}"))?))
        };
        self.pool_sections()?.into_iter().map(entry).collect()
    }

    /// The keys that are set and not read. Fails if one at the top is refused.
    pub fn ignored(&self) -> Result<Vec<String>> {
        self.top().require_nothing_refused()?;
        let is_pool = self.0["pools"].is_null();
        let top = self
            .top()
            .unread(TOP_KEYS)
            .filter(|key| !(is_pool && POOL_KEYS.split(' ').any(|read| read == *key)));
        let pools = self
            .pool_sections()?
            .into_iter()
            .filter(|_| !is_pool)
            .flat_map(|(_, pool)| pool.unread(POOL_KEYS));
        let mut keys: Vec<_> = top.chain(pools).map(|key| format!("\"{key:.40}\"")).collect();
        keys.sort();
        keys.dedup();
        Ok(keys)
    }
}

impl<'a> Section<'a> {
    pub const NONE: Self = Self(&Value::Null);

    pub fn section(self, key: &str) -> Self {
        Self(&self.0[key])
    }

    pub fn is_present(self) -> bool {
        !self.0.is_null()
    }

    fn set_keys(self) -> impl Iterator<Item = &'a str> {
        let set = self.0.as_object().into_iter().flat_map(Map::iter).filter(|(_, value)| is_set(value));
        // XMRig writes the daemon's intervals into a pool, where they do nothing without `daemon`.
        set.map(|(key, _)| &key[..]).filter(|key| !key.starts_with("daemon-"))
    }

    fn unread(self, read: &'static str) -> impl Iterator<Item = &'a str> {
        self.set_keys().filter(move |key| !read.split(' ').any(|read| read == *key))
    }

    fn require_nothing_refused(self) -> Result<()> {
        match self.set_keys().find_map(|key| Some((key, foreign::refusal(key)?))) {
            Some((key, reason)) => bail!("\"{key}\" is not followed: {reason}"),
            None => Ok(()),
        }
    }

    fn typed<T>(self, key: &str, kind: &str, read: impl Fn(&Value) -> Option<T>) -> Result<Option<T>> {
        let value = Some(&self.0[key]).filter(|value| !value.is_null());
        value.map(|value| read(value).with_context(|| format!("\"{key}\" must be {kind}"))).transpose()
    }

    /// Empty text is as good as none.
    pub fn text(self, key: &str) -> Result<Option<String>> {
        let text = self.typed(key, "text in quotes", |value| value.as_str().map(String::from))?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    /// `keepalive` may also be a number of seconds.
    pub fn switch(self, key: &str) -> Result<Option<bool>> {
        self.typed(key, "true or false", |value| value.as_bool().or(to_whole(value).map(|number| number > 0)))
    }

    pub fn whole(self, key: &str) -> Result<Option<usize>> {
        self.typed(key, "a whole number", |value| to_whole(value)?.try_into().ok())
    }

    pub fn seconds(self, key: &str) -> Result<Option<Duration>> {
        let read = |value: &Value| {
            if to_whole(value) == Some(0) {
                Some(Duration::ZERO)
            } else {
                parse_seconds(&value.to_string()).ok()
            }
        };
        self.typed(key, "a number of seconds", read)
    }

    fn entry(self, usual_algorithm: Option<String>) -> Result<Entry> {
        self.require_nothing_refused()?;
        let is_on = |key| self.switch(key).map(Option::unwrap_or_default);
        let fingerprint = self.text("tls-fingerprint")?.map(|text| text.parse()).transpose()?;
        let coin = self.text("coin")?;
        let algorithm = self.text("algo")?;
        // Only XMRig 2 has `algo` at the top, and its variant is automatic by default.
        let is_automatic = algorithm.is_none() && self.0["variant"].is_null();
        Ok(Entry {
            url: Some(self.text("url")?.context("it has no \"url\"")?.parse()?),
            algorithm: algorithm.or(usual_algorithm.clone().filter(|_| coin.is_none())),
            coin,
            variant: Some(if is_automatic && usual_algorithm.is_some() {
                "auto".into()
            } else {
                self.0["variant"].clone()
            }),
            user: self.text("user")?,
            password: self.text("pass")?.map(Into::into),
            rig_id: self.text("rig-id")?,
            keepalive: is_on("keepalive")?,
            nicehash: is_on("nicehash")?,
            tls: is_on("tls")?,
            fingerprint,
            ..Entry::default()
        })
    }

    /// What this back end's section has for `algorithm`: under its name, its family's or `*`. Text there
    /// names another key, and `false` means that the back end is not to mine it.
    pub fn profile(self, algorithm: Algorithm) -> &'a Value {
        let family = algorithm.name().split('/').take(1).map(String::from);
        let keys = [algorithm.name().into()]
            .into_iter()
            .chain(algorithm.aliases())
            .chain(family)
            .chain(["*".into()]);
        let profile = keys.map(|key| &self.0[key]).find(|profile| !profile.is_null()).unwrap_or(&Value::Null);
        // XMRig disables an algorithm whose text names no profile.
        profile.as_str().map_or(profile, |other| self.0.get(other).unwrap_or(&Value::Bool(false)))
    }

    /// The CPU threads for `algorithm`, if the file says. XMRig 2 has them at the top.
    pub fn threads(self, algorithm: Algorithm) -> Result<Option<usize>> {
        let count = |profile: &Value| match profile.get("threads").unwrap_or(profile) {
            Value::Array(threads) => Ok(threads.len()),
            Value::Null | Value::Bool(_) | Value::Object(_) => Ok(0),
            number => to_whole(number)
                .map(|count| count as usize)
                .context("\"threads\" must be a whole number or a list"),
        };
        let profiles = [self.section("cpu").profile(algorithm), &self.0["cpu"], &self.0["threads"]];
        Ok(profiles.into_iter().map(count).collect::<Result<Vec<_>>>()?.into_iter().find(|&count| count > 0))
    }
}
