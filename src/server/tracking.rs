//! The names of the sync that an object belongs to, from the metadata that sync engines write.

use serde_json::Value;

/// The names that its pending sync may have, the most telling first.
///
/// Where the engine also records a namespace, `NAMESPACE_NAME` comes before `NAME`. That is how Argo CD names an
/// Application outside its own namespace.
pub(super) fn sync_names(object: &Value) -> Vec<String> {
    let (annotations, labels) = (&object["metadata"]["annotations"], &object["metadata"]["labels"]);
    let argocd = annotations["argocd.argoproj.io/tracking-id"].as_str().and_then(|id| id.split_once(':'));
    let mut names: Vec<String> = argocd.map(|(application, _)| application.into()).into_iter().collect();
    for (map, name, namespace) in [
        (labels, "kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace"),
        (labels, "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"),
        (annotations, "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"),
    ] {
        if let Some(name) = map[name].as_str() {
            names.extend(map[namespace].as_str().map(|namespace| format!("{namespace}_{name}")));
            names.push(name.into());
        }
    }
    // Argo CD's tracking by label. Charts set the second label for other reasons, so it counts only on its own.
    if names.is_empty() {
        let by_label = ["argocd.argoproj.io/instance", "app.kubernetes.io/instance"];
        names.extend(by_label.iter().find_map(|key| labels[key].as_str()).map(String::from));
    }
    names
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names(metadata: Value) -> Vec<String> {
        sync_names(&json!({"metadata": metadata}))
    }

    #[test]
    fn each_engine_names_its_sync() {
        let argocd = json!({"argocd.argoproj.io/tracking-id": "shop:example.com/Widget:web/a"});
        let instance = json!({"app.kubernetes.io/instance": "chart"});
        assert_eq!(names(json!({"annotations": argocd, "labels": instance})), ["shop"]);
        assert_eq!(names(json!({"labels": instance})), ["chart"]);
        let flux = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux"});
        assert_eq!(names(json!({"labels": flux})), ["flux_apps", "apps"]);
        assert_eq!(names(json!({"annotations": {"meta.helm.sh/release-name": "db"}})), ["db"]);
        assert!(names(json!({"labels": 7})).is_empty());
    }
}
