//! HTTPS clients for what is not the API server, and fetching a schema from a catalogue.

use std::time::Duration;

use bytes::Bytes;
use http::{StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::root_cause;
use super::transport::Reply;

/// The largest published schemas, with their descriptions, are about 2 MB. A webhook's patch is less than an object.
const MAX_BODY: usize = 16 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;

pub(super) type Client = hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

pub(super) fn client(connector: HttpsConnector<HttpConnector>) -> Client {
    hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector)
}

/// The cryptography behind all our TLS.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but kube uses it, and one provider is enough")]
pub fn provider() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// TLS settings that trust these PEM roots, or with none the system's.
pub fn trusting(ca_bundle: &[u8]) -> Result<rustls::ClientConfig, String> {
    let builder = rustls::ClientConfig::builder_with_provider(provider());
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    let builder = if ca_bundle.is_empty() {
        builder.with_native_roots().map_err(|error| error.to_string())?
    } else {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca_bundle).flatten());
        builder.with_root_certificates(roots)
    };
    Ok(builder.with_no_client_auth())
}

/// Sends one request and reads its whole reply.
pub(super) async fn exchange(client: &Client, request: http::Request<Full<Bytes>>) -> Result<Reply, String> {
    let (head, body) = client.request(request).await.map_err(|error| root_cause(&error))?.into_parts();
    let body = Limited::new(body, MAX_BODY).collect().await.map_err(|error| root_cause(&*error))?.to_bytes();
    Ok(Reply { status: head.status, headers: head.headers, body })
}

/// Fetches a URL that the user gave on the command line. `None` means that nothing is there.
pub fn download(url: &str) -> Result<Option<Bytes>, String> {
    let mut url = url::Url::parse(url).map_err(|error| error.to_string())?;
    let builder = HttpsConnectorBuilder::new().with_tls_config(trusting(&[])?);
    let builder = if url.scheme() == "https" { builder.https_only() } else { builder.https_or_http() };
    let follow = async {
        let client = client(builder.enable_http1().build());
        for _ in 0..=MAX_REDIRECTS {
            let request = http::Request::get(url.as_str()).body(Full::default()).map_err(|error| error.to_string())?;
            let reply = exchange(&client, request).await?;
            match (reply.status, reply.headers.get(header::LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok())) {
                (StatusCode::OK, _) => return Ok(Some(reply.body)),
                (StatusCode::NOT_FOUND, _) => return Ok(None),
                (status, Some(next)) if status.is_redirection() => url = next,
                (status, _) => return Err(format!("it answered {status}")),
            }
        }
        Err("it redirects too often".into())
    };
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
    runtime.block_on(async { tokio::time::timeout(TIMEOUT, follow).await }).map_err(|_| "it did not answer in time")?
}
