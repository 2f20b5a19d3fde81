//! What a trip through the server's Go types does to JSON: zero values come and go, and quantities become canonical.
//!
//! OpenAPI does not say which fields are pointers, and so keep a zero value. The lists here do, by field name.

use serde_json::{Map, Value};

use crate::native::resources;
use crate::schema::{Node, Type};
use crate::syntax::quantity::Quantity;

/// Rewrites `value` as the server would write it back. What has the wrong type is left alone.
pub fn round_trip(node: &Node, value: &mut Value) {
    match (value, &node.items, &node.additional) {
        (Value::Array(items), Some(item), _) => items.iter_mut().for_each(|value| element(item, value)),
        (Value::Object(entries), _, Some(entry)) if entry.ty == Type::Quantity => {
            entries.values_mut().for_each(|value| canonical(resources::amount(value), value));
        }
        (Value::Object(entries), _, Some(entry)) => entries.values_mut().for_each(|value| element(entry, value)),
        (Value::Object(fields), _, None) if !node.properties.is_empty() => structure(node, fields),
        (value, ..) if node.ty == Type::Quantity => canonical(Quantity::from_json(value), value),
        _ => {}
    }
}

fn canonical(amount: Option<Quantity>, value: &mut Value) {
    if let Some(amount) = amount {
        *value = amount.to_string().into();
    }
}

/// An item of a list or a value of a map, where null reads as the zero value.
fn element(node: &Node, value: &mut Value) {
    if value.is_null() {
        *value = match node.ty {
            Type::Object => Map::new().into(),
            Type::String => "".into(),
            Type::Integer => 0.into(),
            _ => Value::Null,
        };
    }
    round_trip(node, value);
}

fn structure(node: &Node, fields: &mut Map<String, Value>) {
    fields.retain(|name, value| node.properties.get(name).is_none_or(|field| !is_omitted(node, name, field, value)));
    for (name, field) in &node.properties {
        let default = match &field.default {
            _ if field.ty == Type::Object => is_embedded(node, name).then(|| Map::new().into()),
            // A zero default is written only for a required field.
            default => default.as_ref().filter(|default| !is_zero(default) || node.required.contains(name)).cloned(),
        };
        if let Some(default) = default.filter(|_| !fields.contains_key(name)) {
            fields.insert(name.clone(), default);
        }
    }
    for (name, value) in fields {
        node.properties.get(name).into_iter().for_each(|field| round_trip(field, value));
    }
}

/// Most optional structures are pointers, and these are part of their parent: they are written even when empty.
fn is_embedded(parent: &Node, name: &str) -> bool {
    let has = |sibling: &str| parent.properties.contains_key(sibling);
    match name {
        "conditions" | "jobTemplate" | "loadBalancer" | "metadata" | "preference" | "spec" | "status" | "strategy"
        | "updateStrategy" => true,
        // Only a ReplicationController, whose selector is a plain map, can lack its template.
        "template" => parent.properties.get("selector").is_none_or(|it| it.additional.is_none()),
        "podSelector" => has("policyTypes"),
        "resources" => !has("containers"),
        _ => false,
    }
}

fn is_zero(value: &Value) -> bool {
    value == "" || value == 0 || value == false
}

fn is_omitted(parent: &Node, name: &str, field: &Node, value: &Value) -> bool {
    let has = |sibling: &str| parent.properties.contains_key(sibling);
    match value {
        Value::Null => true,
        // An autoscaler's empty `policies` is refused, where an absent one is defaulted.
        Value::Array(items) => items.is_empty() && name != "policies" && field.ty == Type::Array,
        Value::Object(entries) => entries.is_empty() && field.additional.is_some(),
        _ if !is_zero(value) => false,
        Value::String(_) => field.ty == Type::String && !keeps_empty_text(name, has),
        _ => matches!(field.ty, Type::Integer | Type::Boolean) && loses_zero(name, has),
    }
}

/// Most text is a plain string, and these are pointers. `has` tells types with a field of one name apart.
fn keeps_empty_text(name: &str, has: impl Fn(&str) -> bool) -> bool {
    match name {
        "containerName" => has("operator"),
        "fsType" | "kind" => has("diskURI") || has("volumeAttributes") && !has("volumeHandle"),
        "hostname" | "nodeName" => has("targetRef") && (name == "nodeName" || has("addresses")),
        "namespace" => has("scope"),
        "protocol" => has("endPort"),
        "restartPolicy" => has("image"),
        "storageClassName" => has("resources"),
        _ => POINTERS_TO_TEXT.contains(&name),
    }
}

const POINTERS_TO_TEXT: [&str; 39] = [
    "apiGroup",
    "appProtocol",
    "cachingMode",
    "completionMode",
    "endpointsNamespace",
    "fsGroupChangePolicy",
    "gmsaCredentialSpec",
    "gmsaCredentialSpecName",
    "hostnameOverride",
    "ingressClassName",
    "initiatorName",
    "internalTrafficPolicy",
    "ipFamilyPolicy",
    "loadBalancerClass",
    "localhostProfile",
    "managedBy",
    "mountPropagation",
    "nodeAffinityPolicy",
    "nodeTaintsPolicy",
    "podReplacementPolicy",
    "preemptionPolicy",
    "procMount",
    "recursiveReadOnly",
    "resourceClaimName",
    "resourceClaimTemplateName",
    "runAsUserName",
    "runtimeClassName",
    "scope",
    "seLinuxChangePolicy",
    "secretNamespace",
    "selectPolicy",
    "succeededIndexes",
    "supplementalGroupsPolicy",
    "timeZone",
    "trafficDistribution",
    "unhealthyPodEvictionPolicy",
    "volumeAttributesClassName",
    "volumeBindingMode",
    "volumeMode",
];

/// Most optional numbers and booleans are pointers, and these are plain.
fn loses_zero(name: &str, has: impl Fn(&str) -> bool) -> bool {
    match name {
        "partition" => has("fsType"),
        "readOnly" => !keeps_empty_text("fsType", has),
        "timeoutSeconds" => has("periodSeconds"),
        "chapAuthDiscovery"
        | "chapAuthSession"
        | "failureThreshold"
        | "generation"
        | "globalDefault"
        | "healthCheckNodePort"
        | "hostIPC"
        | "hostNetwork"
        | "hostPID"
        | "hostPort"
        | "initialDelaySeconds"
        | "insecureSkipTLSVerify"
        | "minReadySeconds"
        | "nodePort"
        | "number"
        | "paused"
        | "periodSeconds"
        | "publishNotReadyAddresses"
        | "sslEnabled"
        | "stdin"
        | "stdinOnce"
        | "successThreshold"
        | "tty" => true,
        _ => false,
    }
}
