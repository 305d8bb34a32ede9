//! Deciding which certificates to accept, and saying why one is refused.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sha2::{Digest, Sha256};

use crate::{Config, Error, Fingerprint, Pool};

pub(crate) fn settings(pool: &Pool, config: &Config) -> Result<Arc<ClientConfig>, Error> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
    let provider = ring::default_provider();
    let verifier = Verifier {
        trust: pool.fingerprint.map_or_else(|| Trust::System(Roots::load()), Trust::Pinned),
        algorithms: provider.signature_verification_algorithms,
        fingerprint_option: config.fingerprint_option.clone(),
    };
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::Setting(error.to_string()))?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth().into())
}

fn fingerprint_of(certificate: &CertificateDer<'_>) -> Fingerprint {
    Fingerprint(Sha256::digest(certificate).into())
}

/// The certificates that the system trusts, or those in `SSL_CERT_FILE`.
#[derive(Debug)]
struct Roots {
    store: RootCertStore,
    fingerprints: Vec<Fingerprint>,
}

impl Roots {
    fn load() -> Self {
        let (certificates, mut store) =
            (rustls_native_certs::load_native_certs().certs, RootCertStore::empty());
        let fingerprints = certificates.iter().map(fingerprint_of).collect();
        store.add_parsable_certificates(certificates);
        Self { store, fingerprints }
    }

    /// rustls's own checks, of the chain and then the name.
    ///
    /// `openssl req -x509` marks a certificate as an authority's, which rustls refuses from a server.
    /// That is let pass if this very certificate is trusted. Its dates have been checked by then.
    fn verify(
        &self,
        (certificate, issuers): (&CertificateDer<'_>, &[CertificateDer<'_>]),
        host: &ServerName<'_>,
        now: UnixTime,
        algorithms: &WebPkiSupportedAlgorithms,
    ) -> Result<(), rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &self.store, issuers, now, algorithms.all) {
            Err(error)
                if is_authority(&error) && self.fingerprints.contains(&fingerprint_of(certificate)) => {}
            outcome => outcome?,
        }
        verify_server_name(&parsed, host)
    }

    /// The end of the sentence "the certificate is refused because".
    fn explain(
        &self,
        error: &rustls::Error,
        certificate: &CertificateDer<'_>,
        host: &ServerName<'_>,
    ) -> String {
        use CertificateError::*;
        let rustls::Error::InvalidCertificate(fault) = error else { return error.to_string() };
        let is_self_signed = webpki::EndEntityCert::try_from(certificate)
            .is_ok_and(|parsed| parsed.issuer() == parsed.subject());
        let is_untrusted = matches!(fault, UnknownIssuer | BadSignature) || is_authority(error);
        let cause = match fault {
            NotValidForName | NotValidForNameContext { .. } => {
                return format!("it does not name the host {}", host.to_str());
            }
            Expired | ExpiredContext { .. } => "it has expired, if this machine's clock is right",
            NotValidYet | NotValidYetContext { .. } => {
                "it is not valid yet, if this machine's clock is right"
            }
            _ if is_untrusted && is_self_signed => "it is self-signed",
            UnknownIssuer if self.store.is_empty() => {
                "this system trusts no certificates: install some, or set SSL_CERT_FILE"
            }
            UnknownIssuer => "its issuer is not one that this system trusts",
            BadSignature => "its issuer's signature on it is wrong",
            InvalidPurpose | InvalidPurposeContext { .. } => "it is not meant for a server",
            _ if is_authority(error) => "it is an authority's, and not a server's",
            _ if inner(error) == Some(&webpki::Error::UnsupportedCertVersion) => {
                "it is of X.509 version 1, which can name no host"
            }
            _ => "it is malformed, or uses a signature or an extension that is not supported",
        };
        cause.into()
    }
}

/// The cause of a refusal for which rustls has no name of its own.
fn inner(error: &rustls::Error) -> Option<&webpki::Error> {
    let rustls::Error::InvalidCertificate(CertificateError::Other(other)) = error else { return None };
    other.0.downcast_ref()
}

fn is_authority(error: &rustls::Error) -> bool {
    inner(error) == Some(&webpki::Error::CaUsedAsEndEntity)
}

#[derive(Debug)]
enum Trust {
    System(Roots),
    /// One certificate, whatever its names, dates and issuer.
    Pinned(Fingerprint),
}

/// Under either trust, the server must also prove that it holds the certificate's key.
#[derive(Debug)]
struct Verifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
    fingerprint_option: String,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let found = fingerprint_of(certificate);
        let outcome = match &self.trust {
            Trust::Pinned(pin) if *pin == found => Ok(()),
            Trust::Pinned(_) => Err("it is not the pinned one".into()),
            Trust::System(roots) => (roots.verify((certificate, issuers), host, now, &self.algorithms))
                .map_err(|error| roots.explain(&error, certificate, host)),
        };
        outcome.map(|()| ServerCertVerified::assertion()).map_err(|cause| {
            rustls::Error::General(format!(
                "the certificate is refused because {cause}. If the pool confirms its SHA-256 fingerprint, \
                 pin it with {} {}",
                self.fingerprint_option,
                const_hex::encode(found.0)
            ))
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        // Home-made certificates are often of X.509 version 1, which only an anchor's parser takes.
        let anchor =
            webpki::anchor_from_trusted_cert(certificate).map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(
            message,
            &webpki::spki_for_anchor(&anchor),
            signature,
            &self.algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
