//! Admission webhooks whose behaviour is a closure.

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_rustls::TlsAcceptor;

use super::{Authority, block_on, runtime};

/// A TLS server on loopback that answers AdmissionReviews and records them. It stops listening on drop.
pub struct Webhook {
    address: SocketAddr,
    authority: Authority,
    behaviour: Arc<Behaviour>,
    _server: JoinSet<()>,
}

struct Behaviour {
    respond: Box<dyn Fn(&Value) -> Value + Send + Sync>,
    calls: Mutex<Vec<Value>>,
}

impl Webhook {
    /// Listens on a free port of 127.0.0.1. `respond` maps a review's `request` to its `response`, whose `uid` is filled
    /// in unless it has one; see [`allow`], [`deny`], [`warn`] and [`patch`]. It may block, and a panic is an HTTP 500.
    /// The request has one added field, `httpPath`. A ConversionReview is answered in the same way.
    pub fn start(respond: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        Self::start_at("127.0.0.1:0", &["127.0.0.1", "localhost"], respond)
    }

    /// Listens at a loopback address, such as a Service's cluster IP, with a certificate for these names.
    pub fn start_at(address: &str, names: &[&str], respond: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        let authority = Authority::generate();
        let tls = TlsAcceptor::from(Arc::new(authority.issue(names).server_config()));
        let listener = block_on(TcpListener::bind(address)).expect("a free address");
        let address = listener.local_addr().expect("it is bound");
        let behaviour = Arc::new(Behaviour { respond: Box::new(respond), calls: Mutex::default() });
        let mut server = JoinSet::new();
        server.spawn_on(serve(listener, tls, behaviour.clone()), runtime().handle());
        Self { address, authority, behaviour, _server: server }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The `caBundle` that trusts it.
    pub fn ca_bundle(&self) -> String {
        self.authority.bundle()
    }

    /// The `clientConfig` that reaches it by URL, at `/NAME`.
    pub fn client_config(&self, name: &str) -> Value {
        json!({"url": format!("https://{}/{name}", self.address), "caBundle": self.ca_bundle()})
    }

    /// A ValidatingWebhookConfiguration, named like its one webhook, that sends it every create and update of a
    /// namespaced object in one namespace, which need not exist yet.
    /// Change `["webhooks"][0]` as a test needs, then apply it.
    pub fn validating(&self, name: &str, namespace: &str) -> Value {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": name},
            "webhooks": [{
                "name": name, "clientConfig": self.client_config(name), "timeoutSeconds": 30,
                "sideEffects": "None", "admissionReviewVersions": ["v1"],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "scope": "Namespaced",
                           "operations": ["CREATE", "UPDATE"]}],
            }],
        })
    }

    /// The same as a MutatingWebhookConfiguration.
    pub fn mutating(&self, name: &str, namespace: &str) -> Value {
        let mut configuration = self.validating(name, namespace);
        configuration["kind"] = "MutatingWebhookConfiguration".into();
        configuration
    }

    /// The `request` of every review so far.
    pub fn calls(&self) -> Vec<Value> {
        self.behaviour.calls.lock().unwrap().clone()
    }

    /// The same, and forgets them.
    pub fn take_calls(&self) -> Vec<Value> {
        std::mem::take(&mut self.behaviour.calls.lock().unwrap())
    }
}

/// A response that allows.
pub fn allow() -> Value {
    json!({"allowed": true})
}

/// A response that denies.
pub fn deny(message: &str) -> Value {
    json!({"allowed": false, "status": {"message": message}})
}

/// A response that allows with a warning.
pub fn warn(message: &str) -> Value {
    json!({"allowed": true, "warnings": [message]})
}

/// A response that allows with a JSON patch.
pub fn patch(operations: Value) -> Value {
    json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(operations.to_string())})
}

async fn serve(listener: TcpListener, tls: TlsAcceptor, behaviour: Arc<Behaviour>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, behaviour) = (tls.clone(), behaviour.clone());
        connections.spawn(async move {
            stream.set_nodelay(true).ok()?;
            let stream = TokioIo::new(tls.accept(stream).await.ok()?);
            let service = service_fn(|request| answer(request, behaviour.clone()));
            http1::Builder::new().serve_connection(stream, service).await.ok()
        });
    }
}

async fn answer(
    request: http::Request<Incoming>,
    behaviour: Arc<Behaviour>,
) -> Result<http::Response<Full<Bytes>>, Infallible> {
    let path = request.uri().path().to_owned();
    // A caller that goes away in mid-request reads no reply.
    let Ok(body) = request.into_body().collect().await.map(|body| body.to_bytes()) else {
        return Ok(http::Response::default());
    };
    let reply = tokio::task::spawn_blocking(move || {
        let mut review: Value = serde_json::from_slice(&body).expect("a JSON review");
        let mut request = review["request"].take();
        request["httpPath"] = path.into();
        behaviour.calls.lock().unwrap().push(request.clone());
        let mut response = (behaviour.respond)(&request);
        if response["uid"].is_null() {
            response["uid"] = request["uid"].take();
        }
        json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).to_string()
    });
    let (status, body) = reply.await.map_or((500, String::new()), |body| (200, body));
    let response = http::Response::builder().status(status).header("content-type", "application/json");
    Ok(response.body(body.into()).expect("valid headers"))
}
