//! Keeping the keyring in a Secret, and its public half in the webhook configuration.
//!
//! Every replica does the same, and each write names the version that it read, so of two that race one wins and the
//! other takes up the result.

use std::time::Duration;

use anyhow::{Context, anyhow};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{ValidatingWebhookConfiguration, WebhookClientConfig};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, Patch, PatchParams};
use serde_json::json;

use super::Credentials;
use super::rotation::{Keyring, Wanted};
use crate::cluster::Cluster;
use crate::server::logging::Trouble;
use crate::server::{args, now, own};

/// The Secret's key for the keyring. A new format would take a new key.
const KEYRING: &str = "keyring.v1.json";
/// The longest pause between rounds, and so the longest that a reapplied webhook configuration goes unmended.
const MAX_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Manager {
    wanted: Wanted,
    secrets: Api<Secret>,
    secret: String,
    configurations: Api<ValidatingWebhookConfiguration>,
    configuration: Option<String>,
    /// Whether the API server proves itself by its certificate alone, so that the path needs no secret.
    plain_path: bool,
}

impl Manager {
    pub fn new(flags: &args::Tls, cluster: &Cluster) -> Option<Self> {
        let (namespace, secret) = flags.managed_secret.clone()?;
        let secret_is_supplied = flags.webhook_secret_file.is_some();
        Some(Self {
            wanted: Wanted {
                names: flags.tls_name.clone(),
                // Beside a client certificate, a path secret would only be a weaker way in.
                path_secret: !secret_is_supplied && flags.client_ca.is_none(),
                lifetime: flags.tls_lifetime,
                ca_lifetime: flags.ca_lifetime,
            },
            secrets: Api::namespaced(cluster.own_client(), &namespace),
            secret,
            configurations: Api::all(cluster.own_client()),
            configuration: flags.webhook_configuration.clone(),
            plain_path: !secret_is_supplied && flags.client_ca.is_some(),
        })
    }

    pub fn makes_path_secrets(&self) -> bool {
        self.wanted.path_secret
    }

    pub async fn run(&self, credentials: &Credentials) {
        // Ten rounds fit in the sixth of a life for which old and new overlap on either side of a change.
        let pause = (self.wanted.lifetime.min(self.wanted.ca_lifetime) / 60).min(MAX_PAUSE);
        let mut trouble = Trouble::new("the managed credentials cannot be brought up to date");
        loop {
            let done = trouble.note(self.round(credentials).await);
            tokio::time::sleep(if done { pause } else { pause.min(Duration::from_secs(1)) }).await;
        }
    }

    async fn round(&self, credentials: &Credentials) -> anyhow::Result<()> {
        // The configuration is read first. A replica that then stalls holds an old version of it, and so cannot write
        // an old keyring over a newer one.
        let configuration = match &self.configuration {
            Some(name) => Some(own::request(self.configurations.get(name)).await),
            None => None,
        };
        let keyring = self.keyring().await.with_context(|| format!("Secret {}", self.secret))?;
        if self.wanted.path_secret {
            credentials.path_secrets.send_replace(keyring.path_secrets());
        }
        if !self.wanted.names.is_empty() {
            credentials.change(|pems| pems.certificate_and_key = keyring.certificate_and_key())?;
        }
        let Some((name, configuration)) = self.configuration.as_ref().zip(configuration) else { return Ok(()) };
        let published = async { self.publish(name, configuration?, &keyring).await };
        published.await.with_context(|| format!("ValidatingWebhookConfiguration {name}"))
    }

    /// The stored keyring, brought up to date.
    async fn keyring(&self) -> anyhow::Result<Keyring> {
        loop {
            let secret = match own::request(self.secrets.get_opt(&self.secret)).await? {
                Some(secret) => secret,
                // Unlike a POST, an apply can be granted for one name. Being empty, it undoes nothing if it comes second.
                None => {
                    let empty =
                        Patch::Apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": self.secret}}));
                    own::request(self.secrets.patch(&self.secret, &PatchParams::apply("syncgate"), &empty)).await?
                }
            };
            let stored = match secret.data.as_ref().and_then(|data| data.get(KEYRING)) {
                Some(bytes) => serde_json::from_slice(&bytes.0)
                    .map_err(|_| anyhow!("its {KEYRING} is unreadable; delete the Secret to start afresh"))?,
                None => Keyring::default(),
            };
            let mut keyring = stored.clone();
            keyring.advance(&self.wanted, now())?;
            if keyring == stored {
                return Ok(keyring);
            }
            let patch = Patch::Merge(json!({
                "metadata": {"resourceVersion": secret.metadata.resource_version},
                "data": {KEYRING: ByteString(serde_json::to_vec(&keyring)?), "ca.crt": ByteString(keyring.ca_bundle().into())},
            }));
            match own::request(self.secrets.patch(&self.secret, &PatchParams::default(), &patch)).await {
                Ok(_) => {
                    tracing::info!("managed credentials renewed");
                    return Ok(keyring);
                }
                Err(failure) if failure.is_conflict() => {}
                Err(failure) => return Err(failure.into()),
            }
        }
    }

    async fn publish(
        &self,
        name: &str,
        stored: ValidatingWebhookConfiguration,
        keyring: &Keyring,
    ) -> anyhow::Result<()> {
        let mut changes = Vec::new();
        for webhook in stored.webhooks.unwrap_or_default() {
            let config = self.client_config(webhook.client_config.clone(), keyring)?;
            if config != webhook.client_config {
                changes.push(json!({"name": webhook.name, "clientConfig": config}));
            }
        }
        if changes.is_empty() {
            return Ok(());
        }
        let patch = json!({"metadata": {"resourceVersion": stored.metadata.resource_version}, "webhooks": changes});
        let params = PatchParams { field_manager: Some("syncgate".into()), ..PatchParams::default() };
        match own::request(self.configurations.patch(name, &params, &Patch::Strategic(patch))).await {
            Ok(_) => tracing::info!(name, "webhook configuration updated"),
            Err(failure) if failure.is_conflict() => {}
            Err(failure) => return Err(failure.into()),
        }
        Ok(())
    }

    /// Sets what we manage, and leaves what is supplied to whoever supplies it.
    fn client_config(&self, mut config: WebhookClientConfig, keyring: &Keyring) -> anyhow::Result<WebhookClientConfig> {
        if !self.wanted.names.is_empty() {
            config.ca_bundle = Some(ByteString(keyring.ca_bundle().into()));
        }
        let path = match keyring.path_secret(now()) {
            Some(secret) if self.wanted.path_secret => format!("/validate/{secret}"),
            _ if self.plain_path => "/validate".into(),
            _ => return Ok(config),
        };
        if let Some(url) = &mut config.url {
            *url = url::Url::parse(url)?.join(&path)?.into();
        }
        if let Some(service) = &mut config.service {
            service.path = Some(path);
        }
        Ok(config)
    }
}
