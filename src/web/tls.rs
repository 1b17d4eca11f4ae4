//! HTTPS, for a server with no proxy in front.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;
use tracing::{info, warn};

use crate::config::WebSettings;

const HANDSHAKE: Duration = Duration::from_secs(10);

type Connection = (TlsStream<TcpStream>, SocketAddr);

/// A certificate with its key, read again whenever either file changes.
pub struct Identity {
    files: [PathBuf; 2],
    changed_at: [Option<SystemTime>; 2],
    acceptor: TlsAcceptor,
}

impl Identity {
    pub fn load(settings: &WebSettings) -> Result<Option<Self>> {
        let files = match (&settings.ssl_cert_file, &settings.ssl_key_file) {
            (None, None) => return Ok(None),
            (Some(certificate), Some(key)) => [certificate.clone(), key.clone()],
            _ => bail!("HTTPS needs both --ssl-cert-file and --ssl-key-file"),
        };
        Ok(Some(Self { changed_at: changed_at(&files), acceptor: read(&files)?, files }))
    }

    pub fn guard(self, tcp: TcpListener) -> TlsListener {
        TlsListener { tcp, identity: self, handshakes: JoinSet::new() }
    }

    /// A renewal writes two files, so for a moment they may not fit. The old pair serves until they do.
    fn current(&mut self) -> TlsAcceptor {
        let now = changed_at(&self.files);
        if now != self.changed_at {
            self.changed_at = now;
            match read(&self.files) {
                Ok(renewed) => {
                    info!("serving a new certificate");
                    self.acceptor = renewed;
                }
                Err(error) => warn!("keeping the old certificate: {error:#}"),
            }
        }
        self.acceptor.clone()
    }
}

fn changed_at(files: &[PathBuf; 2]) -> [Option<SystemTime>; 2] {
    files.each_ref().map(|file| file.metadata().and_then(|about| about.modified()).ok())
}

fn read([certificate, key]: &[PathBuf; 2]) -> Result<TlsAcceptor> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .context("cannot read --ssl-cert-file")?;
    ensure!(!chain.is_empty(), "--ssl-cert-file holds no PEM certificate");
    // The parser's errors can quote the file.
    let key = std::fs::read(key).context("cannot read --ssl-key-file")?;
    let key = PrivateKeyDer::from_pem_slice(&key)
        .ok()
        .context("--ssl-key-file holds no PEM private key, or one that needs a passphrase")?;
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("--ssl-key-file does not go with the first certificate in --ssl-cert-file")?;
    Ok(Arc::new(config).into())
}

/// Shakes hands on the side, so that a client that stalls holds up no other.
pub struct TlsListener {
    tcp: TcpListener,
    identity: Identity,
    handshakes: JoinSet<Option<Connection>>,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> Connection {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.tcp) => {
                    let handshake = timeout(HANDSHAKE, self.identity.current().accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = ended {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
