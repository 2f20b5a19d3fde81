//! The serving certificate, and the proof that a review is the API server's: from files, or made by the server itself.
//!
//! A change applies to new connections. Open ones carry on.

mod managed;
mod rotation;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use subtle::{Choice, ConstantTimeEq};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use x509_parser::extensions::GeneralName;

use self::managed::Manager;
use super::args;
use super::logging::Trouble;
use crate::cluster::{Cluster, provider};

/// Files are polled, since the kubelet swaps a mounted Secret by a symbolic link, which file events easily miss.
const FILE_POLL: Duration = Duration::from_secs(1);

/// What a new connection is served with.
pub(super) struct Tls {
    pub acceptor: TlsAcceptor,
    /// When the certificate expires, in seconds since 1970.
    expiry: i64,
    client_names: Vec<String>,
}

/// The PEM texts that a [`Tls`] is built from.
#[derive(Clone, Default, PartialEq)]
struct Pems {
    certificate_and_key: Option<(String, String)>,
    client_ca: Option<String>,
}

pub(super) struct Credentials {
    flags: args::Tls,
    manager: Option<Manager>,
    pems: Mutex<Pems>,
    tls: watch::Sender<Option<Arc<Tls>>>,
    path_secrets: watch::Sender<Vec<String>>,
}

impl Credentials {
    /// Reads the files. At the start a bad one is an error; later it is logged, and the last good one stays in use.
    pub fn load(flags: &args::Tls, cluster: &Cluster) -> anyhow::Result<Self> {
        let credentials = Self {
            flags: flags.clone(),
            manager: Manager::new(flags, cluster),
            pems: Mutex::default(),
            tls: watch::Sender::default(),
            path_secrets: watch::Sender::default(),
        };
        credentials.read_files()?;
        Ok(credentials)
    }

    /// The settings for new connections. They are `None` until a managed certificate has arrived.
    pub fn tls(&self) -> watch::Receiver<Option<Arc<Tls>>> {
        self.tls.subscribe()
    }

    /// When the certificate expires, in seconds since 1970.
    pub fn expiry(&self) -> Option<i64> {
        self.tls.borrow().as_ref().map(|tls| tls.expiry)
    }

    /// Whether the server has all that it was told to manage.
    pub fn loaded(&self) -> bool {
        let awaits_path_secret = self.manager.as_ref().is_some_and(Manager::makes_path_secrets);
        self.expiry().is_some() && !(awaits_path_secret && self.path_secrets.borrow().is_empty())
    }

    /// Compares with every current secret, in a time that does not depend on how much of one is right.
    pub fn is_path_secret(&self, offered: &[u8]) -> bool {
        let secrets = self.path_secrets.borrow();
        secrets.iter().fold(Choice::from(0), |found, secret| found | secret.as_bytes().ct_eq(offered)).into()
    }

    /// Reloads the files whenever they change.
    pub async fn follow_files(&self) {
        let mut trouble = Trouble::new("the credentials in files cannot be reloaded; the last good ones stay in use");
        loop {
            tokio::time::sleep(FILE_POLL).await;
            trouble.note(self.read_files());
        }
    }

    /// Makes, renews and publishes what `--managed-secret` asks for.
    pub async fn manage(&self) {
        if let Some(manager) = &self.manager {
            manager.run(self).await;
        }
    }

    fn read_files(&self) -> anyhow::Result<()> {
        let read_if_named = |file: &Option<PathBuf>| file.as_deref().map(read).transpose();
        let secrets = self.flags.webhook_secret_file.as_deref().map(path_secrets).transpose();
        if let Ok(Some(secrets)) = &secrets {
            self.path_secrets.send_replace(secrets.clone());
        }
        let supplied = read_if_named(&self.flags.tls_cert)?.zip(read_if_named(&self.flags.tls_key)?);
        let client_ca = read_if_named(&self.flags.client_ca)?;
        self.change(|pems| {
            pems.client_ca = client_ca;
            pems.certificate_and_key = supplied.or(pems.certificate_and_key.take());
        })?;
        secrets.map(drop)
    }

    fn change(&self, edit: impl FnOnce(&mut Pems)) -> anyhow::Result<()> {
        let mut current = self.pems.lock().unwrap_or_else(PoisonError::into_inner);
        let mut pems = current.clone();
        edit(&mut pems);
        if let Some((certificate, key)) = pems.certificate_and_key.as_ref().filter(|_| pems != *current) {
            let tls = Tls::new(certificate, key, pems.client_ca.as_deref(), &self.flags.client_name)?;
            tracing::info!(expires = tls.expiry, "certificate loaded");
            self.tls.send_replace(Some(Arc::new(tls)));
        }
        *current = pems;
        Ok(())
    }
}

impl Tls {
    fn new(certificate: &str, key: &str, client_ca: Option<&str>, client_names: &[String]) -> anyhow::Result<Self> {
        let chain = certificates(certificate).context("--tls-cert")?;
        let (_, leaf) = x509_parser::parse_x509_certificate(&chain[0]).context("--tls-cert")?;
        let expiry = leaf.validity().not_after.timestamp();
        // The parser's own error can quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok().context("--tls-key holds no PEM private key")?;
        let verifier = match client_ca {
            Some(pem) => {
                let roots = Arc::new(roots(pem).context("--client-ca")?);
                // Callers with a token bring no certificate.
                WebPkiClientVerifier::builder_with_provider(roots, provider()).allow_unauthenticated().build()?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, key)
            .context("--tls-key cannot be used with --tls-cert")?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self { acceptor: Arc::new(config).into(), expiry, client_names: client_names.into() })
    }

    /// Whether a client's chain, which the handshake has verified, names the API server. A cluster's CA also signs the
    /// certificates of nodes and people.
    pub fn is_api_server(&self, chain: &[CertificateDer<'_>]) -> bool {
        let Some(Ok((_, leaf))) = chain.first().map(|der| x509_parser::parse_x509_certificate(der)) else {
            return false;
        };
        let alternatives = leaf.subject_alternative_name().ok().flatten();
        let dns_names =
            alternatives.iter().flat_map(|names| &names.value.general_names).filter_map(|name| match name {
                GeneralName::DNSName(name) => Some(*name),
                _ => None,
            });
        let common_names = leaf.subject().iter_common_name().filter_map(|name| name.as_str().ok());
        common_names.chain(dns_names).any(|name| self.client_names.iter().any(|allowed| allowed == name))
    }
}

/// The text of a small file, without the byte order mark that some editors add.
pub(super) fn read(file: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn path_secrets(file: &Path) -> anyhow::Result<Vec<String>> {
    let secrets: Vec<_> = read(file)?.split_whitespace().map(String::from).collect();
    ensure!(!secrets.is_empty(), "{} holds no secret", file.display());
    Ok(secrets)
}

fn certificates(pem: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|found| !found.is_empty()).context("expected certificates in PEM form")
}

pub(super) fn roots(pem: &str) -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    certificates(pem)?.into_iter().try_for_each(|certificate| roots.add(certificate))?;
    Ok(roots)
}
