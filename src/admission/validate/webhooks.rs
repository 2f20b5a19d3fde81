//! Webhook configurations.

use super::{match_conditions, rules};
use crate::cel::Declarations;
use crate::native::cursor::{At, Seen};
use crate::syntax::names::{self, Outcome};
use crate::syntax::{Json, Version};

/// `validateValidatingWebhook`, `validateMutatingWebhook`
pub(super) fn all(webhooks: At, version: Version) {
    let declarations = Declarations::new(version).with_authorizer(true);
    let mut seen = Seen::new();
    for (webhook, value) in webhooks.items().zip(webhooks.value.items()) {
        webhook.get("name").required().is(qualified_domain).unique(value["name"].text(), &mut seen);
        webhook.get("rules").each(rules::rule);
        rules::selection(webhook);
        webhook.get("failurePolicy").filled().one_of(&["Fail", "Ignore"]);
        webhook.get("reinvocationPolicy").filled().one_of(&["IfNeeded", "Never"]);
        webhook.get("sideEffects").required().one_of(&["None", "NoneOnDryRun"]);
        webhook.get("timeoutSeconds").within(1..=30);
        review_versions(webhook.get("admissionReviewVersions").required());
        client(webhook.get("clientConfig"));
        match_conditions(webhook.get("matchConditions"), &declarations);
    }
}

/// `IsFullyQualifiedName`
fn qualified_domain(name: &str) -> Outcome {
    names::dns_subdomain(name)?;
    if name.split('.').count() < 3 {
        Err("must be a domain of three or more parts, such as check.example.com")
    } else {
        Ok(())
    }
}

fn review_versions(versions: At) {
    let mut seen = Seen::new();
    for (version, text) in versions.items().zip(versions.value.items()) {
        version.required().is(names::dns_1035_label).unique(text.text(), &mut seen);
    }
    versions
        .ensure(versions.is_empty() || seen.contains("v1") || seen.contains("v1beta1"), "must include v1 or v1beta1");
}

fn client(config: At) {
    let (url, service) = (config.get("url"), config.get("service"));
    config.ensure(url.is_set() != service.is_set(), "must have exactly one of url and service");
    // The text is not quoted, since a webhook's URL may hold its secret.
    if let Err(phrase) = url.value.as_str().map_or(Ok(()), webhook_url) {
        url.ensure(false, phrase);
    }
    service.then(|service| {
        service.requires(&["name", "namespace"]);
        service.get("port").port();
        let path = service.get("path");
        if let Err(phrase) = service_path(path.text()) {
            path.ensure(false, phrase);
        }
    });
}

/// `ValidateWebhookURL`
fn webhook_url(text: &str) -> Outcome {
    let has_host = text.split_once("://").is_some_and(|(_, rest)| !rest.starts_with('/'));
    let url = url::Url::parse(text).ok().filter(|url| url.scheme() == "https" && has_host);
    let url = url.ok_or("must have the form https://host[:port][/path]")?;
    let has_more = [url.query(), url.fragment()].into_iter().flatten().any(|part| !part.is_empty());
    let has_user = !url.username().is_empty() || url.password().is_some();
    if has_more || has_user { Err("must have no user, query or fragment") } else { Ok(()) }
}

/// `ValidateWebhookService`
fn service_path(path: &str) -> Outcome {
    if matches!(path, "" | "/") {
        return Ok(());
    }
    let segments = path.strip_prefix('/').ok_or("must start with /")?;
    let mut segments = segments.strip_suffix('/').unwrap_or(segments).split('/');
    segments.try_for_each(names::dns_subdomain).or(Err("must have segments of lower-case letters, digits, `-` and `.`"))
}
