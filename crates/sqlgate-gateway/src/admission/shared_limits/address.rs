//! Redis's URL. Beyond loopback it must ask for TLS, or say in so many words that it wants none.

use redis::io::tcp::TcpSettings;
use redis::{Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo};
use sqlgate_engines::is_local_host;

use crate::settings::{InvalidSetting, Secret};

const FORM: &str = "must be a URL such as redis://:password@localhost:6379/0, or rediss:// for TLS. \
    Percent-encode @ : / ? # % in the password.";

/// Where Redis is, and how to log in. It prints without its password.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(transparent)]
pub struct RedisUrl(pub Secret);

impl RedisUrl {
    /// Checks the URL. It makes no connection.
    pub fn check(&self) -> Result<(), InvalidSetting> {
        self.client().map(drop)
    }

    pub(super) fn client(&self) -> Result<Client, InvalidSetting> {
        let invalid = |message| InvalidSetting::new("redis", message);
        let url = redis::parse_redis_url(self.0.expose().trim()).ok_or_else(|| invalid(FORM))?;
        let ssl_mode = url.query_pairs().find(|(name, _)| name.eq_ignore_ascii_case("sslmode"));
        let ssl_mode = ssl_mode.map(|(_, mode)| mode.to_ascii_lowercase());
        let address = url.into_connection_info().map_err(|_| invalid(FORM))?;
        match (address.addr(), ssl_mode.as_deref()) {
            (ConnectionAddr::TcpTls { insecure: true, .. }, _) => Err(invalid(
                "cannot skip the check of a certificate. Remove #insecure, and name the CA's file in SSL_CERT_FILE.",
            )),
            (_, None) if is_exposed(&address) => Err(invalid(
                "would cross the network without encryption. Start it with rediss:// for TLS. If the network is \
                 trusted, add ?sslmode=disable to it instead.",
            )),
            (_, None)
            | (ConnectionAddr::TcpTls { .. }, Some("require" | "verify-ca" | "verify-full"))
            | (ConnectionAddr::Tcp(..) | ConnectionAddr::Unix(_), Some("disable")) => {
                let address = address.set_tcp_settings(TcpSettings::default().set_nodelay(true));
                Client::open(address).map_err(|_| invalid(FORM))
            }
            _ => Err(invalid(
                "has an sslmode that does not fit its scheme. Write rediss:// for TLS, or redis:// with \
                 ?sslmode=disable for none.",
            )),
        }
    }
}

/// Whether the connection leaves this machine without encryption.
pub(super) fn is_exposed(address: &ConnectionInfo) -> bool {
    matches!(address.addr(), ConnectionAddr::Tcp(host, _) if !is_local_host(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_beyond_loopback_must_be_asked_for() {
        let check = |url| RedisUrl(Secret::new(url)).check();
        for url in ["redis://localhost", "redis://[::1]/2", "rediss://cache", "redis://:p@cache?sslmode=disable"] {
            assert_eq!(check(url), Ok(()), "{url}");
        }
        for (url, advice) in [
            ("redis://:hunter2@cache", "add ?sslmode=disable"),
            ("valkey://192.0.2.7", "rediss://"),
            ("redis://localhost?sslmode=require", "does not fit"),
            ("rediss://cache?sslmode=disable", "does not fit"),
            ("rediss://cache#insecure", "SSL_CERT_FILE"),
        ] {
            let message = check(url).unwrap_err().message;
            assert!(message.contains(advice) && !message.contains("hunter2"), "{url}: {message}");
        }
    }
}
