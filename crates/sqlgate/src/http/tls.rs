//! sqlgate's own TLS. The files are read again when they change, so a renewed certificate needs no restart.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, ensure};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::config::TlsFiles;

pub(crate) struct Tls {
    files: TlsFiles,
    modified: [Option<SystemTime>; 2],
    acceptor: TlsAcceptor,
}

impl Tls {
    pub fn load(files: &TlsFiles) -> anyhow::Result<Self> {
        Ok(Self { modified: modified(files), acceptor: read(files)?, files: files.clone() })
    }

    /// For the next connection. Files that cannot be used, as between the writing of the two, change nothing.
    pub fn acceptor(&mut self) -> TlsAcceptor {
        let modified = modified(&self.files);
        if std::mem::replace(&mut self.modified, modified) != modified {
            match read(&self.files) {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(error) => tracing::warn!("the earlier certificate stays in use: {error:#}"),
            }
        }
        self.acceptor.clone()
    }
}

fn modified(files: &TlsFiles) -> [Option<SystemTime>; 2] {
    [&files.certificate, &files.key].map(|file| file.metadata().and_then(|metadata| metadata.modified()).ok())
}

fn read(files: &TlsFiles) -> anyhow::Result<TlsAcceptor> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem(&files.certificate)?.as_bytes()).collect();
    let chain = chain.unwrap_or_default();
    ensure!(!chain.is_empty(), "tls.certificate: {} holds no certificate in PEM", files.certificate.display());
    // The parser's own message may quote the key.
    let key = PrivateKeyDer::from_pem_slice(pem(&files.key)?.as_bytes()).ok();
    let key = key.with_context(|| format!("tls.key: {} holds no unencrypted key in PEM", files.key.display()))?;
    let mut config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("tls.key must be the key of the first certificate in tls.certificate")?;
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

fn pem(file: &Path) -> anyhow::Result<String> {
    let text = std::fs::read_to_string(file).with_context(|| format!("tls: cannot read {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
