//! The embedded schemas, and the reading of OpenAPI documents, against what the real server publishes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use syncgate::schema::builtin::Builtins;
use syncgate::schema::openapi::Document;
use syncgate::schema::{Kind, ListType, Node, Origin, Type};
use syncgate::syntax::Json;

use crate::support::*;

/// The OpenAPI document of an API version, as a user reads it.
pub fn published(plane: &ControlPlane, user: &str, api_version: &str) -> Document {
    let reply = plane.client(user).get(&format!("/openapi/v3{}", root_of(api_version)));
    assert!(reply.is_ok(), "{api_version}: {}", reply.text);
    Document::parse(reply.text.as_bytes()).unwrap()
}

fn root_of(api_version: &str) -> String {
    if api_version == "v1" { "/api/v1".into() } else { format!("/apis/{api_version}") }
}

/// Asserts that two schemas say the same. Definitions are shared and recursive, so each pair is visited once.
fn assert_alike(ours: &Node, real: &Node, at: &str, seen: &mut BTreeSet<(*const Node, *const Node)>) {
    if !seen.insert((ours, real)) {
        return;
    }
    let describe = |node: &Node| {
        let value = (node.ty, &node.format, &node.default, &node.choices, &node.required);
        let merging =
            (&node.list_type, node.atomic_map, node.patch_merge, node.patch_retain_keys, &node.patch_merge_key);
        format!("{value:?} {merging:?} {:?}", children(node).keys())
    };
    assert_eq!(describe(ours), describe(real), "{at}");
    for ((name, ours), real) in children(ours).into_iter().zip(children(real).into_values()) {
        assert_alike(ours, real, &format!("{at}.{name}"), seen);
    }
}

fn children(node: &Node) -> BTreeMap<&str, &Node> {
    let fields = node.properties.iter().map(|(name, child)| (name.as_str(), child));
    let all = fields.chain(node.items.iter().chain(&node.additional).map(|child| ("*", child)));
    all.map(|(name, child)| (name, &**child)).collect()
}

fn signature(kind: &Kind) -> (&str, &str, &str, bool, bool, Origin) {
    (&kind.group, &kind.version, &kind.plural, kind.namespaced, kind.status_subresource, kind.origin)
}

#[test]
fn the_embedded_release_is_what_the_server_serves() {
    // A plane of its own, on which no other test adds groups.
    let plane = ControlPlane::start();
    let builtins = Builtins::nearest(kubernetes_release().parse().unwrap());
    let groups = plane.admin().get("/apis").ok();
    let versions = groups["groups"].items().iter().flat_map(|group| group["versions"].items());
    let mut count = 0;
    for api_version in versions.map(|version| version["groupVersion"].text()).chain(["v1"]) {
        let document = published(&plane, ADMIN, api_version);
        let discovery = plane.admin().get(&root_of(api_version)).ok();
        for resource in discovery["resources"].items().iter().filter(|resource| !resource["name"].text().contains('/'))
        {
            let name = resource["kind"].text();
            if !resource["verbs"].items().contains(&Value::from("patch")) {
                assert!(document.kind(name).is_none());
                assert_eq!(builtins.refusal(api_version, name).unwrap().code, Code::UnknownKind);
                continue;
            }
            let (ours, real) = (builtins.kind(api_version, name).expect(name), document.kind(name).expect(name));
            assert_eq!(signature(ours), signature(&real));
            assert_alike(&ours.schema, &real.schema, name, &mut BTreeSet::new());
            let listing = plane.admin().get(&format!("{}/{}?limit=1", root_of(api_version), ours.plural));
            assert_eq!(ours.deprecation.is_some(), !listing.warnings().is_empty(), "{name}: {:?}", listing.warnings());
            count += 1;
        }
    }
    assert_eq!(builtins.names().count(), count);
}

#[test]
fn a_user_who_may_not_read_crds_gets_their_schemas() {
    let plane = ControlPlane::shared();
    let group = format!("{}.example.com", unique("published"));
    let spec = json!({"type": "object", "x-kubernetes-validations": [{"rule": "has(self.port)"}], "properties": {
        "port": {"x-kubernetes-int-or-string": true, "default": 80},
        "tags": {"type": "array", "items": {"type": "string", "maxLength": 5}, "x-kubernetes-list-type": "set"},
        "template": {"type": "object", "x-kubernetes-embedded-resource": true, "x-kubernetes-preserve-unknown-fields": true},
    }});
    plane.apply_all(&[json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("gadgets.{group}")},
        "spec": {
            "group": group, "scope": "Cluster", "names": {"kind": "Gadget", "plural": "gadgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}}],
        },
    })]);

    let document = published(plane, USERS[0], &format!("{group}/v1"));
    let gadget = document.kind("Gadget").unwrap();
    assert_eq!(signature(&gadget), (&*group, "v1", "gadgets", false, true, Origin::Custom));
    assert!(document.kind("GadgetList").is_none());
    assert!(gadget.schema.properties["metadata"].properties.is_empty());
    let spec = &gadget.schema.properties["spec"];
    assert_eq!(spec.rules.written()[0].rule, "has(self.port)");
    assert_eq!((spec.properties["port"].ty, &spec.properties["port"].default), (Type::IntOrString, &Some(80.into())));
    assert_eq!(spec.properties["tags"].list_type, ListType::Set);
    assert!(spec.properties["template"].embedded && spec.properties["template"].preserve_unknown);
}
