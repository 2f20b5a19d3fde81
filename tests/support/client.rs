//! A blocking HTTP client.

use std::error::Error;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use serde_json::Value;

use super::{Issued, PATIENCE, block_on, certificates::client_config};

/// A client of one HTTP or HTTPS server. It keeps its connections open, and clones share them.
#[derive(Clone)]
pub struct Client {
    http: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    base: String,
    token: Option<String>,
}

/// A server's reply.
#[derive(Clone, Debug)]
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// The headers.
    pub headers: http::HeaderMap,
    /// The body.
    pub text: String,
}

impl Client {
    /// A client of `base`, such as `https://127.0.0.1:8443`, that trusts these roots and may present a certificate.
    pub fn new(base: &str, roots_pem: &str, identity: Option<&Issued>) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.enforce_http(false);
        let tls = HttpsConnectorBuilder::new().with_tls_config(client_config(roots_pem, identity));
        let connector = tls.https_or_http().enable_http1().wrap_connector(tcp);
        Self { http: legacy::Client::builder(TokioExecutor::new()).build(connector), base: base.into(), token: None }
    }

    /// The same client, sending a bearer token.
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self.clone() }
    }

    /// Sends any request. `Err` means that no reply came.
    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<Vec<u8>>,
    ) -> Result<Reply, Box<dyn Error>> {
        let mut request = http::Request::builder().method(method).uri(format!("{}{path}", self.base));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = request.body(Full::from(body.into()))?;
        let exchange = async {
            let (head, body) = self.http.request(request).await?.into_parts();
            let text = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
            Ok(Reply { status: head.status.as_u16(), headers: head.headers, text })
        };
        block_on(async { tokio::time::timeout(PATIENCE, exchange).await? })
    }

    /// Sends any request, and panics if no reply comes.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Reply {
        self.try_send(method, path, headers, body).unwrap_or_else(|error| panic!("{method} {path}: {error:?}"))
    }

    /// Sends a GET.
    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    /// POSTs JSON.
    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &[("content-type", "application/json")], body.to_string())
    }

    /// Sends a JSON merge patch.
    #[track_caller]
    pub fn merge_patch(&self, path: &str, patch: &Value) -> Reply {
        self.send("PATCH", path, &[("content-type", "application/merge-patch+json")], patch.to_string())
    }

    /// Sends a DELETE.
    #[track_caller]
    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, &[], "")
    }
}

impl Reply {
    /// Whether the status is 2xx.
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// The body as JSON. Panics unless the status is 2xx.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!(self.is_ok(), "the server answers {}: {}", self.status, self.message());
        self.json()
    }

    /// The `message` of a Kubernetes Status, or else the whole body.
    pub fn message(&self) -> String {
        self.json()["message"].as_str().unwrap_or(&self.text).into()
    }

    /// The `Warning` headers.
    pub fn warnings(&self) -> Vec<String> {
        self.headers.get_all("warning").iter().map(|value| String::from_utf8_lossy(value.as_bytes()).into()).collect()
    }
}
