//! The handshake: TLS, then the password by whichever plugin the account has.

use aws_lc_rs::rsa::{OAEP_SHA1_MGF1SHA1, OaepPublicEncryptingKey, PublicEncryptingKey};
use mysql_common::constants::CapabilityFlags as Flags;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;
use mysql_common::scramble::{scramble_native, scramble_sha256};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use tokio_util::either::Either;

use super::packets::Packets;
use super::{EOF, OK, Wire, malformed};
use crate::endpoint::Endpoint;
use crate::error::{Error, Result};
use crate::socket;
use crate::tls::SslMode;

/// `FOUND_ROWS` makes an update count the rows that it matched, and not only those that it changed.
const FLAGS: Flags = Flags::CLIENT_PROTOCOL_41
    .union(Flags::CLIENT_LONG_PASSWORD)
    .union(Flags::CLIENT_SECURE_CONNECTION)
    .union(Flags::CLIENT_PLUGIN_AUTH)
    .union(Flags::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA)
    .union(Flags::CLIENT_TRANSACTIONS)
    .union(Flags::CLIENT_FOUND_ROWS);
const MAX_PACKET: u32 = 1 << 30;
const UTF8MB4: u8 = 45;
const NONCE_BYTES: usize = 20;

const MORE: u8 = 0x01;
const SEND_PUBLIC_KEY: u8 = 0x02;
const CACHE_HIT: u8 = 0x03;
const CACHE_MISS: u8 = 0x04;

impl Wire {
    pub async fn open(endpoint: &Endpoint) -> Result<Self> {
        let mode = endpoint.tls.mode;
        let mut packets = Packets::new(Either::Left(socket::connect((endpoint.host.as_str(), endpoint.port)).await?));
        let greeting: HandshakePacket<'_> = ParseBuf(packets.read().await?).parse(()).map_err(|_| malformed())?;
        let greeting = greeting.into_owned();
        let mut flags = FLAGS & greeting.capabilities() | Flags::CLIENT_CONNECT_WITH_DB;
        if mode > SslMode::Disable && greeting.capabilities().contains(Flags::CLIENT_SSL) {
            flags |= Flags::CLIENT_SSL;
            packets.reply(&bytes(&SslRequest::new(flags, MAX_PACKET, UTF8MB4))).await?;
            packets = packets.secure(endpoint).await?;
        } else if mode >= SslMode::Require {
            return Err(socket::no_tls());
        }
        let plugin = match greeting.auth_plugin() {
            Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
            _ => AuthPlugin::MysqlNativePassword,
        };
        let response = bytes(&HandshakeResponse::new(
            Some(first_answer(&plugin, &greeting.nonce(), endpoint)?),
            (8, 0, 0),
            Some(endpoint.user.as_bytes()),
            Some(endpoint.database.as_bytes()),
            Some(plugin),
            flags,
            None,
            MAX_PACKET,
        ));
        packets.reply(&response).await?;
        authenticate(&mut packets, greeting.nonce(), endpoint).await?;
        Ok(Self { packets, id: greeting.connection_id(), prepared: None, warned: false, insert_id: None })
    }
}

/// Answers the server until it accepts the login. A refusal is an error packet.
async fn authenticate(packets: &mut Packets, mut nonce: Vec<u8>, endpoint: &Endpoint) -> Result<()> {
    let encrypted = packets.is_encrypted();
    loop {
        let answer = match packets.read().await? {
            [OK, ..] => return Ok(()),
            packet @ [EOF, ..] => {
                let switch: AuthSwitchRequest<'_> = ParseBuf(packet).parse(()).map_err(|_| malformed())?;
                nonce = switch.plugin_data().to_vec();
                first_answer(&switch.auth_plugin(), &nonce, endpoint)?
            }
            [MORE, CACHE_HIT] => continue,
            [MORE, CACHE_MISS] if encrypted => password_with_nul(endpoint),
            [MORE, CACHE_MISS] => vec![SEND_PUBLIC_KEY],
            [MORE, key @ ..] => encrypt_password(&password_with_nul(endpoint), &nonce, key).ok_or_else(malformed)?,
            _ => return Err(malformed()),
        };
        packets.reply(&answer).await?;
    }
}

fn first_answer(plugin: &AuthPlugin<'_>, nonce: &[u8], endpoint: &Endpoint) -> Result<Vec<u8>> {
    let password = endpoint.password.as_deref().unwrap_or("").as_bytes();
    let nonce = nonce.get(..NONCE_BYTES).unwrap_or(nonce);
    match plugin {
        AuthPlugin::MysqlNativePassword => Ok(scramble_native(nonce, password).map_or_else(Vec::new, Vec::from)),
        AuthPlugin::CachingSha2Password => Ok(scramble_sha256(nonce, password).map_or_else(Vec::new, Vec::from)),
        AuthPlugin::MysqlClearPassword if endpoint.tls.mode >= SslMode::VerifyCa => Ok(password_with_nul(endpoint)),
        AuthPlugin::MysqlClearPassword => Err(Error::unavailable("The server asks for the password in the clear")
            .hint("That is sent only to a verified server: set sslmode=verify-full.")),
        other => {
            let name = String::from_utf8_lossy(other.as_bytes());
            Err(Error::unavailable(format!("The login uses the authentication plugin {name}, which is not supported"))
                .hint("Check the user name, or give the account caching_sha2_password or mysql_native_password."))
        }
    }
}

fn password_with_nul(endpoint: &Endpoint) -> Vec<u8> {
    [endpoint.password.as_deref().unwrap_or("").as_bytes(), &[0]].concat()
}

/// The password under the server's RSA key, for a connection without TLS.
fn encrypt_password(password: &[u8], nonce: &[u8], pem: &[u8]) -> Option<Vec<u8>> {
    let masked: Vec<u8> = password.iter().zip(nonce.get(..NONCE_BYTES)?.iter().cycle()).map(|(a, b)| a ^ b).collect();
    let key = PublicEncryptingKey::from_der(&SubjectPublicKeyInfoDer::from_pem_slice(pem).ok()?).ok()?;
    let key = OaepPublicEncryptingKey::new(key).ok()?;
    let mut sealed = vec![0; key.ciphertext_size()];
    Some(key.encrypt(&OAEP_SHA1_MGF1SHA1, &masked, &mut sealed, None).ok()?.to_vec())
}

fn bytes(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}
