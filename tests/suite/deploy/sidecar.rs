//! The patch that runs syncgate in a sync engine's Pod.

use serde_json::json;
use syncgate::syntax::Json;

use super::replica::{Place, Replica, managed_ca, named, token_of};
use super::{assert_restricted, first, kustomize};
use crate::support::*;

const ENGINE_MANIFESTS: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: controller}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: argocd-application-controller}
spec:
  selector: {matchLabels: {app: controller}}
  serviceName: controller
  template:
    metadata: {labels: {app: controller}}
    spec:
      serviceAccountName: controller
      containers:
        - name: argocd-application-controller
          image: controller:1
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
";

#[test]
fn an_engine_reaches_its_sidecar_with_its_own_token_and_the_mounted_ca() {
    let (plane, folder) = (ControlPlane::shared(), Scratch::create());
    let namespace = plane.namespace("sidecar");
    folder.write("engine.yaml", ENGINE_MANIFESTS);
    let kustomization = json!({
        "namespace": namespace, "resources": ["engine.yaml"], "components": ["syncgate/deploy/components/sidecar"],
    });
    let stored = plane.apply(&kustomize(&folder, &kustomization));
    let workload = first(&stored, "StatefulSet");
    assert_restricted(plane, workload);
    let pod = &workload["spec"]["template"]["spec"];
    let engine = &pod["containers"][0];
    assert_eq!(engine["image"], "controller:1", "the engine stays the default container");

    let rules =
        "[{apiGroups: [''], resources: [secrets], resourceNames: [syncgate-sidecar], verbs: [get, create, patch]},
                  {apiGroups: [''], resources: [configmaps], verbs: ['*']}]";
    plane.grant(&format!("system:serviceaccount:{namespace}:controller"), Some(&namespace), rules);
    let sidecar = Replica::start(plane, workload, Place::Forwarded);
    let mounted = &named(&pod["volumes"], engine["volumeMounts"][0]["name"].text())["secret"];
    assert_eq!(mounted["items"], json!([{"key": "ca.crt", "path": "ca.crt"}]), "the engine gets no key");
    let ca = managed_ca(plane, &namespace, mounted["secretName"].text());
    let client = sidecar.client(&ca, &token_of(plane, &namespace, "controller"));

    let review = |value| {
        let metadata = json!({"name": "settings", "namespace": namespace});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": value}});
        let body = review_of("ignored", &object, &json!(null)).to_string();
        let reply = wait_for("the sidecar's certificate", || client.try_send("POST", "/validate", &[], &*body).ok());
        reply.ok()["response"].take()
    };
    assert_eq!(review(json!("text"))["allowed"], true);
    assert_eq!(review(json!(7))["status"]["details"]["causes"][0]["reason"], Code::WrongType.name());
}
