use syncgate::admission::pod_security;

use super::*;

/// Changes to a Pod that meets the restricted level, each with the field that breaks it at the latest version.
const CASES: &str = r#"
- {}
- {pod: {spec: {hostNetwork: true}}, field: spec.hostNetwork}
- {pod: {spec: {hostPID: true}}, field: spec.hostPID}
- {pod: {spec: {hostIPC: true}}, field: spec.hostIPC}
- {pod: {spec: {volumes: [{name: v, hostPath: {path: /}}]}}, field: "spec.volumes[0].hostPath"}
- {pod: {spec: {volumes: [{name: v, nfs: {server: s, path: /}}]}}, field: "spec.volumes[0].nfs"}
- {pod: {spec: {volumes: [{name: v}, {name: w, secret: {secretName: s}}]}}}
- {pod: {spec: {securityContext: {sysctls: [{name: kernel.msgmax, value: "1"}]}}}, field: "spec.securityContext.sysctls[0].name"}
- {pod: {spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time, value: "1"}]}}}}
- {pod: {spec: {securityContext: {runAsUser: 0}}}, field: spec.securityContext.runAsUser}
- {pod: {spec: {securityContext: {runAsNonRoot: null}}}, field: "spec.containers[0].securityContext.runAsNonRoot"}
- {pod: {spec: {securityContext: {runAsNonRoot: null}}}, container: {securityContext: {runAsNonRoot: true}}}
- {pod: {spec: {securityContext: {runAsNonRoot: false}}}, container: {securityContext: {runAsNonRoot: true}}, field: spec.securityContext.runAsNonRoot}
- {pod: {spec: {securityContext: {seccompProfile: null}}}, field: "spec.containers[0].securityContext.seccompProfile.type"}
- {pod: {spec: {securityContext: {seLinuxOptions: {role: r}}}}, field: spec.securityContext.seLinuxOptions.role}
- {pod: {spec: {initContainers: [{name: i, image: i, securityContext: {capabilities: {drop: [ALL]}}}]}}, field: "spec.initContainers[0].securityContext.allowPrivilegeEscalation"}
- pod: {spec: {os: {name: windows}, securityContext: {seccompProfile: null}}}
  container: {securityContext: null}
- pod: {metadata: {annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined}}, spec: {securityContext: {seccompProfile: null}}}
  container: {securityContext: {seccompProfile: {type: RuntimeDefault}}}
- pod: {spec: {hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}}}
  field: spec.securityContext.windowsOptions.hostProcess
- pod: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}}
  field: metadata.annotations[container.apparmor.security.beta.kubernetes.io/app]
- {container: {securityContext: {privileged: true, allowPrivilegeEscalation: true}}, field: "spec.containers[0].securityContext.privileged"}
- {container: {securityContext: {capabilities: {drop: [all]}}}, field: "spec.containers[0].securityContext.capabilities.drop"}
- {container: {securityContext: {capabilities: {add: [NET_BIND_SERVICE]}}}}
- {container: {securityContext: {capabilities: {add: [CHOWN]}}}, field: "spec.containers[0].securityContext.capabilities.add[0]"}
- {container: {securityContext: {capabilities: {add: [NET_ADMIN]}}}, field: "spec.containers[0].securityContext.capabilities.add[0]"}
- {container: {securityContext: {seccompProfile: {type: Unconfined}}}, field: "spec.containers[0].securityContext.seccompProfile.type"}
- {container: {securityContext: {seLinuxOptions: {type: spc_t}}}, field: "spec.containers[0].securityContext.seLinuxOptions.type"}
- {container: {ports: [{containerPort: 80, hostPort: 80}]}, field: "spec.containers[0].ports[0].hostPort"}
- {since: 31, container: {securityContext: {seLinuxOptions: {type: container_engine_t}}}}
- {since: 30, container: {securityContext: {appArmorProfile: {type: Unconfined}}}, field: "spec.containers[0].securityContext.appArmorProfile.type"}
- {since: 33, pod: {spec: {hostUsers: false}}, container: {securityContext: {procMount: Unmasked}}, field: "spec.containers[0].securityContext.procMount"}
- {since: 34, container: {livenessProbe: {tcpSocket: {host: h, port: 1}}}, field: "spec.containers[0].livenessProbe.tcpSocket.host"}
- {since: 34, container: {lifecycle: {preStop: {httpGet: {host: h, port: 1}}}}, field: "spec.containers[0].lifecycle.preStop.httpGet.host"}
"#;

fn namespace_with(name: &str, labels: &[(&str, &str)]) -> Value {
    let labels = labels.iter().map(|(key, value)| (format!("pod-security.kubernetes.io/{key}"), *value));
    object("v1", "Namespace", "", name, json!({"metadata": {"labels": Value::from_iter(labels)}}))
}

fn judge(plane: &ControlPlane, pod: &Value) -> Vec<Finding> {
    findings(|out| pod_security::check(&Write::of(plane, pod).request(), release(), out))
}

#[test]
fn each_level_and_version_refuses_what_the_server_does() {
    let plane = ControlPlane::shared();
    let tight_pod =
        json!({"spec": {"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}}});
    let tight = json!({"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}});
    for level in ["baseline", "restricted"] {
        for version in ["v1.7", "v1.18", "v1.22", "v1.25", "v1.30", "v1.99", "latest"] {
            let namespace = unique("levels");
            plane.apply_all(&[namespace_with(&namespace, &[("enforce", level), ("enforce-version", version)])]);
            for case in rows(CASES).iter().filter(|case| case["since"].as_u64().unwrap_or(0) <= release().0.into()) {
                let change = |base: &Value, part: &str| merged(base.clone(), case.get(part).unwrap_or(&json!({})));
                let pod = pod(&namespace, &change(&tight_pod, "pod"), &change(&tight, "container"));
                let (ours, theirs) = (judge(plane, &pod), plane.dry_run(ENGINE, &pod));
                let context = format!("{level} {version} {case}: {ours:?}\n{}", theirs.message());
                assert!(theirs.is_ok() || theirs.text.contains("violates PodSecurity"), "{context}");
                assert_eq!(ours.is_empty(), theirs.is_ok(), "{context}");
                assert!(ours.iter().all(|finding| finding.code == Code::PodSecurity && finding.is_error()));
                if (level, version) == ("restricted", "latest") {
                    let expected = case["field"].as_str();
                    assert!(
                        expected.map_or(ours.is_empty(), |field| fields(&ours).contains(&field.into())),
                        "{context}"
                    );
                }
            }
        }
    }
}

#[test]
fn an_update_is_judged_only_if_it_changes_an_image() {
    let plane = ControlPlane::shared();
    let namespace = plane.namespace("relabelled");
    let on_host = |image: &str, labels: Value| {
        pod(&namespace, &json!({"metadata": {"labels": labels}, "spec": {"hostPID": true}}), &json!({"image": image}))
    };
    plane.apply_all(&[on_host("old", json!({})), namespace_with(&namespace, &[("enforce", "baseline")])]);
    wait_until("the level", || !plane.dry_run(ENGINE, &on_host("new", json!({}))).is_ok());
    assert_eq!(fields(&judge(plane, &on_host("new", json!({})))), ["spec.hostPID"]);
    plane.dry_run(ENGINE, &on_host("old", json!({"a": "b"}))).ok();
    assert_eq!(judge(plane, &on_host("old", json!({"a": "b"}))), []);
}

#[test]
fn warn_only_warns() {
    let plane = ControlPlane::shared();
    let namespace = unique("warned");
    plane.apply_all(&[namespace_with(&namespace, &[("warn", "baseline")])]);
    let pod = pod(&namespace, &json!({"spec": {"hostPID": true}}), &json!({}));
    assert_eq!(plane.dry_run(ENGINE, &pod).warnings().len(), 1);
    let [finding] = judge(plane, &pod).try_into().unwrap();
    assert_eq!((finding.code, finding.severity), (Code::PodSecurity, Severity::Warning));
}

#[test]
fn a_namespaces_labels_are_checked() {
    let plane = ControlPlane::shared();
    let levels = ["restricted", "Restricted", ""].map(|level| ("audit", level));
    let versions = ["v1.0", "v1.99999", "v1.034", "1.34", "v1.34.3", "v2.0"].map(|version| ("warn-version", version));
    for label in levels.into_iter().chain(versions).chain([("other", "x")]) {
        let namespace = namespace_with("labelled", &[label]);
        let theirs = plane.dry_run(ENGINE, &namespace).json();
        let theirs: Vec<_> = theirs["details"]["causes"].items().iter().map(|cause| cause["field"].text()).collect();
        assert_eq!(fields(&findings(|out| pod_security::check_labels(&namespace, out))), theirs, "{label:?}");
    }
}
