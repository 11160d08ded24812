//! The start-up exchange: SCRAM with channel binding, md5, or a plain password.

use der::asn1::ObjectIdentifier;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256};
use postgres_protocol::message::frontend;
use rustls::pki_types::CertificateDer;
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::errors;
use super::wire::{Fields, Wire, backend, not_postgres};
use crate::certificate::signature_algorithm;
use crate::endpoint::Endpoint;
use crate::error::{Error, Result};

/// Whether SCRAM is tied to the server's certificate, which defeats a relay even when that is not verified.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Binding {
    Disable,
    Prefer,
    Require,
}

impl Binding {
    pub fn of(endpoint: &Endpoint) -> Result<Self> {
        match endpoint.options.get("channel_binding").map(|value| value.to_ascii_lowercase()).as_deref() {
            Some("disable") => Ok(Self::Disable),
            Some("prefer") | None => Ok(Self::Prefer),
            Some("require") => Ok(Self::Require),
            Some(_) => Err(Error::settings("channel_binding must be disable, prefer or require")),
        }
    }
}

/// What a cancel request must quote.
#[derive(Clone, Copy, Default)]
pub(super) struct CancelKey {
    pub process: i32,
    pub secret: i32,
}

/// Logs in, and returns when the server is ready for queries.
pub(super) async fn log_in(
    wire: &mut Wire,
    endpoint: &Endpoint,
    certificate: Option<&CertificateDer<'_>>,
) -> Result<CancelKey> {
    // A pooler refuses most other parameters here.
    let option = |name| endpoint.options.get(name).map(String::as_str);
    let parameters = [
        ("user", endpoint.user.as_str()),
        ("database", &endpoint.database),
        ("client_encoding", "UTF8"),
        ("application_name", option("application_name").unwrap_or("sqlgate")),
    ];
    frontend::startup_message(parameters.into_iter().chain(option("options").map(|o| ("options", o))), &mut wire.out)?;
    wire.send().await?;
    authenticate(wire, endpoint, certificate).await?;
    let mut key = CancelKey::default();
    loop {
        match wire.next().await?.0 {
            backend::BACKEND_KEY_DATA => {
                let mut fields = Fields(wire.body().await?);
                key = CancelKey { process: fields.i32()?, secret: fields.i32()? };
            }
            backend::ERROR_RESPONSE => return Err(errors::parse(wire.body().await?)),
            backend::READY_FOR_QUERY => return Ok(wire.ready().await.map(|()| key)?),
            _ => {}
        }
    }
}

// The kinds of authentication request.
const ACCEPTED: i32 = 0;
const PLAIN: i32 = 3;
const MD5: i32 = 5;
const SASL: i32 = 10;
const SASL_CONTINUE: i32 = 11;
const SASL_FINAL: i32 = 12;

async fn authenticate(wire: &mut Wire, endpoint: &Endpoint, certificate: Option<&CertificateDer<'_>>) -> Result<()> {
    let binding = Binding::of(endpoint)?;
    let password = endpoint.password.as_deref().map(str::as_bytes).ok_or_else(|| {
        Error::unavailable("The server asks for a password, and none is set")
            .hint("Give it in the URL or in the password setting.")
    });
    let (method, data) = request(wire).await?;
    let offers_binding =
        method == SASL && data.split(|byte| *byte == 0).any(|name| name == SCRAM_SHA_256_PLUS.as_bytes());
    let digest = certificate.filter(|_| offers_binding && binding != Binding::Disable).and_then(binding_digest);
    if binding == Binding::Require && digest.is_none() {
        return Err(Error::unavailable("The server does not offer the channel binding that the URL demands"));
    }
    match method {
        ACCEPTED => return Ok(()),
        PLAIN => frontend::password_message(password?, &mut wire.out)?,
        MD5 => {
            let hash = md5_hash(endpoint.user.as_bytes(), password?, Fields(&data).array()?);
            frontend::password_message(hash.as_bytes(), &mut wire.out)?;
        }
        SASL => scram(wire, password?, digest).await?,
        _ => {
            return Err(Error::unavailable("The server asks for a login method that is not supported")
                .hint("Allow scram-sha-256 for this user in pg_hba.conf."));
        }
    }
    answer(wire, ACCEPTED).await.map(drop)
}

async fn scram(wire: &mut Wire, password: &[u8], digest: Option<Vec<u8>>) -> Result<()> {
    let (mechanism, binding) = match digest {
        Some(digest) => (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(digest)),
        None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
    };
    let failed = |cause| Error::unavailable(format!("The server failed the SCRAM exchange: {cause}"));
    let mut scram = ScramSha256::new(password, binding);
    frontend::sasl_initial_response(mechanism, scram.message(), &mut wire.out)?;
    let challenge = answer(wire, SASL_CONTINUE).await?;
    // Thousands of hash rounds would hold up other calls on this worker.
    let hashing = tokio::task::spawn_blocking(move || scram.update(&challenge).map(|()| scram));
    let mut scram = hashing.await.map_err(std::io::Error::other).flatten().map_err(failed)?;
    frontend::sasl_response(scram.message(), &mut wire.out)?;
    scram.finish(&answer(wire, SASL_FINAL).await?).map_err(failed)
}

/// Sends what is queued, and returns the data of the next request, which must be of the kind `expected`.
async fn answer(wire: &mut Wire, expected: i32) -> Result<Vec<u8>> {
    wire.send().await?;
    let (kind, data) = request(wire).await?;
    if kind == expected { Ok(data) } else { Err(not_postgres()) }
}

async fn request(wire: &mut Wire) -> Result<(i32, Vec<u8>)> {
    loop {
        match wire.next().await?.0 {
            backend::AUTHENTICATION => {
                let mut fields = Fields(wire.body().await?);
                return Ok((fields.i32()?, fields.0.to_vec()));
            }
            backend::ERROR_RESPONSE => return Err(errors::parse(wire.body().await?)),
            backend::NOTICE_RESPONSE => {}
            _ => return Err(not_postgres()),
        }
    }
}

/// RFC 5929's `tls-server-end-point`: the certificate's hash by the function that signed it, SHA-256 at the least.
fn binding_digest(certificate: &CertificateDer<'_>) -> Option<Vec<u8>> {
    const RSA_MD5: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.4");
    const RSA_SHA1: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.5");
    const RSA_SHA256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.11");
    const RSA_SHA384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.12");
    const RSA_SHA512: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.13");
    const ECDSA_SHA256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.2");
    const ECDSA_SHA384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.3");
    const ECDSA_SHA512: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.4");
    match signature_algorithm(certificate)? {
        RSA_MD5 | RSA_SHA1 | RSA_SHA256 | ECDSA_SHA256 => Some(Sha256::digest(certificate).to_vec()),
        RSA_SHA384 | ECDSA_SHA384 => Some(Sha384::digest(certificate).to_vec()),
        RSA_SHA512 | ECDSA_SHA512 => Some(Sha512::digest(certificate).to_vec()),
        _ => None,
    }
}
