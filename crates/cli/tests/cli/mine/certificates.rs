//! TLS: which certificates pass, and what is said of the others.

use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use sha2::{Digest, Sha256};

use super::miner::{Miner, mine};
use super::pool::{Manner, Pool};
use super::{QUICK, easy};

struct Secure {
    pool: Pool,
    certificate: Certificate,
}

fn for_host(host: &str) -> CertificateParams {
    CertificateParams::new([host.to_owned()]).unwrap()
}

/// As `openssl req -x509` makes one.
fn authority(host: &str) -> CertificateParams {
    let mut params = for_host(host);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn valid_in(year: i32, mut params: CertificateParams) -> CertificateParams {
    (params.not_before, params.not_after) = (date_time_ymd(year, 1, 1), date_time_ymd(year, 12, 1));
    params
}

/// An issuer, and its own certificate.
fn issuer() -> (Issuer<'static, KeyPair>, Certificate) {
    let (mut params, key) = (authority("issuer.example"), KeyPair::generate().unwrap());
    params.distinguished_name.push(DnType::CommonName, "issuer");
    let certificate = params.self_signed(&key).unwrap();
    (Issuer::new(params, key), certificate)
}

impl Secure {
    fn new(params: CertificateParams, issuer: Option<&Issuer<'_, KeyPair>>) -> Self {
        let key = KeyPair::generate().unwrap();
        let certificate =
            issuer.map_or_else(|| params.self_signed(&key), |issuer| params.signed_by(&key, issuer)).unwrap();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[allow(deprecated, reason = "the provider is ring, as in the client")]
        let config = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key);
        let manner = Manner { tls: Some(Arc::new(config.unwrap())), ..Manner::default() };
        Self { pool: Pool::with(easy("a"), manner), certificate }
    }

    fn pin(&self) -> String {
        format!("--tls-fingerprint {}", const_hex::encode(Sha256::digest(self.certificate.der())))
    }
}

/// Runs `test` on a miner that trusts only `roots`.
fn trusting(roots: &[&Certificate], arguments: &str, test: impl FnOnce(Miner)) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, roots.iter().map(|root| root.pem()).collect::<String>()).unwrap();
    let mut command = mine(&format!("-a {QUICK} -u me --retries 0 -o {arguments}"));
    test(Miner::spawn(command.env("SSL_CERT_FILE", file.path()).env_remove("SSL_CERT_DIR")));
}

#[test]
fn a_refused_certificate_is_explained_and_the_flag_that_is_shown_pins_it() {
    let ((known, root), (unknown, _), here) = (issuer(), issuer(), "127.0.0.1");
    // Whether the certificate is itself among the roots, and whether there are any others.
    for (params, issuer, is_trusted, has_roots, cause) in [
        (for_host(here), None, false, true, "it is self-signed"),
        (authority(here), None, false, true, "it is self-signed"),
        (authority(here), Some(&known), false, true, "it is an authority's"),
        (authority("pool.example"), None, true, true, "it does not name the host 127.0.0.1"),
        (for_host("pool.example"), Some(&known), false, true, "it does not name the host 127.0.0.1"),
        (valid_in(2001, authority(here)), None, true, true, "it has expired"),
        (valid_in(3001, for_host(here)), Some(&known), false, true, "it is not valid yet"),
        (for_host(here), Some(&unknown), false, true, "its issuer's signature on it is wrong"),
        (for_host(here), Some(&known), true, false, "its issuer is not one that this system trusts"),
        (for_host(here), Some(&known), false, false, "this system trusts no certificates"),
    ] {
        let secure = Secure::new(params, issuer);
        let roots: Vec<_> =
            has_roots.then_some(&root).into_iter().chain(is_trusted.then_some(&secure.certificate)).collect();
        trusting(&roots, &format!("{} --tls", secure.pool.url()), |mut miner| {
            let reason = miner.next("disconnected")["reason"].as_str().unwrap().to_owned();
            assert!(reason.contains(cause) && reason.ends_with(&secure.pin()), "{cause}: {reason}");
        });
        assert!(secure.pool.params_of("login").is_empty());
        trusting(&roots, &format!("{} {}", secure.pool.url(), secure.pin()), |mut miner| {
            miner.earns_at(&secure.pool)
        });
    }
}

#[test]
fn a_certificate_passes_if_it_or_its_issuer_is_trusted() {
    let ((known, root), here) = (issuer(), "127.0.0.1");
    for (params, issuer, scheme) in [
        (for_host(here), Some(&known), "ssl"),
        (for_host(here), None, "tls"),
        (authority(here), None, "tcps"),
    ] {
        let Secure { pool, certificate } = Secure::new(params, issuer);
        let root = if issuer.is_some() { &root } else { &certificate };
        trusting(&[root], &format!("stratum+{scheme}://{}", pool.url()), |mut miner| {
            assert_eq!(miner.next("connected")["pool"], format!("stratum+ssl://{}", pool.url()));
            assert_eq!(miner.next("share")["result"], "accepted");
        });
    }
}

#[test]
fn a_pin_admits_no_other_certificate_however_trusted() {
    let [secure, other] = [(); 2].map(|()| Secure::new(for_host("127.0.0.1"), None));
    trusting(&[&secure.certificate], &format!("{} {}", secure.pool.url(), other.pin()), |mut miner| {
        miner.loses_pool(&format!(
            "not the pinned one. If the pool confirms its SHA-256 fingerprint, pin it with {}",
            secure.pin()
        ));
    });
    assert!(secure.pool.params_of("login").is_empty());
}
