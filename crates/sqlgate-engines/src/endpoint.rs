//! Reads a server's URL. No message here quotes the URL, since a malformed one may hold a password anywhere.

use std::collections::BTreeMap;
use std::path::Path;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::driver::Finding;
use crate::error::{Error, Result};
use crate::tls::{SslMode, Tls, TlsRules, is_local_host};

const ESCAPE_ADVICE: &str = "Write it as scheme://user:password@host:port/database. Percent-encode @ : / ? # % in the \
    password (@ is %40), or give the password in the separate password setting, where it needs no escaping.";

/// One URL of the settings, with what goes with it.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub url: &'a str,
    pub password: Option<&'a str>,
    pub ca_file: Option<&'a Path>,
    pub base_dir: &'a Path,
}

/// A server's address and login.
#[derive(Clone)]
pub(crate) struct Endpoint {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
    /// Empty if the URL has none.
    pub user: String,
    pub password: Option<String>,
    /// The path less its first slash: a database, a service or a file. It may be empty.
    pub database: String,
    pub tls: Tls,
    /// The URL sets `sslmode` itself, so no default applies.
    pub has_explicit_ssl_mode: bool,
    /// The driver's own options that the URL sets.
    pub options: BTreeMap<&'static str, String>,
}

impl Endpoint {
    /// Reads `target`. `known` lists the options that the driver takes besides `sslmode` and `sslrootcert`.
    pub fn parse(target: Target<'_>, default_port: u16, known: &[&'static str], rules: TlsRules) -> Result<Self> {
        let url = Url::parse(target.url).map_err(|cause| malformed(&cause.to_string()))?;
        // An unescaped / ? or # in a password ends the authority early, and the real host lands after it.
        let stray_at =
            url.query().unwrap_or("").split('&').any(|pair| pair.split('=').next().unwrap_or("").contains('@'));
        if url.fragment().is_some() || url.path().contains('@') || stray_at {
            return Err(malformed("it has an unescaped reserved character"));
        }
        let host = match url.host() {
            Some(Host::Ipv6(address)) => address.to_string(),
            Some(host) => decode(&host.to_string())?,
            None => return Err(malformed("it has no host")),
        };
        let mut mode = None;
        let mut ca_file = target.ca_file.map(|file| target.base_dir.join(file));
        let mut options = BTreeMap::new();
        for (name, value) in url.query_pairs() {
            if name.eq_ignore_ascii_case("sslmode") {
                mode = Some(SslMode::parse(&value)?);
            } else if name.eq_ignore_ascii_case("sslrootcert") {
                ca_file = ca_file.or_else(|| (value != "system").then(|| target.base_dir.join(&*value)));
                mode = mode.or((value == "system").then_some(SslMode::VerifyFull));
            } else {
                let option = known.iter().find(|option| option.eq_ignore_ascii_case(&name));
                options.insert(*option.ok_or_else(|| unknown_option(known))?, value.into_owned());
            }
        }
        let tls_mode = match mode {
            Some(mode) => mode,
            None => rules.default_mode(&host, ca_file.as_deref(), rules.environment_mode()?),
        };
        Ok(Self {
            host,
            port: url.port().unwrap_or(default_port),
            user: decode(url.username())?,
            password: match target.password {
                Some(password) => Some(password.to_owned()),
                None => url.password().map(decode).transpose()?,
            },
            database: decode(url.path().strip_prefix('/').unwrap_or(url.path()))?,
            tls: Tls::new(tls_mode, ca_file, rules)?,
            has_explicit_ssl_mode: mode.is_some(),
            options,
        })
    }

    /// Whether someone on the network could pose as the server.
    pub fn is_unverified(&self) -> bool {
        !self.tls.verifies && !is_local_host(&self.host)
    }

    /// A warning if someone on the network could pose as the server. `encrypted` only chooses its wording.
    pub fn transport_finding(&self, encrypted: bool) -> Option<Finding> {
        let message = if encrypted {
            "The connection is not verified, so another server could pose as this one"
        } else {
            "The connection is not encrypted"
        };
        let advice =
            "Put sslmode=verify-full in the URL, and sslrootcert=/path/to/ca.pem if the server's CA is private.";
        self.is_unverified().then(|| Finding::warning(message, advice))
    }

    /// Host, port and database, for people to read.
    pub fn address(&self) -> String {
        let (open, close) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        format!("{open}{}{close}:{}/{}", self.host, self.port, self.database)
    }
}

/// Undoes percent-encoding.
pub(crate) fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8().map_err(|_| malformed("an escape in it is not UTF-8"))?;
    if decoded.contains('\0') {
        return Err(malformed("it holds a NUL character"));
    }
    Ok(decoded.into_owned())
}

fn malformed(cause: &str) -> Error {
    Error::settings(format!("The database URL is malformed: {cause}")).hint(ESCAPE_ADVICE)
}

fn unknown_option(known: &[&str]) -> Error {
    let names = [&["sslmode", "sslrootcert"], known].concat().join(", ");
    Error::settings("The database URL has an unknown option").hint(format!("The options after ? are: {names}."))
}
