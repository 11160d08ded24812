//! libpq's `sslmode` values, turned into one rustls configuration for every driver.

use std::net::IpAddr;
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

/// Whether `host` is a loopback address or the folder of a Unix socket. No name is looked up: whoever could forge the
/// answer could then turn the checks off.
pub fn is_local_host(host: &str) -> bool {
    let is_loopback = host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback());
    is_loopback || host.eq_ignore_ascii_case("localhost") || host.starts_with('/')
}

/// How engines differ in securing a connection.
#[derive(Clone, Copy)]
pub(crate) struct TlsRules {
    /// The mode that proves who the server is. It is the default beyond loopback.
    pub verified_mode: SslMode,
    /// The environment variable that gives the mode of a URL which has none.
    pub mode_variable: Option<&'static str>,
    /// The login can be bound to the server's certificate, so even an unchecked one must be the server's own.
    pub channel_binding: bool,
}

impl TlsRules {
    pub const USUAL: Self = Self { verified_mode: SslMode::VerifyFull, mode_variable: None, channel_binding: false };

    /// The mode that the engine's variable gives, if it is set.
    pub fn environment_mode(self) -> Result<Option<SslMode>> {
        let Some(name) = self.mode_variable else { return Ok(None) };
        let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
        let unknown =
            |error| Error { message: format!("The environment variable {name} has an unknown value"), ..error };
        SslMode::parse(&value.to_string_lossy()).map(Some).map_err(unknown)
    }

    /// The mode of a URL that has none. With a CA file it always verifies, whatever the environment says.
    pub fn default_mode(self, host: &str, ca_file: Option<&Path>, environment: Option<SslMode>) -> SslMode {
        match (ca_file, environment) {
            (Some(_), Some(SslMode::VerifyCa)) => SslMode::VerifyCa,
            (Some(_), _) => SslMode::VerifyFull,
            (None, Some(mode)) => mode,
            (None, None) if is_local_host(host) => SslMode::Prefer,
            (None, None) => self.verified_mode,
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
    /// The mode proves who the server is.
    pub verifies: bool,
}

impl Tls {
    /// As in libpq, `require` with a CA file checks the chain. So does `prefer`: whoever names a CA does not expect it
    /// to be ignored.
    pub fn new(mode: SslMode, ca_file: Option<PathBuf>, rules: TlsRules) -> Result<Self> {
        let mode = match (mode, &ca_file) {
            (SslMode::Prefer | SslMode::Require, Some(_)) => SslMode::VerifyCa,
            _ => mode,
        };
        // With the system's CAs, `verify-ca` takes a certificate that anyone can get for a name of their own.
        let verifies = mode >= rules.verified_mode || (mode == SslMode::VerifyCa && ca_file.is_some());
        let trusted = match &ca_file {
            _ if mode < SslMode::VerifyCa => Vec::new(),
            Some(file) => read_certificates(file)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let provider = aws_lc_rs::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let checks_signatures = mode >= SslMode::VerifyCa || rules.channel_binding;
        let verifier = Verifier { mode, roots, trusted, algorithms, checks_signatures };
        let config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::settings(format!("TLS cannot be set up: {cause}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        Ok(Self { mode, ca_file, config: Arc::new(config), verifies })
    }
}

/// The name that the certificate of `host` must be for. A host that can be in no certificate, such as `127.1`, gets a
/// reserved name, so that it fails only if names are checked.
pub(crate) fn server_name(host: &str) -> Result<ServerName<'static>> {
    let name = ServerName::try_from(host.to_owned()).or_else(|_| ServerName::try_from("host.invalid"));
    name.map_err(|_| Error::settings("The host is no valid TLS name"))
}

/// The advice for a server that cannot encrypt.
pub(crate) const WITHOUT_ENCRYPTION: &str =
    "If the network is trusted, put sslmode=disable in the URL to connect without encryption.";

/// A failed handshake, with advice. No driver then tries again in plain text.
pub(crate) fn handshake_error(cause: &std::io::Error) -> Error {
    let error = Error::unavailable(format!("TLS failed: {cause}"));
    match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        )) => error.hint(
            "Connect by a name in the certificate's subjectAltName. Or put sslmode=verify-ca in the URL, with ca_file \
             set to a private CA.",
        ),
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature)) => {
            error.hint(
                "Name the CA that signed the server's certificate: put sslrootcert=/path/to/ca.pem in the URL, or set \
                 ca_file. With neither, sslmode=require encrypts without checking.",
            )
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(_))) => error.hint(
            "Only a version 3 certificate can be checked, and a self-signed one must itself be in ca_file. \
             sslmode=require with no ca_file encrypts without checking.",
        ),
        Some(rustls::Error::InvalidCertificate(_)) => error
            .hint("Give the server a valid certificate. sslmode=require with no ca_file encrypts without checking."),
        _ => error.hint(format!("The server must speak TLS 1.2 or 1.3. {WITHOUT_ENCRYPTION}")),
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
    /// A signature by an unchecked key proves nothing, and rustls cannot check those of short keys, such as the one
    /// that an older SQL Server makes for itself.
    checks_signatures: bool,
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
            let roots = &self.roots;
            let algorithms = self.algorithms.all;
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
        // The second way also reads a version 1 certificate, but knows only the schemes that TLS 1.3 kept.
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
            .or_else(|_| self.verify_tls13_signature(message, certificate, signature))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if !self.checks_signatures {
            return Ok(HandshakeSignatureValid::assertion());
        }
        // By the key alone, so that `require` also takes the version 1 certificates that `openssl x509 -req` makes.
        let key = crate::certificate::public_key(certificate).ok_or(CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_and_sockets_go_unverified_by_default() {
        let mode = |host| TlsRules::USUAL.default_mode(host, None, None);
        for host in ["localhost", "LOCALHOST", "127.0.0.1", "127.8.0.1", "::1", "::ffff:127.0.0.1", "/run/postgresql"] {
            assert_eq!(mode(host), SslMode::Prefer, "{host}");
        }
        for host in ["db", "192.0.2.7", "10.0.0.7", "2001:db8::7", "localhost.example.com", "127.0.0.1.example.com"] {
            assert_eq!(mode(host), SslMode::VerifyFull, "{host}");
        }
    }

    #[test]
    fn the_environment_gives_the_mode_but_never_voids_a_ca_file() {
        let ca_file = Some(Path::new("ca.pem"));
        for (host, ca_file, environment, expected) in [
            ("localhost", None, SslMode::Require, SslMode::Require),
            ("db", None, SslMode::Disable, SslMode::Disable),
            ("db", ca_file, SslMode::Disable, SslMode::VerifyFull),
            ("db", ca_file, SslMode::VerifyCa, SslMode::VerifyCa),
        ] {
            assert_eq!(TlsRules::USUAL.default_mode(host, ca_file, Some(environment)), expected);
        }
    }
}
