use serde_json::json;

use super::*;
use crate::finding::{Code, Finding, Severity};
use crate::schema::{ListType, Type};

fn release(minor: u16) -> &'static Builtins {
    Builtins::nearest(Version(minor))
}

#[test]
fn every_kind_of_every_release_compiles() {
    for minor in OLDEST.0..=NEWEST.0 {
        assert!(release(minor).names().count() > 45, "1.{minor}");
        for (api_version, name) in release(minor).names() {
            let kind = release(minor).kind(api_version, name).unwrap();
            assert_eq!(kind.schema.properties["metadata"].properties["name"].ty, Type::String, "1.{minor} {name}");
            assert_eq!(release(minor).refusal(api_version, name), None);
        }
    }
}

#[test]
fn the_constants_span_the_tables() {
    assert_eq!(LISTINGS.iter().map(|listing| *listing.releases.start()).min(), Some(OLDEST));
    assert_eq!(LISTINGS.iter().map(|listing| *listing.releases.end()).max(), Some(NEWEST));
    assert_eq!((release(3).version(), release(99).version()), (OLDEST, NEWEST));
}

#[test]
fn old_and_derived_releases_have_enums_and_keys() {
    for minor in [OLDEST.0, DEFAULT.0, NEWEST.0] {
        let pod = release(minor).kind("v1", "Pod").unwrap();
        assert!(pod.namespaced && pod.status_subresource && pod.plural == "pods");
        let containers = &pod.schema.properties["spec"].properties["containers"];
        assert_eq!(containers.patch_merge_key.as_deref(), Some("name"));
        assert_eq!(containers.list_type, ListType::Map(vec!["name".into()]));
        let container = &containers.items.as_ref().unwrap().properties;
        assert_eq!(container["ports"].list_type, ListType::Map(vec!["containerPort".into(), "protocol".into()]));
        assert_eq!(container["imagePullPolicy"].choices, ["Always", "IfNotPresent", "Never"]);
        assert_eq!(container["resources"].properties["limits"].additional.as_ref().unwrap().ty, Type::Quantity);
    }
}

#[test]
fn a_refusal_says_why_and_what_to_write() {
    use Code::{RemovedApi, UnknownKind};
    #[rustfmt::skip]
    let cases = [
        (34, "extensions/v1beta1", "Ingress", RemovedApi, "apiVersion", "removed in Kubernetes 1.22", "networking.k8s.io/v1"),
        (34, "autoscaling/v2beta2", "HorizontalPodAutoscaler", RemovedApi, "apiVersion", "1.26", "autoscaling/v2"),
        (34, "policy/v1beta1", "PodSecurityPolicy", RemovedApi, "apiVersion", "1.25", "Pod Security admission"),
        (32, "flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", RemovedApi, "apiVersion", "1.32", "k8s.io/v1"),
        (34, "resource.k8s.io/v1beta1", "DeviceClass", UnknownKind, "apiVersion", "off by default", "resource.k8s.io/v1"),
        (33, "resource.k8s.io/v1beta1", "DeviceClass", UnknownKind, "apiVersion", "a beta API", "--runtime-config"),
        (29, "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", UnknownKind, "apiVersion", "arrives in 1.30", "1.30"),
        (34, "apps/v1", "deployment", UnknownKind, "kind", "no kind \"deployment\"", "kind: Deployment?"),
        (34, "v1", "Deploymnet", UnknownKind, "kind", "no kind", "kind: Deployment, with apiVersion: apps/v1"),
        (34, "v1", "Deployment", UnknownKind, "apiVersion", "no kind", "apps/v1"),
        (34, "apps/v2", "Deployment", UnknownKind, "apiVersion", "does not serve", "apps/v1"),
        (34, "core/v1", "ConfigMap", UnknownKind, "apiVersion", "no API group \"core\"", "apiVersion: v1"),
        (34, "cert-manager.io", "Issuer", UnknownKind, "apiVersion", "does not serve", "cert-manager.io/v1"),
        (34, "networking.k8s.io/v1", "Gateway", UnknownKind, "kind", "no kind", ""),
        (34, "authentication.k8s.io/v1", "TokenReview", UnknownKind, "kind", "cannot be applied", ""),
    ];
    for (minor, api_version, kind, code, field, message, help) in cases {
        assert!(release(minor).kind(api_version, kind).is_none());
        let finding = release(minor).refusal(api_version, kind).unwrap();
        assert_eq!((finding.code, &finding.field), (code, &Some(field.into())), "{finding:?}");
        assert!(finding.message.contains(message), "{finding:?}");
        assert!(finding.help.as_deref().unwrap_or_default().contains(help), "{finding:?}");
    }
}

#[test]
fn what_a_crd_could_define_is_not_refused() {
    for api_version in ["gateway.networking.k8s.io/v1", "autoscaling.k8s.io/v1", "example.com/v1", "network.k8s.io/v1"]
    {
        assert_eq!(release(34).refusal(api_version, "Ingress"), None);
    }
    assert!(release(34).likely_meant("network.k8s.io/v1", "Ingress").unwrap().contains("networking.k8s.io/v1"));
    assert_eq!(release(34).likely_meant("serving.knative.dev/v1", "Service"), None);
}

#[test]
fn deprecation_starts_with_its_release() {
    let warning = |minor| release(minor).kind("v1", "Endpoints").unwrap().deprecation.clone();
    assert_eq!(warning(32), None);
    assert!(warning(33).unwrap().contains("EndpointSlice"));
}

fn noted(minor: u16, spec: serde_json::Value, code: Code, field: &str) -> Finding {
    let mut findings = [Finding::new(code, "").at(field)];
    release(minor).note_newer(release(minor).kind("v1", "Pod").unwrap(), &json!({"spec": spec}), &mut findings);
    findings[0].clone()
}

#[test]
fn a_newer_field_is_named_as_such() {
    let finding = noted(29, json!({"volumes": [{"image": {}}]}), Code::UnknownField, "spec.volumes[0].image");
    assert!(finding.is_error() && finding.help.unwrap().starts_with("Kubernetes 1.31 adds this field"));
    assert_eq!(noted(29, json!({"nonsense": 1}), Code::UnknownField, "spec.nonsense").help, None);
}

#[test]
fn a_derived_release_rejects_only_slips_for_its_choices() {
    let severity =
        |minor, value| noted(minor, json!({"dnsPolicy": value}), Code::InvalidValue, "spec.dnsPolicy").severity;
    assert_eq!(severity(34, "Mesh"), Severity::Error);
    assert_eq!(severity(36, "Mesh"), Severity::Unverified);
    assert_eq!(severity(36, "clusterfirst"), Severity::Error);
}
