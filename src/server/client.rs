//! The client of the sync API, for `syncgate check --server` and `syncgate report`.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use super::{credentials, query};
use crate::finding::Report;
use crate::manifest::Source;
use crate::plan::Options;

/// How long to keep coming back to a server that is busy: long enough for a burst of CI jobs to pass.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a server may be silent, when connecting or when pinged during a check, before it is taken for dead.
const SILENCE: Duration = Duration::from_secs(20);
/// What cannot stand in a part's quoted file name.
const IN_FILE_NAME: &AsciiSet = &CONTROLS.add(b'%').add(b'"').add(b'\\').add(b';');

/// A running server.
#[derive(Debug)]
pub struct Client {
    http: hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    url: Url,
    authorization: HeaderValue,
}

impl Client {
    /// Reads the CA and the token. Without a CA, the system's roots are trusted.
    pub fn new(url: &str, ca_file: Option<&Path>, token_file: &Path) -> anyhow::Result<Self> {
        let url = (Url::parse(url).ok().filter(|url| url.scheme() == "https"))
            .context("the server's URL must begin with https://, since a token is sent to it")?;
        let token = credentials::read(token_file)?;
        let mut authorization = (HeaderValue::from_str(&format!("Bearer {}", token.trim())).ok())
            .filter(|_| !token.trim().is_empty())
            .with_context(|| format!("{} must hold one token, on one line", token_file.display()))?;
        authorization.set_sensitive(true);

        let tls = rustls::ClientConfig::builder_with_provider(crate::cluster::provider());
        let tls = tls.with_safe_default_protocol_versions()?;
        let tls = match ca_file {
            Some(file) => tls.with_root_certificates(
                credentials::roots(&credentials::read(file)?).with_context(|| file.display().to_string())?,
            ),
            None => tls.with_native_roots().context("cannot read the system's root certificates")?,
        };
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(SILENCE));
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth()).https_only();
        let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .http2_keep_alive_interval(SILENCE)
            .http2_keep_alive_timeout(SILENCE)
            .build(connector.enable_all_versions().wrap_connector(tcp));
        Ok(Self { http, url, authorization })
    }

    /// Checks a sync there. With a name, the sync stays pending.
    pub async fn check(
        &self,
        name: Option<&str>,
        sources: &[Arc<Source>],
        options: &Options,
    ) -> anyhow::Result<Report> {
        let (method, mut url) = match name {
            Some(name) => (Method::PUT, self.url_of(&["syncs", name])),
            None => (Method::POST, self.url_of(&["check"])),
        };
        url.set_query(Some(&query::encode(options)));
        let boundary = uuid::Uuid::new_v4().simple().to_string();
        let form = (format!("multipart/form-data; boundary={boundary}"), form(sources, &boundary)?.into());
        self.call(method, url, Some(form)).await
    }

    /// The last report of a sync.
    pub async fn report(&self, name: &str) -> anyhow::Result<Report> {
        self.call(Method::GET, self.url_of(&["syncs", name]), None).await
    }

    fn url_of(&self, segments: &[&str]) -> Url {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an https URL has a path").pop_if_empty().push("v1").extend(segments);
        url
    }

    async fn call(&self, method: Method, url: Url, content: Option<(String, Bytes)>) -> anyhow::Result<Report> {
        let server = self.url.origin().ascii_serialization();
        let mut waited = Duration::ZERO;
        loop {
            let request =
                Request::builder().method(&method).uri(url.as_str()).header(AUTHORIZATION, &self.authorization);
            let request = match &content {
                Some((content_type, body)) => request.header(CONTENT_TYPE, content_type).body(Full::new(body.clone())),
                None => request.body(Full::default()),
            };
            let response = self.http.request(request?).await.with_context(|| format!("no answer from {server}"))?;
            let (head, body) = response.into_parts();
            let body = body.collect().await.with_context(|| format!("the answer from {server} broke off"))?.to_bytes();
            match head.status {
                StatusCode::OK | StatusCode::UNPROCESSABLE_ENTITY => {
                    return serde_json::from_slice(&body).map_err(|error| anyhow!("{server} sent no report: {error}"));
                }
                StatusCode::TOO_MANY_REQUESTS if waited < PATIENCE => {
                    let asked = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
                    let pause = Duration::from_secs(asked.unwrap_or(1).max(1)).min(PATIENCE);
                    tokio::time::sleep(pause).await;
                    waited += pause;
                }
                status => {
                    let refusal = serde_json::from_slice::<Value>(&body).unwrap_or_default();
                    ensure!(refusal["message"].is_string(), "{server} answered {status}");
                    bail!("{server} answered {status}: {}", crate::syntax::Json::text(&refusal["message"]));
                }
            }
        }
    }
}

/// One part for each source, so that findings keep their file names.
fn form(sources: &[Arc<Source>], boundary: &str) -> std::io::Result<Vec<u8>> {
    let mut form = Vec::with_capacity(sources.iter().map(|source| source.text().len() + 256).sum());
    for source in sources {
        let name = utf8_percent_encode(source.name(), IN_FILE_NAME);
        write!(form, "--{boundary}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\n")?;
        write!(form, "{}\r\n", source.text())?;
    }
    write!(form, "--{boundary}--\r\n")?;
    Ok(form)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::body;

    #[tokio::test]
    async fn any_file_name_survives_the_form() {
        let names = ["a/b.yaml", "c:\\d \"e\"; name=f.yaml", "g%20\r\n\r\nh", "é.json"];
        let sent = names.map(|name| Source::new(name, b"kind: A\r\n--\n".into()));
        let content_type = HeaderValue::from_static("multipart/form-data; boundary=edge");
        let received = body::sources(Some(content_type), form(&sent, "edge").unwrap()).await.unwrap();
        assert_eq!(received.iter().map(|source| source.name()).collect::<Vec<_>>(), names);
        assert!(received.iter().all(|source| source.text() == sent[0].text()));
    }
}
