//! Kustomizations, and the validator function.

use super::*;

const SERVICES: &str = "\
# A comment, which a build drops.
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  ports:
    - {port: 70000, targetPort: 80}
---
apiVersion: v1
kind: Service
metadata:
  name: web-canary
spec:
  sessionAffinity: None
  ports:
    - port: 80
";

const OVERLAY: &str = "\
resources: [../base]
namePrefix: prod-
configMapGenerator: [{name: settings, literals: [mode=fast], options: {disableNameSuffixHash: true}}]
patches:
  - patch: '{apiVersion: v1, kind: Service, metadata: {name: web-canary}, spec: {sessionAffinity: Sticky}}'
";

const VALIDATOR: &str = "\
apiVersion: syncgate.io/v1
kind: Check
metadata:
  name: syncgate
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: syncgate
        args: [check, --plugin=kustomize]
";

/// A base with one fault, and an overlay whose patch makes another.
fn shop() -> Project {
    Project::of(&[
        ("base/kustomization.yaml", "resources: [services.yaml]\n"),
        ("base/services.yaml", SERVICES),
        ("prod/kustomization.yaml", OVERLAY),
    ])
}

/// A namespace that refuses objects with annotations, as none here has any.
fn bare_namespace(plane: &ControlPlane) -> (String, Webhook) {
    let namespace = plane.namespace("kustomize");
    let hook = Webhook::start(|request| match request["object"]["metadata"]["annotations"].is_null() {
        true => allow(),
        false => deny("the build has no annotations"),
    });
    plane.apply(&hook.validating(&format!("{namespace}.example.com"), &namespace).to_string());
    (namespace, hook)
}

#[test]
fn findings_point_at_the_base_and_at_its_line_unless_a_patch_changed_the_field() {
    let plane = ControlPlane::shared();
    let (project, (namespace, _hook)) = (shop().on(plane), bare_namespace(plane));
    let done = project.run(&format!("syncgate check -o json -n {namespace} prod"));
    assert_eq!(
        done.ends(1, &[]).places(),
        ["base/services.yaml:8 invalid-value", "base/services.yaml:0 invalid-value"]
    );
    let starts: Vec<_> =
        done.report().objects.into_iter().map(|o| format!("{}:{}", o.source.file, o.source.line)).collect();
    assert_eq!(starts, ["prod/kustomization.yaml:0", "base/services.yaml:2", "base/services.yaml:10"]);
    project.run("syncgate check --offline prod").ends(1, &["8 |     - {port: 70000", "sessionAffinity: Sticky"]);
    assert_eq!(std::fs::read_dir(project.folder.path().join("prod")).unwrap().count(), 1);
}

#[test]
fn kustomizes_refusal_is_a_finding_without_a_secrets_value() {
    for (kustomization, reason) in [
        ("resources: [absent.yaml]", "absent.yaml"),
        ("secretGenerator: [{name: a, literals: [password=canary, canary]}]", "literal sources"),
        ("patches: [{patch: 'stringData: {password: canary}'}]", "PatchTransformer"),
    ] {
        let project = Project::of(&[("-base/kustomization.yaml", kustomization)]);
        let done = project.run("syncgate check --offline -o json -- -base");
        assert_eq!(done.ends(1, &[reason]).places(), ["-base/kustomization.yaml:0 render-failed"]);
        assert!(!done.stdout.contains("canary"), "{}", done.stdout);
    }
}

#[test]
fn the_validator_stops_a_bad_build_whole_and_lets_the_mended_one_through() {
    let plane = ControlPlane::shared();
    let (project, (namespace, _hook)) = (shop().on(plane), bare_namespace(plane));
    let gated = format!("resources: [../prod, local.yaml]\nnamespace: {namespace}\nvalidators: [syncgate.yaml]\n");
    project.folder.write("gated/kustomization.yaml", gated);
    project.folder.write("gated/syncgate.yaml", VALIDATOR);
    let local = config_map("Unsent") + "  annotations: {config.kubernetes.io/local-config: 'true'}\n";
    project.folder.write("gated/local.yaml", local);
    let build = || project.run("kustomize build --enable-alpha-plugins --enable-exec gated");
    assert_eq!(build().ends(1, &["spec.ports[0].port", "spec.sessionAffinity"]).stdout, "");

    project.edit("base/services.yaml", "70000", "80");
    project.edit("prod/kustomization.yaml", "Sticky", "ClientIP");
    let built = build();
    assert_eq!(built.ends(0, &[]).stderr, "");
    project.folder.write("built.yaml", built.stdout);
    project.run("kubectl apply --server-side -f built.yaml").ends(0, &[]);
    assert!(stored_config_map(&namespace, "prod-settings").is_some());
}
