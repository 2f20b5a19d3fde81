//! The Pods that we foresee, against those that the real controllers make.

use syncgate::admission::pods;

use super::*;

const WORKLOADS: &str = r#"
- [apps/v1, Deployment, {selector: {matchLabels: {app: NAME}}}]
- [apps/v1, ReplicaSet, {selector: {matchLabels: {app: NAME}}}]
- [v1, ReplicationController, {}]
- [apps/v1, DaemonSet, {selector: {matchLabels: {app: NAME}}}]
- - apps/v1
  - StatefulSet
  - selector: {matchLabels: {app: NAME}}
    serviceName: peers
    ordinals: {start: 3}
    volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
- [batch/v1, Job, {template: {spec: {restartPolicy: Never}}}]
- [batch/v1, Job, {completionMode: Indexed, completions: 1, template: {spec: {restartPolicy: Never}}}]
- [batch/v1, CronJob, {template: {spec: {restartPolicy: Never}}}]
"#;

#[test]
fn each_controller_makes_the_pod_that_we_foresee() {
    let plane = ControlPlane::shared_with_controllers();
    let namespace = plane.namespace("children");
    let recorder = Webhook::start(|_| allow());
    plane.apply_all(&[Webhook::mutating, Webhook::validating].map(|configure| {
        let mut configuration = configure(&recorder, &format!("{namespace}.example.com"), &namespace);
        configuration["webhooks"][0]["rules"][0]["resources"] = json!(["pods"]);
        configuration
    }));

    for (number, case) in rows(WORKLOADS).into_iter().enumerate() {
        let name = format!("w{number}");
        let template = json!({"metadata": {"labels": {"app": name}, "annotations": {"note": "kept"}},
                              "spec": {"containers": [{"name": "app", "image": "app"}]}});
        let mut spec = merged(json!({"template": template}), &document(&case[2].to_string().replace("NAME", &name)));
        if case[1] == "CronJob" {
            spec = json!({"schedule": "* * * * *", "jobTemplate": {"spec": spec}});
        }
        let workload = object(case[0].text(), case[1].text(), &namespace, &name, json!({"spec": spec}));
        plane.apply_all(std::slice::from_ref(&workload));
        plane.hasten(&workload);
        let [before_mutation, theirs] = wait_for(&format!("the Pod of {case}"), || {
            let mut calls =
                recorder.calls().into_iter().filter(|call| call["object"]["metadata"]["labels"]["app"] == name);
            Some([calls.next()?, calls.next()?])
        });

        let child = pods::child_of(&workload).unwrap();
        assert_eq!(child.template.get(&workload).unwrap()["metadata"]["labels"]["app"], name);
        assert_eq!(theirs["userInfo"]["username"], child.controller.username);
        assert_eq!(theirs["userInfo"]["groups"], json!(child.controller.groups));
        assert_eq!((child.idle, child.is_named), (false, before_mutation["name"].is_string()), "{case}");
        let mut pod = child.pod;
        if child.is_named {
            assert_eq!(pod["metadata"]["name"], theirs["name"], "{case}");
            pod["metadata"]["name"] = "free".into();
        }
        let ours = plane.client(ENGINE).post(&format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), &pod).ok();
        assert_eq!(outline(&ours), outline(&theirs["object"]), "{case}");
    }
}

/// A Pod without its random parts.
fn outline(pod: &Value) -> String {
    let metadata = &pod["metadata"];
    let labels: Vec<_> = metadata["labels"].entries().map(|(key, _)| key).collect();
    let owner = &metadata["ownerReferences"][0];
    let outline = json!([
        labels,
        metadata["annotations"],
        metadata["finalizers"],
        owner["apiVersion"],
        owner["kind"],
        pod["spec"]
    ]);
    regex::Regex::new("kube-api-access-[a-z0-9]{5}").unwrap().replace_all(&outline.to_string(), "").into_owned()
}
