//! The handshake: protocol, password, wire encryption and attachment.

use super::link::{Link, cipher};
use super::srp::{self, Srp};
use super::{Response, Wire, malformed, op};
use crate::endpoint::Endpoint;
use crate::error::{Error, Result};
use crate::firebird::charset::Charset;
use crate::socket;
use crate::tls::{SslMode, WITHOUT_ENCRYPTION};

const PROTOCOLS: [u32; 4] = [13, 15, 16, 17];
const FIREBIRD_PROTOCOL: u32 = 0xffff_8000;
const CONNECT_VERSION: u32 = 3;
const GENERIC_ARCHITECTURE: u32 = 1;
/// Every request is answered at once, in order.
const BATCH_SEND: u32 = 3;
const FIRST_PLUGIN: &str = "Srp256";
/// Best first.
const CIPHERS: [&str; 3] = ["ChaCha64", "ChaCha", "Arc4"];
/// The error of a server whose `WireCrypt` setting does not go with the client's.
const WIRE_CRYPT_MISMATCH: &str = "335545064";

/// Tags of the connect request's identification.
mod identity {
    pub const PLUGIN_DATA: u8 = 7;
    pub const PLUGIN: u8 = 8;
    pub const LOGIN: u8 = 9;
    pub const PLUGINS: u8 = 10;
    pub const ENCRYPTION: u8 = 11;
}

/// Tags of the attach request's parameter block.
mod attach {
    pub const WIDE_VERSION: u8 = 2;
    pub const USER: u8 = 28;
    pub const CHARACTER_SET: u8 = 48;
    pub const ROLE: u8 = 60;
    pub const DIALECT: u8 = 63;
    pub const PROCESS: u8 = 74;
    pub const UTF8_NAMES: u8 = 77;
    pub const PLUGIN_DATA: u8 = 84;
    pub const PLUGINS: u8 = 85;
    pub const PLUGIN: u8 = 86;
}

/// Tags in the server's list of what it can encrypt with.
const KEY_PLUGINS: u8 = 1;
const KEY_NONCE: u8 = 3;

/// The client's side of authentication, over as many plugins as the server tries.
struct Login<'a> {
    endpoint: &'a Endpoint,
    plugin: String,
    srp: Srp,
    session_key: Vec<u8>,
    /// The server's list of the ciphers that it offers, with their nonces.
    keys: Vec<u8>,
}

impl Wire {
    pub async fn open(endpoint: &Endpoint) -> Result<Self> {
        let link = Link::new(socket::connect((endpoint.host.as_str(), endpoint.port)).await?, Charset::of(endpoint)?);
        let mut wire = Self {
            link,
            protocol: 0,
            database: 0,
            statement: 0,
            transaction: None,
            pending_answers: 0,
            ignored_answers: 0,
        };
        let plugin = FIRST_PLUGIN.into();
        let srp = Srp::new().ok_or_else(malformed)?;
        let mut login = Login { endpoint, plugin, srp, session_key: Vec::new(), keys: Vec::new() };
        let (conditional, answer) = wire.connect(&mut login).await.map_err(|error| match error.code.as_deref() {
            Some(WIRE_CRYPT_MISMATCH) if endpoint.tls.mode >= SslMode::Require => no_encryption(),
            _ => error,
        })?;
        // A server that will encrypt takes the proof first. Any other takes it with the attachment.
        if conditional {
            wire.continue_login(&login, &answer);
            let keys = wire.answer_challenges(&mut login).await?.data;
            login.keys.extend(keys);
            wire.encrypt(&login).await?;
        }
        if endpoint.tls.mode >= SslMode::Require && !wire.is_encrypted() {
            return Err(no_encryption());
        }
        let options = login.attach_options(Some(&answer).filter(|_| !conditional))?;
        wire.request(op::ATTACH, 0).put_field(&endpoint.database).put_field(options);
        wire.database = wire.answer_challenges(&mut login).await?.handle;
        wire.request(op::ALLOCATE_STATEMENT, wire.database);
        wire.statement = wire.call().await?.handle;
        Ok(wire)
    }

    /// Agrees on a protocol. Returns whether the login must end before attaching, and our answer to the challenge.
    async fn connect(&mut self, login: &mut Login<'_>) -> Result<(bool, String)> {
        self.link.put(&[op::CONNECT, op::ATTACH, CONNECT_VERSION, GENERIC_ARCHITECTURE]);
        let count = u32::try_from(PROTOCOLS.len()).map_err(|_| malformed())?;
        self.link.put_field(&login.endpoint.database).put(&[count]).put_field(login.identity()?);
        for protocol in PROTOCOLS {
            self.link.put(&[FIREBIRD_PROTOCOL | protocol, GENERIC_ARCHITECTURE, 0, BATCH_SEND, protocol]);
        }
        self.link.flush().await?;
        let conditional = match self.operation().await? {
            op::CONDITIONAL_ACCEPT => true,
            op::ACCEPT_DATA => false,
            op::RESPONSE => return Err(self.response().await?.err().unwrap_or_else(malformed)),
            op::REJECT => {
                return Err(Error::unavailable("The server rejects the connection")
                    .hint("It must be Firebird 3 or later, with Srp or Srp256 in its AuthServer setting."));
            }
            _ => return Err(malformed()),
        };
        self.protocol = self.link.number().await? & 0xff;
        let _architecture_and_type = self.link.padded(8).await?;
        let challenge = self.link.field().await?;
        let plugin = self.link.text().await?;
        let _authenticated = self.link.number().await?;
        login.keys.extend(self.link.field().await?);
        Ok((conditional, login.answer(plugin, &challenge)?))
    }

    fn continue_login(&mut self, login: &Login<'_>, answer: &str) {
        self.link.put(&[op::CONTINUE_AUTH]).put_field(answer).put_field(&login.plugin);
        self.link.put_field(srp::PLUGINS).put_field([]);
    }

    /// Sends what is queued, and answers challenges until a [`Response`] comes.
    async fn answer_challenges(&mut self, login: &mut Login<'_>) -> Result<Response> {
        loop {
            self.link.flush().await?;
            match self.operation().await? {
                op::RESPONSE => return self.response().await?,
                op::CONTINUE_AUTH => {
                    let challenge = self.link.field().await?;
                    let plugin = self.link.text().await?;
                    let _plugins = self.link.field().await?;
                    login.keys.extend(self.link.field().await?);
                    let answer = login.answer(plugin, &challenge)?;
                    self.continue_login(login, &answer);
                }
                _ => return Err(malformed()),
            }
        }
    }

    /// Turns on the best cipher that the server offers, if there is one.
    async fn encrypt(&mut self, login: &Login<'_>) -> Result<()> {
        let offered = |plugin: &str| {
            let mut names = login.key_items(KEY_PLUGINS).flat_map(|names| names.split(|byte| b" ,".contains(byte)));
            names.any(|name| name == plugin.as_bytes())
        };
        let make = |plugin: &str| {
            let mut nonces = login.key_items(KEY_NONCE);
            let nonce = nonces.find_map(|item| item.strip_prefix(plugin.as_bytes())?.strip_prefix(&[0]));
            cipher(plugin, &login.session_key, nonce.unwrap_or_default())
        };
        let usable = CIPHERS.into_iter().filter(|plugin| offered(plugin) && !login.session_key.is_empty());
        let best = { usable }.find_map(|plugin| Some((plugin, make(plugin)?, make(plugin)?)));
        let Some((plugin, sending, receiving)) = best else { return Ok(()) };
        self.link.put(&[op::CRYPT]).put_field(plugin).put_field("Symmetric").flush().await?;
        self.link.encrypt(sending, receiving);
        self.call().await.map(drop)
    }
}

fn no_encryption() -> Error {
    Error::unavailable("The server does not offer wire encryption, which this connection demands")
        .hint(format!("Set WireCrypt = Enabled in its firebird.conf. {WITHOUT_ENCRYPTION}"))
}

impl Login<'_> {
    fn identity(&self) -> Result<Vec<u8>> {
        let encryption = match self.endpoint.tls.mode {
            SslMode::Disable => 0,
            SslMode::Prefer => 1,
            _ => 2,
        };
        let mut items = vec![
            (identity::LOGIN, self.endpoint.user.as_bytes().to_vec()),
            (identity::PLUGIN, self.plugin.as_bytes().to_vec()),
            (identity::PLUGINS, srp::PLUGINS.as_bytes().to_vec()),
            (identity::ENCRYPTION, vec![encryption, 0, 0, 0]),
        ];
        for (index, part) in (0..=u8::MAX).zip(self.srp.public_hex().as_bytes().chunks(254)) {
            items.push((identity::PLUGIN_DATA, [&[index], part].concat()));
        }
        let mut block = Vec::new();
        for (tag, value) in items {
            let length = u8::try_from(value.len()).map_err(|_| Error::settings("The user name is too long"))?;
            block.extend([tag, length].into_iter().chain(value));
        }
        Ok(block)
    }

    fn attach_options(&self, answer: Option<&String>) -> Result<Vec<u8>> {
        let mut items: Vec<(u8, &[u8])> = vec![
            (attach::UTF8_NAMES, b""),
            (attach::CHARACTER_SET, Charset::of(self.endpoint)?.name.as_bytes()),
            (attach::DIALECT, &[3]),
            (attach::PROCESS, b"sqlgate"),
            (attach::USER, self.endpoint.user.as_bytes()),
        ];
        items.extend(self.endpoint.options.get("role").map(|role| (attach::ROLE, role.as_bytes())));
        if let Some(answer) = answer {
            items.push((attach::PLUGIN, self.plugin.as_bytes()));
            items.push((attach::PLUGINS, srp::PLUGINS.as_bytes()));
            items.push((attach::PLUGIN_DATA, answer.as_bytes()));
        }
        let mut block = vec![attach::WIDE_VERSION];
        for (tag, value) in items {
            block.push(tag);
            block.extend(u32::try_from(value.len()).map_err(|_| malformed())?.to_le_bytes());
            block.extend(value);
        }
        Ok(block)
    }

    /// Our proof, or our public key if the server has turned to another plugin and has no challenge yet.
    fn answer(&mut self, plugin: String, challenge: &[u8]) -> Result<String> {
        if !plugin.is_empty() {
            self.plugin = plugin;
        }
        if srp::algorithm(&self.plugin).is_none() {
            return Err(Error::unavailable(format!("The server asks for the authentication plugin {}", self.plugin))
                .hint("Only Srp and Srp256 are supported. Create the user with USING PLUGIN Srp."));
        }
        if challenge.is_empty() {
            return Ok(self.srp.public_hex());
        }
        let user = &self.endpoint.user;
        let quoted = user.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
        let account = quoted.map_or_else(|| user.to_ascii_uppercase(), |name| name.replace("\"\"", "\""));
        let password = self.endpoint.password.as_deref().unwrap_or("");
        let proof = self.srp.prove(&self.plugin, &account, password, challenge).ok_or_else(malformed)?;
        self.session_key = proof.session_key;
        Ok(proof.hex)
    }

    fn key_items(&self, wanted: u8) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.keys.as_slice();
        let items = std::iter::from_fn(move || {
            let ([tag, length], after) = rest.split_first_chunk()?;
            let value;
            (value, rest) = after.split_at_checked((*length).into())?;
            Some((*tag, value))
        });
        items.filter(move |(tag, _)| *tag == wanted).map(|(_, value)| value)
    }
}
