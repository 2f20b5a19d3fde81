//! Admission webhooks: choosing them, what to send and what a reply means.

mod reply;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::expressions::{Conditions, Inputs};
use super::matching::{Matcher, is_policy, is_webhook_configuration};
use super::{Authorizer, Reads, Request};
use crate::finding::{Code, Finding};
use crate::schema::Kind;
use crate::syntax::Json;

const REVIEW_V1: &str = "admission.k8s.io/v1";
const REVIEW_V1BETA1: &str = "admission.k8s.io/v1beta1";

/// Where a webhook listens.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// `clientConfig.url`.
    Url(String),
    /// `clientConfig.service`.
    Service {
        /// Its namespace.
        namespace: String,
        /// Its name.
        name: String,
        /// Its port.
        port: u16,
        /// The path, or empty.
        path: String,
    },
}

/// One webhook of a configuration, stored or undefaulted.
#[derive(Debug)]
pub struct Webhook {
    /// Its name.
    pub name: String,
    /// Where it listens.
    pub address: Address,
    /// The PEM roots to trust. Empty means the system's.
    pub ca_bundle: Vec<u8>,
    /// How long the server waits.
    pub timeout: std::time::Duration,
    /// `failurePolicy: Ignore`.
    pub ignore_failure: bool,
    /// `reinvocationPolicy: IfNeeded`.
    pub reinvoke: bool,
    /// Whether it is a mutating webhook.
    pub mutating: bool,
    matcher: Matcher,
    conditions: Conditions,
    /// Whether its `sideEffects` let a dry-run call it.
    takes_dry_runs: bool,
    /// The `apiVersion` of its reviews.
    review_version: &'static str,
}

/// Whether the server would call a webhook for a write.
#[derive(Debug)]
pub enum Choice {
    /// No.
    Skip,
    /// Yes, and a dry-run reaches it too.
    Call,
    /// Yes, but a dry-run does not: its match conditions or side effects keep dry-runs out.
    RealWritesOnly,
    /// Yes, with the object converted to another version, which only the server can do.
    Converted,
    /// Its match conditions fail to evaluate, with this result: a refusal, or unverified if the failure is ours.
    Failed(Finding),
}

impl Webhook {
    /// The webhooks of a Mutating- or ValidatingWebhookConfiguration, in order.
    pub fn all_of(configuration: &Value) -> Vec<Self> {
        // The items of a list carry no `kind`, but only a stored mutating webhook has a `reinvocationPolicy`.
        let mutating = configuration["kind"] == "MutatingWebhookConfiguration";
        let read = |webhook: &Value| Self::read(webhook, mutating || !webhook["reinvocationPolicy"].is_null());
        configuration["webhooks"].items().iter().map(read).collect()
    }

    fn read(webhook: &Value, mutating: bool) -> Self {
        let (client, service) = (&webhook["clientConfig"], &webhook["clientConfig"]["service"]);
        let address = match client["url"].as_str() {
            Some(url) => Address::Url(url.into()),
            None => Address::Service {
                namespace: service["namespace"].text().into(),
                name: service["name"].text().into(),
                port: service["port"].as_u64().and_then(|port| port.try_into().ok()).unwrap_or(443),
                path: service["path"].text().into(),
            },
        };
        let known_version = |version: &Value| match version.text() {
            "v1" => Some(REVIEW_V1),
            "v1beta1" => Some(REVIEW_V1BETA1),
            _ => None,
        };
        Self {
            name: webhook["name"].text().into(),
            address,
            ca_bundle: BASE64_STANDARD.decode(client["caBundle"].text().replace(['\r', '\n'], "")).unwrap_or_default(),
            timeout: std::time::Duration::from_secs(webhook["timeoutSeconds"].as_u64().unwrap_or(10).min(30)),
            ignore_failure: webhook["failurePolicy"] == "Ignore",
            reinvoke: webhook["reinvocationPolicy"] == "IfNeeded",
            mutating,
            matcher: Matcher::read(webhook, "rules"),
            conditions: Conditions::compile(&webhook["matchConditions"]),
            takes_dry_runs: matches!(webhook["sideEffects"].text(), "None" | "NoneOnDryRun"),
            review_version: webhook["admissionReviewVersions"]
                .items()
                .iter()
                .find_map(known_version)
                .unwrap_or(REVIEW_V1),
        }
    }

    /// Whether both are the same apart from where they listen and whom they trust.
    pub fn same_rules(&self, other: &Self) -> bool {
        let settings = |w: &Self| (w.timeout, w.ignore_failure, w.reinvoke, w.takes_dry_runs, w.review_version);
        settings(self) == settings(other) && self.matcher == other.matcher && self.conditions == other.conditions
    }

    /// Whether its rules could match this kind at all: a cheap test that needs no object.
    pub fn could_match(&self, kind: &Kind) -> bool {
        !is_policy(kind) && !is_webhook_configuration(kind) && self.matcher.could_match(kind)
    }

    /// Whether another webhook's patch could decide that it is called for this request.
    pub fn hangs_on_patches(&self, request: &Request<'_>) -> bool {
        let reads_object = self.matcher.has_object_selector() || !self.conditions.expressions.is_empty();
        reads_object && self.matcher.selects_namespace(request)
    }

    /// What its match conditions read.
    pub fn reads(&self) -> Reads {
        self.conditions.reads()
    }

    /// Chooses as the server does (`ShouldCallHook`).
    pub fn choose(&self, request: &Request<'_>, authorizer: &Authorizer) -> Choice {
        let matched = self.could_match(request.kind).then(|| self.matcher.matched_version(request));
        let Some(version) = matched.flatten() else { return Choice::Skip };
        let is_converted = version != request.kind.version && !request.plain_conversion;
        if is_converted && self.reads().content {
            return Choice::Converted;
        }
        let holds = |dry_run| {
            let inputs = Inputs::new(request, version, dry_run, self.reads());
            inputs.with_scope(&[], Some(authorizer), |scope| self.conditions.hold(&scope))
        };
        match holds(false) {
            Ok(false) => Choice::Skip,
            Err(fault) if fault.is_ours => {
                let message = format!("whether the webhook is called is not known: {}", fault.message);
                Choice::Failed(Finding::new(Code::WebhookNotCalled, message).by(&self.name))
            }
            Err(_) if self.ignore_failure => Choice::Skip,
            Err(fault) => Choice::Failed(Finding::new(Code::WebhookFailed, fault.message).by(&self.name)),
            Ok(true) if !self.takes_dry_runs => Choice::RealWritesOnly,
            Ok(true) if self.reads().dry_run && !holds(true).unwrap_or(false) => Choice::RealWritesOnly,
            Ok(true) if is_converted => Choice::Converted,
            Ok(true) => Choice::Call,
        }
    }

    /// The dry-run AdmissionReview to send.
    pub fn review(&self, request: &Request<'_>, uid: &str) -> Value {
        let version = self.matcher.matched_version(request).filter(|_| request.plain_conversion);
        let version = version.unwrap_or(&request.kind.version);
        let [object, old] = request.objects_as(version);
        let mut review = json!({"apiVersion": self.review_version, "kind": "AdmissionReview"});
        review["request"] = request.attributes(version, true);
        review["request"]["uid"] = uid.into();
        review["request"]["object"] = object.into_owned();
        review["request"]["oldObject"] = old.into_owned();
        review
    }
}
