//! The chart and the kustomization, with no cluster.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use syncgate::syntax::{Identity, Json};

use super::{first, helm, kustomize, output_of, shipped};
use crate::support::*;

/// The chart's values, and the components that do the same.
const VARIANTS: [(&str, &[&str]); 6] = [
    ("", &[]),
    ("argocd.enabled=true", &["argocd"]),
    ("monitoring.enabled=true", &["monitoring"]),
    ("certificate.source=cert-manager", &["cert-manager"]),
    ("certificate.source=supplied,certificate.ca=PEM", &["supplied-certificate"]),
    (
        "argocd.enabled=true,monitoring.enabled=true,certificate.source=supplied,certificate.ca=PEM",
        &["argocd", "monitoring", "supplied-certificate"],
    ),
];

fn template(namespace: &str, values: &str) -> String {
    let home = Scratch::create();
    output_of(helm(&home).args(["template", "-n", namespace, "--set", values]).arg(shipped("deploy/chart")))
}

fn build(components: &[&str]) -> String {
    let folder = Scratch::create();
    let paths = Vec::from_iter(components.iter().map(|name| format!("syncgate/deploy/components/{name}")));
    let mut kustomization = json!({"resources": ["syncgate/deploy"], "components": paths});
    if components.contains(&"supplied-certificate") {
        folder.write("ca.crt", "PEM");
        kustomization["secretGenerator"] =
            json!([{"name": "syncgate-ca", "namespace": "syncgate", "files": ["ca.crt"]}]);
    }
    kustomize(&folder, &kustomization)
}

fn by_name(yaml: &str) -> BTreeMap<String, Value> {
    documents(yaml).into_iter().map(|object| (Identity::of(&object).to_string(), object)).collect()
}

#[test]
fn the_chart_and_the_kustomization_give_the_same_objects() {
    for (values, components) in VARIANTS {
        let (chart, mut kustomized) = (by_name(&template("syncgate", values)), by_name(&build(components)));
        // Helm makes the namespace itself.
        kustomized.retain(|_, object| object["kind"] != "Namespace");
        assert_eq!(Vec::from_iter(chart.keys()), Vec::from_iter(kustomized.keys()), "{components:?}");
        for (name, object) in &chart {
            assert_eq!(object.to_string(), kustomized[name].to_string(), "{name} with {components:?}");
        }
    }
}

#[test]
fn each_renders_the_same_every_time() {
    let [.., (values, components)] = VARIANTS;
    assert_eq!(template("syncgate", values), template("syncgate", values));
    assert_eq!(build(components), build(components));
}

#[test]
fn syncgate_accepts_its_own_manifests_on_the_oldest_release_that_the_chart_allows() {
    let chart = document(&std::fs::read_to_string(shipped("deploy/chart/Chart.yaml")).unwrap());
    assert_eq!(chart["kubeVersion"], ">=1.29.0-0");
    let manifests = build(&["argocd", "supplied-certificate"]);
    Check::offline().args(["--kubernetes-version=1.29", "--fail-on-warnings"]).run(&manifests).is(Verdict::Accepted);
}

#[test]
fn versions_follow_the_crate() {
    let version = env!("CARGO_PKG_VERSION");
    let chart = document(&std::fs::read_to_string(shipped("deploy/chart/Chart.yaml")).unwrap());
    assert_eq!([&chart["version"], &chart["appVersion"]], [version; 2]);
    let sidecar = std::fs::read_to_string(shipped("deploy/components/sidecar/patch.yaml")).unwrap();
    assert!(sidecar.contains(&format!("image: syncgate:{version}\n")));
}

#[test]
fn the_chart_follows_its_namespace_and_its_values() {
    // Unquoted, YAML would read this namespace as a boolean.
    let rendered = template(
        "no",
        "argocd.enabled=true,argocd.namespace=cd,monitoring.enabled=true,monitoring.labels.release=metrics,\
         certificate.source=cert-manager,image.repository=mirror/syncgate,image.tag=v9,image.pullSecrets={pull},\
         networkPolicy.callers[0].ipBlock.cidr=10.0.0.0/8,networkPolicy.egressPorts={16443},priorityClassName=high,\
         tolerations[0].operator=Exists,podAnnotations.team=a,extraArgs={--max-checks=4},\
         extraVolumes[0].name=more,extraVolumes[0].secret.secretName=more,\
         extraVolumeMounts[0].name=more,extraVolumeMounts[0].mountPath=/more",
    );
    for default in ["namespace: syncgate", "namespace=syncgate", "syncgate/syncgate", "syncgate.syncgate", "argocd.svc"]
    {
        assert!(!rendered.replace('"', "").contains(default), "{default} in {rendered}");
    }
    Check::offline().args(["--allow-missing-schemas"]).run(&rendered).is(Verdict::Accepted);
    let objects = documents(&rendered);
    for (kind, pointer, expected) in [
        ("Deployment", "/spec/template/spec/containers/0/image", json!("mirror/syncgate:v9")),
        ("Deployment", "/spec/template/spec/containers/0/volumeMounts/2/mountPath", json!("/more")),
        ("Deployment", "/spec/template/spec/imagePullSecrets", json!([{"name": "pull"}])),
        ("Deployment", "/spec/template/spec/priorityClassName", json!("high")),
        ("Deployment", "/spec/template/spec/tolerations", json!([{"operator": "Exists"}])),
        ("Deployment", "/spec/template/metadata/annotations", json!({"team": "a"})),
        ("NetworkPolicy", "/spec/ingress/0/from", json!([{"ipBlock": {"cidr": "10.0.0.0/8"}}])),
        ("NetworkPolicy", "/spec/egress/1/ports/2", json!({"port": 16443, "protocol": "TCP"})),
        ("ServiceMonitor", "/metadata/labels/release", json!("metrics")),
    ] {
        assert_eq!(first(&objects, kind).pointer(pointer), Some(&expected), "{kind} {pointer}");
    }
    let arguments = first(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]["args"].items();
    assert_eq!(arguments.last().unwrap(), "--max-checks=4");
}

#[test]
fn the_chart_refuses_values_that_cannot_work() {
    let home = Scratch::create();
    for (values, named) in [
        ("argocd.enable=true", "'enable'"),
        ("webhook.failurePolicy=fail", "failurePolicy"),
        ("certificate.source=supplied", "certificate.ca"),
    ] {
        let output = helm(&home).args(["template", "--set", values]).arg(shipped("deploy/chart")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(named), "{values}: {said}");
    }
}
