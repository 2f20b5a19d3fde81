//! The promises of the harness that other tests lean on.

use std::process::Command;

use serde_json::json;

use crate::support::*;

#[test]
fn what_is_applied_is_in_effect_on_return() {
    let plane = ControlPlane::shared();
    let namespace = plane.namespace("harness");
    let group = format!("{namespace}.example.com");
    let webhook = Webhook::start(|request| if request["name"] == "hooked" { deny("by the hook") } else { allow() });
    plane.apply(&format!(
        "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: things.{group}}}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: Thing, plural: things}}
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: {group}}}
spec:
  matchConstraints: {{resourceRules: [{{apiGroups: [{group}], apiVersions: [v1], resources: ['*'], operations: ['*']}}]}}
  validations: [{{expression: \"object.metadata.name != 'policed'\", message: by the policy}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: {group}}}
spec: {{policyName: {group}, validationActions: [Deny]}}
---
{}",
        webhook.validating(&format!("hook.{group}"), &namespace)
    ));
    let thing = |name: &str| {
        let metadata = json!({"name": name, "namespace": namespace});
        json!({"apiVersion": format!("{group}/v1"), "kind": "Thing", "metadata": metadata})
    };
    assert!(plane.dry_run(ENGINE, &thing("policed")).message().contains("by the policy"));
    assert!(plane.dry_run(ENGINE, &thing("hooked")).message().contains("by the hook"));
    assert_eq!(webhook.calls()[0]["userInfo"]["username"], ENGINE);

    let user = plane.new_user();
    assert_eq!(plane.dry_run(&user, &thing("fine")).status, 403);
    plane.grant(&user, Some(&namespace), "[{apiGroups: ['*'], resources: [things], verbs: [create, patch]}]");
    plane.dry_run(&user, &thing("fine")).ok();
    assert_eq!((plane.audited_writes(&user).len(), plane.real_writes(&user).len()), (2, 0));
    plane.try_apply(&user, &thing("fine")).ok();
    assert_eq!(plane.real_writes(&user).len(), 1);
}

#[test]
fn processes_and_folders_end_on_drop() {
    let folder = Scratch::create();
    let process = Process::start(Command::new("sleep").arg("600"), &folder.path().join("log"));
    let (id, path) = (process.id().to_string(), folder.path().to_owned());
    let is_alive = || Command::new("sh").args(["-c", "kill -0 $0", &id]).output().unwrap().status.success();
    assert!(is_alive());
    drop((process, folder));
    assert!(!is_alive() && !path.exists());
}
