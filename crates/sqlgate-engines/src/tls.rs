//! libpq's `sslmode` values, turned into one rustls configuration for every driver.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::der;
use crate::error::{Error, Result};

/// How far a connection insists on TLS, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SslMode {
    Disable,
    /// TLS if the server offers it. libpq's `allow` means this too.
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl SslMode {
    pub fn parse(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "disable" => Ok(Self::Disable),
            "allow" | "prefer" => Ok(Self::Prefer),
            "require" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" => Ok(Self::VerifyFull),
            _ => Err(Error::settings("The database URL has an unknown sslmode")
                .hint("Use disable, allow, prefer, require, verify-ca or verify-full.")),
        }
    }
}

/// What a connection demands of TLS.
#[derive(Clone, Debug)]
pub(crate) struct Tls {
    /// The mode in effect, a CA file taken into account.
    pub mode: SslMode,
    pub ca_file: Option<PathBuf>,
    /// Checks the server as `mode` says.
    pub config: Arc<ClientConfig>,
}

impl Tls {
    /// As in libpq, `require` with a CA file checks the chain. A CA file with no mode means `verify-full`, and with
    /// `prefer` it means `verify-ca`: whoever names a CA does not expect it to be ignored.
    pub fn new(mode: Option<SslMode>, ca_file: Option<PathBuf>) -> Result<Self> {
        let mode = match (mode, &ca_file) {
            (None, None) => SslMode::Prefer,
            (None, Some(_)) => SslMode::VerifyFull,
            (Some(SslMode::Prefer | SslMode::Require), Some(_)) => SslMode::VerifyCa,
            (Some(mode), _) => mode,
        };
        let trusted = match &ca_file {
            _ if mode < SslMode::VerifyCa => Vec::new(),
            Some(file) => read_certificates(file)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let provider = aws_lc_rs::default_provider();
        let verifier = Verifier { mode, roots, trusted, algorithms: provider.signature_verification_algorithms };
        let config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::settings(format!("TLS cannot be set up: {cause}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        Ok(Self { mode, ca_file, config: Arc::new(config) })
    }
}

/// A failed handshake, with advice.
pub(crate) fn handshake_error(cause: &std::io::Error) -> Error {
    let error = Error::unavailable(format!("TLS failed: {cause}"));
    match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        )) => error.hint("Connect by a name in the certificate's subjectAltName, or use sslmode=verify-ca."),
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature)) => {
            error.hint("Set ca_file to the certificate of the CA that signed the server's.")
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(_))) => error.hint(
            "Only a version 3 certificate can be checked, and a self-signed one must itself be in ca_file. \
             sslmode=require with no ca_file encrypts without checking.",
        ),
        _ => error,
    }
}

fn read_certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::settings(format!("The CA file {} cannot be read: {cause}", file.display()))
            .hint("It must hold PEM certificates, each starting with -----BEGIN CERTIFICATE-----.")
    };
    let text = std::fs::read_to_string(file).map_err(|cause| unreadable(&cause))?;
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(text.trim_start_matches('\u{feff}').as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|cause| unreadable(&cause))?;
    if certificates.is_empty() { Err(unreadable(&"it holds no certificate")) } else { Ok(certificates) }
}

#[derive(Debug)]
struct Verifier {
    mode: SslMode,
    roots: RootCertStore,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.mode >= SslMode::VerifyCa {
            let certificate = ParsedCertificate::try_from(end_entity)?;
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            match verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, algorithms) {
                // `openssl req -x509` marks a self-signed certificate as a CA, which a server's may not be. Its dates
                // have been checked by then, and it is the very one that is trusted.
                Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                    if self.trusted.contains(end_entity) => {}
                checked => checked?,
            }
            if self.mode == SslMode::VerifyFull {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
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
        // By the key alone, so that `require` also takes the version 1 certificates that `openssl x509 -req` makes.
        let key = der::public_key(certificate).ok_or(CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
