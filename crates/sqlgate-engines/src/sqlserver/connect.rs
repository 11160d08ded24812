//! Opens a session, with TLS as `sslmode` says, and pins its options.

use std::sync::Arc;

use async_trait::async_trait;
use sqlgate_compiler::schema::Server;
use tiberius::error::Error as TdsError;
use tiberius::{AuthMethod, Config, EncryptionLevel};
use tokio_util::compat::TokioAsyncReadCompatExt;

use super::errors::without_logging;
use super::meter::{Allowance, Metered};
use super::transport::Transport;
use super::{Client, Session, catalog, read};
use crate::driver::{Access, Connection, Connector};
use crate::endpoint::{Endpoint, Target};
use crate::error::{Error, Result};
use crate::tls::{SslMode, Tls, TlsRules, is_local_host};

/// The ANSI options are those of every current client. Without `XACT_ABORT` an error can leave half a write open.
const OPTIONS: &str = "SET QUOTED_IDENTIFIER, ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, CONCAT_NULL_YIELDS_NULL, \
    ARITHABORT, XACT_ABORT, NOCOUNT ON; SET NUMERIC_ROUNDABORT, IMPLICIT_TRANSACTIONS OFF; SET TEXTSIZE 2147483647; \
    SET ROWCOUNT 0";

const CERTIFICATE_NAME: &str = "hostname_in_certificate";

pub(super) fn connector(target: Target<'_>, access: Access) -> Result<Box<dyn Connector>> {
    let endpoint = Endpoint::parse(target, 1433, &[CERTIFICATE_NAME], TlsRules::USUAL)?;
    if endpoint.user.is_empty() {
        return Err(Error::settings("The database URL names no user")
            .hint("Write it as sqlserver://user:password@host:1433/database."));
    }
    Ok(Box::new(SqlServer { endpoint: Arc::new(endpoint), access }))
}

struct SqlServer {
    endpoint: Arc<Endpoint>,
    access: Access,
}

#[async_trait]
impl Connector for SqlServer {
    fn address(&self) -> String {
        self.endpoint.address()
    }

    async fn connect(&self) -> Result<Box<dyn Connection>> {
        let allowance = Allowance::unlimited();
        let (client, encrypted) = without_logging(self.log_in(&allowance)).await?;
        let mut session = Session {
            client,
            allowance,
            endpoint: self.endpoint.clone(),
            access: self.access,
            encrypted,
            server: Server::default(),
            sees_dependencies: false,
            idle: true,
        };
        read::run(&mut session, OPTIONS).await?;
        catalog::load_server(&mut session).await?;
        Ok(Box::new(session))
    }
}

impl SqlServer {
    /// Returns the client and whether it encrypts.
    async fn log_in(&self, allowance: &Allowance) -> Result<(Client, bool)> {
        let Endpoint { host, port, tls, options, has_explicit_ssl_mode, .. } = &*self.endpoint;
        let mut host = host.clone();
        let mut port = *port;
        let mut tls = tls.clone();
        let mut routed = false;
        loop {
            let certificate_name = options.get(CERTIFICATE_NAME).unwrap_or(&host);
            let socket = Transport::open(&host, port, &tls, certificate_name).await?;
            let encrypted = socket.is_encrypted();
            let socket = Metered { socket, allowance: allowance.clone() };
            match Client::connect(self.config(&host), socket.compat()).await {
                Ok(client) => return Ok((client, encrypted)),
                // Azure's gateway sends each client on to the node that has its database.
                Err(TdsError::Routing { host: next, port: next_port }) if !routed => {
                    host = next.split('\\').next().unwrap_or(&next).to_owned();
                    port = next_port;
                    routed = true;
                    // Loopback is unverified by default, but through a tunnel it can redirect to a host on the network.
                    if !has_explicit_ssl_mode && !tls.verifies && !is_local_host(&host) {
                        tls = Tls::new(SslMode::VerifyFull, None, TlsRules::USUAL)?;
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn config(&self, host: &str) -> Config {
        let Endpoint { user, password, database, .. } = &*self.endpoint;
        let mut config = Config::new();
        config.host(host);
        config.application_name("sqlgate");
        config.authentication(AuthMethod::sql_server(user, password.as_deref().unwrap_or("")));
        // `Transport` has already negotiated TLS.
        config.encryption(EncryptionLevel::NotSupported);
        // The pool has the deadlines.
        config.handshake_timeout(None);
        config.command_timeout(None);
        if !database.is_empty() {
            config.database(database);
        }
        config
    }
}
