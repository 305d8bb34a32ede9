//! Where a pool is, and how to recognise it.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use crate::{Error, Password};

/// `HOST:PORT`, optionally after `stratum+tcp://` or `stratum://`, or for TLS after `stratum+ssl://`,
/// `stratum+tls://` or `stratum+tcps://`. An ending such as `/#xnsub` is ignored.
///
/// Errors never repeat the text, which might hold a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// Whether to use TLS.
    pub tls: bool,
}

/// An [`Address`] as users write it, which may have `USER@` or `USER:PASSWORD@` before the host.
/// Both are taken literally, as ccminer takes them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    /// Where the pool is.
    pub address: Address,
    /// The user, if it holds one.
    pub user: Option<String>,
    /// The password, if it holds one.
    pub password: Option<Password>,
}

fn refuse(rule: &str) -> Error {
    Error::Setting(format!("a pool's address {rule}"))
}

/// Whether the scheme asks for TLS, and what follows it.
fn split_scheme(url: &str) -> Result<(bool, &str), Error> {
    // Without a scheme, a `://` can only be in the password, and so after a colon.
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| !scheme.contains(':')) else {
        return Ok((false, url));
    };
    match scheme.to_ascii_lowercase().trim_start_matches("stratum+") {
        "tcp" | "stratum" => Ok((false, rest)),
        "ssl" | "tls" | "tcps" => Ok((true, rest)),
        _ => Err(refuse("starts with stratum+tcp://, stratum+ssl:// or the host")),
    }
}

fn host_and_port(text: &str) -> Result<(String, u16), Error> {
    let text = text.split_once('#').map_or(text, |(before, _)| before).trim_end_matches('/');
    let (host, port) = (text.rsplit_once(':'))
        .and_then(|(host, port)| Some((host, port.parse().ok().filter(|&port| port > 0)?)))
        .ok_or_else(|| refuse("ends with a port from 1 to 65535, as in pool.example:3333"))?;
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(host) if host.parse::<Ipv6Addr>().is_ok() => Ok((host.into(), port)),
        None if !host.is_empty() && host.chars().all(is_name) => Ok((host.into(), port)),
        _ => Err(refuse("needs a host name, an IPv4 address or an IPv6 address in brackets")),
    }
}

impl FromStr for Url {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        let (tls, rest) = split_scheme(url.trim())?;
        // The last `@`, since a user or a password is often an e-mail address.
        let (account, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = match account.split_once(':') {
            Some((user, password)) => (user, Some(Password(password.into()))),
            None => (account, None),
        };
        let (host, port) = host_and_port(place)?;
        let user = (!user.is_empty()).then(|| user.into());
        Ok(Self { address: Address { host, port, tls }, user, password })
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        match url.parse()? {
            Url { address, user: None, password: None } => Ok(address),
            _ => Err(refuse("cannot hold a user or a password; parse it as a `Url`")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (open, close) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        write!(
            f,
            "stratum+{}://{open}{}{close}:{}",
            if self.tls { "ssl" } else { "tcp" },
            self.host,
            self.port
        )
    }
}

/// The SHA-256 of a certificate, written as 64 hex digits with or without colons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint(pub [u8; 32]);

impl FromStr for Fingerprint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        const_hex::decode_to_array(text.replace(':', ""))
            .map(Self)
            .map_err(|_| Error::Setting("a fingerprint is a certificate's SHA-256, in 64 hex digits".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_parse() {
        for (url, shown) in [
            ("pool.example:3333", "stratum+tcp://pool.example:3333"),
            ("stratum+tcp://127.0.0.1:1/", "stratum+tcp://127.0.0.1:1"),
            ("Stratum+SSL://pool.example:443", "stratum+ssl://pool.example:443"),
            ("stratum://pool.example:1", "stratum+tcp://pool.example:1"),
            ("stratum+tcps://pool.example:1", "stratum+ssl://pool.example:1"),
            ("stratum+tcp://pool.example:1/#xnsub", "stratum+tcp://pool.example:1"),
            ("pool.example:1#xnsub", "stratum+tcp://pool.example:1"),
            ("stratum+tls://[::1]:65535", "stratum+ssl://[::1]:65535"),
        ] {
            assert_eq!(url.parse::<Address>().unwrap().to_string(), shown);
        }
        assert_eq!(["aB"; 32].join(":").parse(), Ok(Fingerprint([0xab; 32])));
    }

    #[test]
    fn an_account_may_stand_before_the_host() {
        for (url, user, password) in [
            ("stratum+tcp://me:secret@pool.example:1/#xnsub", "me", Some("secret")),
            (
                "me@mail.example:c=BTC,a:b@#/%41://@pool.example:1",
                "me@mail.example",
                Some("c=BTC,a:b@#/%41://"),
            ),
            ("me@pool.example:1", "me", None),
        ] {
            let (address, password) =
                ("pool.example:1".parse().unwrap(), password.map(|text| Password(text.into())));
            assert_eq!(url.parse(), Ok(Url { address, user: Some(user.into()), password }));
        }
    }

    #[test]
    fn bad_addresses_are_explained_and_not_repeated() {
        for (url, cause) in [
            ("", "port"),
            ("secret.example", "port"),
            ("secret.example:0", "port"),
            ("secret.example:65536", "port"),
            ("http://secret.example:80", "starts with"),
            ("me:secret@pool.example:1", "password"),
            (":1", "host name"),
            ("::1:1", "brackets"),
            ("[secret]:1", "brackets"),
        ] {
            let error = url.parse::<Address>().unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("secret"), "{url}: {error}");
        }
    }
}
