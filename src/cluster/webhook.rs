//! Calling a live admission webhook as the API server would.

use std::sync::Arc;

use bytes::Bytes;
use http::header;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use rustls::pki_types::ServerName;
use serde_json::Value;

use super::download::{Client, client, exchange, trusting};
use super::transport::{JSON, Reply, Request};
use super::{Cluster, Place, is_path_segment};
use crate::admission::webhook::{Address, Webhook};
use crate::syntax::Json;

/// Connection pools, by the name to verify and the roots to trust.
pub(super) struct Clients(moka::sync::Cache<(String, Vec<u8>), Client>);

impl Default for Clients {
    fn default() -> Self {
        // Clusters have tens of webhooks, not hundreds.
        Self(moka::sync::Cache::new(256))
    }
}

impl Cluster {
    /// Posts a review to a webhook that the cluster holds, and returns its reply. The error names no URL path, which
    /// may be a secret.
    pub async fn call_webhook(&self, webhook: &Webhook, review: &Value) -> Result<Bytes, String> {
        self.count(|counters| &counters.webhook_calls);
        let query = format!("?timeout={}s", webhook.timeout.as_secs());
        let reply = match &webhook.address {
            Address::Url(url) => {
                let host =
                    url::Url::parse(url).ok().and_then(|url| Some(url.host_str()?.trim_matches(['[', ']']).to_owned()));
                self.post(&format!("{url}{query}"), host.unwrap_or_default(), webhook, review).await?
            }
            Address::Service { namespace, name, port, path } if self.is_around_us() => {
                let dns_name = format!("{name}.{namespace}.svc");
                let host = self.service_host(namespace, name).await.unwrap_or_else(|| dns_name.clone());
                self.post(
                    &format!("https://{host}:{port}/{}{query}", path.trim_start_matches('/')),
                    dns_name,
                    webhook,
                    review,
                )
                .await?
            }
            Address::Service { namespace, name, port, path } => {
                if !is_path_segment(namespace) || !is_path_segment(name) {
                    return Err("its Service has no valid name".into());
                }
                let path = format!(
                    "/api/v1/namespaces/{namespace}/services/https:{name}:{port}/proxy/{}{query}",
                    path.trim_start_matches('/')
                );
                let reply = self.send_once(&Request::post(&path, review)).await?;
                if !reply.status.is_success() {
                    return Err(format!("through the API server's proxy: {}", reply.error()));
                }
                reply
            }
        };
        if reply.status.is_success() { Ok(reply.body) } else { Err(format!("it answered {}", reply.status)) }
    }

    /// Whether this process runs inside this cluster, where its Services can be dialled.
    fn is_around_us(&self) -> bool {
        let host = self.shared.config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
        std::env::var("KUBERNETES_SERVICE_HOST").is_ok_and(|own| own == host || host == "kubernetes.default.svc")
    }

    /// The address that the API server dials for a Service, if the caller may read it.
    async fn service_host(&self, namespace: &str, name: &str) -> Option<String> {
        let service = self.get(Place { api_version: "v1", plural: "services", namespace, name }).await.ok()??;
        match service["spec"]["clusterIP"].text().parse() {
            Ok(std::net::IpAddr::V4(ip)) => Some(ip.to_string()),
            Ok(std::net::IpAddr::V6(ip)) => Some(format!("[{ip}]")),
            Err(_) => service["spec"]["externalName"].as_str().map(Into::into),
        }
    }

    async fn post(&self, url: &str, server_name: String, webhook: &Webhook, review: &Value) -> Result<Reply, String> {
        let key = (server_name, webhook.ca_bundle.clone());
        let client = self.shared.webhooks.0.try_get_with_by_ref(&key, || pool(&key.0, &key.1));
        let client = client.map_err(Arc::unwrap_or_clone)?;
        let request = http::Request::post(url).header(header::CONTENT_TYPE, JSON).header(header::ACCEPT, JSON);
        let request = request.body(review.to_string().into()).map_err(|_| "its address is not a valid URL")?;
        let reply = tokio::time::timeout(webhook.timeout, exchange(&client, request)).await;
        reply.map_err(|_| format!("no answer in {} s", webhook.timeout.as_secs()))?
    }
}

fn pool(server_name: &str, ca_bundle: &[u8]) -> Result<Client, String> {
    let name = ServerName::try_from(server_name.to_owned()).map_err(|error| error.to_string())?;
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(trusting(ca_bundle)?)
        .https_only()
        .with_server_name_resolver(FixedServerNameResolver::new(name));
    let mut tcp = hyper_util::client::legacy::connect::HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    Ok(client(connector.enable_http1().wrap_connector(tcp)))
}
