//! Argo CD's REST API. Every call is a GET.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Host, Url};

use super::{Application, Error, Operation, Revisions};
use crate::cluster::{root_cause, trusting};
use crate::manifest::MAX_SOURCE_BYTES;
use crate::syntax::Json;

/// Argo CD gives its repository server 60 s, and a rendering command 90 s.
const TIMEOUT: Duration = Duration::from_secs(100);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The pauses, in milliseconds, in which Argo CD's cache of Applications may catch up. It is usually a few behind.
const PAUSES: [u64; 7] = [10, 40, 100, 250, 500, 1000, 3000];

/// The flags that say where Argo CD's API is.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "argocd")]
pub struct Endpoint {
    /// The URL of Argo CD's API server. Plain HTTP is allowed only on loopback
    #[arg(long, value_name = "URL", value_parser = parse_url)]
    argocd_server: Option<Url>,
    /// A file that holds a token of an Argo CD account. It is read again for each call
    #[arg(long, value_name = "FILE", requires = "argocd_server")]
    argocd_token_file: Option<PathBuf>,
    /// The certificate of Argo CD's API server, or its CA [default: the system's roots]
    #[arg(long, value_name = "FILE", requires = "argocd_server")]
    argocd_ca: Option<PathBuf>,
}

fn parse_url(text: &str) -> Result<Url, String> {
    let url =
        Url::parse(text).map_err(|error| format!("{error}; expected a URL such as https://argocd.example.com"))?;
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    match url.scheme() {
        "https" => Ok(url),
        "http" if is_loopback => Ok(url),
        _ => Err("it must begin with https://, since a token is sent to it; http:// is for loopback only".into()),
    }
}

impl Endpoint {
    /// The API, if the flags name one. This reads the files, to fail early, and sends nothing.
    pub fn api(&self) -> Result<Option<Api>, Error> {
        let Some(url) = self.argocd_server.clone() else { return Ok(None) };
        let api = Api { url, token_file: self.argocd_token_file.clone(), ca_file: self.argocd_ca.clone() };
        api.authorization().and(api.client()).map(|_| Some(api))
    }
}

/// Argo CD's API. It keeps no connection and no file's content, so a renewed token or certificate counts at once.
#[derive(Debug)]
pub struct Api {
    url: Url,
    token_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
}

/// A reply that is no success.
struct Failure(StatusCode, String);

impl Api {
    /// An Application. Without a namespace, it is in Argo CD's own.
    pub async fn application(&self, namespace: Option<&str>, name: &str) -> Result<Application, Error> {
        let query = Vec::from_iter(namespace.map(|namespace| ("appNamespace", namespace)));
        self.read(&["applications", name], &query, "applications").await.map(Application::new)
    }

    /// An AppProject with the rules of global projects merged in, and its own clusters.
    pub(super) async fn project(&self, name: &str) -> Result<Value, Error> {
        self.read(&["projects", name, "detailed"], &[], "projects").await
    }

    /// The registered cluster that has this `server` or `name`.
    pub(super) async fn cluster(&self, key: &str, value: &str) -> Result<Value, Error> {
        let mut list: Value = self.read(&["clusters"], &[(key, value)], "clusters").await?;
        match list["items"].items() {
            [_] => Ok(list["items"][0].take()),
            [] => {
                Err(Error::Api(format!("Argo CD knows no cluster {value}, or the token lacks `clusters, get` on it")))
            }
            _ => Err(Error::Api(format!("Argo CD has several clusters called {value}"))),
        }
    }

    pub(super) async fn settings(&self) -> Result<Value, Error> {
        self.read(&["settings"], &[], "settings").await
    }

    /// The manifests that an operation would choose from, each as JSON.
    pub(super) async fn manifests(
        &self,
        application: &Application,
        operation: &Operation,
    ) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Rendered {
            manifests: Option<Vec<String>>,
        }
        let (namespace, name) = (application.namespace(), application.name());
        if !operation.local_manifests.is_empty() {
            // Argo CD shows an Application only if its project admits Applications from that namespace.
            self.application(Some(namespace), name).await?;
            return Ok(operation.local_manifests.clone());
        }
        self.await_cached(application).await?;
        let mut query = vec![("appNamespace", namespace)];
        let positions: Vec<String> = (1..=application.sources().len()).map(|position| position.to_string()).collect();
        match &operation.revisions {
            Revisions::One(revision) => query.push(("revision", revision)),
            Revisions::BySource(revisions) => {
                for (position, revision) in positions.iter().zip(revisions).filter(|(_, given)| !given.is_empty()) {
                    query.extend([("sourcePositions", position.as_str()), ("revisions", revision)]);
                }
            }
        }
        match self.get::<Rendered>(&["applications", name, "manifests"], &query).await? {
            Ok(rendered) => Ok(rendered.manifests.unwrap_or_default()),
            Err(failure @ Failure(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _)) => {
                Err(failure.into_error("applications"))
            }
            Err(Failure(_, message)) if message.contains("to a commit SHA") => {
                Err(Error::Api("Argo CD could not render the manifests: the repository has no such revision".into()))
            }
            Err(_) => Err(Error::Render),
        }
    }

    /// Waits until the cache that manifests are rendered from has this Application's spec. The list shows that cache.
    async fn await_cached(&self, application: &Application) -> Result<(), Error> {
        let query = [("appNamespace", application.namespace()), ("name", application.name())];
        let mut is_listed = false;
        for pause in PAUSES {
            let list: Value = self.read(&["applications"], &query, "applications").await?;
            if list["items"].items().iter().any(|cached| application.renders_like(cached)) {
                return Ok(());
            }
            is_listed = !list["items"].items().is_empty();
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        Err(Error::Api(match is_listed {
            true => "Argo CD's API has another spec of this Application than the cluster has".into(),
            false => "Argo CD's API does not list this Application; the token needs `applications, get` on it".into(),
        }))
    }

    async fn read<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)], of: &str) -> Result<T, Error> {
        self.get(path, query).await?.map_err(|failure| failure.into_error(of))
    }

    async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Result<T, Failure>, Error> {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(["api", "v1"]).extend(path);
        url.query_pairs_mut().extend_pairs(query);
        let mut request = http::Request::get(url.as_str());
        if let Some(authorization) = self.authorization()? {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let client = self.client()?;
        let exchange = async {
            let (head, body) = client.request(request.body(Empty::new())?).await?.into_parts();
            Ok((head.status, Limited::new(body, MAX_SOURCE_BYTES).collect().await?.to_bytes()))
        };
        let origin = self.url.origin().ascii_serialization();
        let silent = |cause: String| Error::Api(format!("no answer from Argo CD at {origin}: {cause}"));
        let (status, body) = (tokio::time::timeout(TIMEOUT, exchange).await)
            .map_err(|_| silent(format!("waited {TIMEOUT:?}")))?
            .map_err(|error: Box<dyn std::error::Error + Send + Sync>| silent(root_cause(&*error)))?;
        if !status.is_success() {
            let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
            return Ok(Err(Failure(status, reply["message"].text().into())));
        }
        serde_json::from_slice(&body)
            .map(Ok)
            .map_err(|_| Error::Api(format!("{origin} does not answer as Argo CD does")))
    }

    fn authorization(&self) -> Result<Option<HeaderValue>, Error> {
        let Some(file) = &self.token_file else { return Ok(None) };
        let text = encoding_rs::UTF_8.decode(&read_file(file)?).0.trim().to_owned();
        let mut value = (HeaderValue::try_from(format!("Bearer {text}")).ok().filter(|_| !text.is_empty()))
            .ok_or_else(|| Error::Api(format!("{} must hold one token, on one line", file.display())))?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    fn client(&self) -> Result<Client<HttpsConnector<HttpConnector>, Empty<Bytes>>, Error> {
        let roots = match &self.ca_file {
            Some(file) => read_file(file)?,
            // Plain HTTP needs no roots, and the system may have none.
            None if self.url.scheme() == "http" => b"\n".into(),
            None => Vec::new(),
        };
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let tls = HttpsConnectorBuilder::new().with_tls_config(trusting(&roots).map_err(Error::Api)?);
        Ok(Client::builder(TokioExecutor::new()).build(tls.https_or_http().enable_http1().wrap_connector(tcp)))
    }
}

fn read_file(file: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(file).map_err(|error| Error::Api(format!("cannot read {}: {error}", file.display())))
}

impl Failure {
    fn into_error(self, resource: &str) -> Error {
        Error::Api(match self {
            Self(StatusCode::UNAUTHORIZED, _) => "Argo CD does not accept the token (--argocd-token-file)".into(),
            Self(StatusCode::FORBIDDEN, _) => {
                format!("Argo CD denies access: either the token lacks `{resource}, get`, or there is no such object")
            }
            Self(status, _) if status.is_redirection() => {
                format!("Argo CD answered {status}; check the scheme and path of --argocd-server")
            }
            Self(status, message) => format!("Argo CD answered {status} when asked for {resource}: {message}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_travels_in_the_clear_only_on_loopback() {
        for url in ["https://argocd.example.com/cd", "http://127.0.0.1:8080", "http://localhost", "http://[::1]:80"] {
            assert!(parse_url(url).is_ok(), "{url}");
        }
        for url in ["http://argocd-server.argocd.svc", "http://localhost.example.com", "argocd:443", "argocd"] {
            assert!(parse_url(url).is_err(), "{url}");
        }
    }
}
