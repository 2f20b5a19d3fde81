//! The order in which each sync engine applies objects.

use foldhash::HashMap;
use rayon::slice::ParallelSliceMut;

use super::{Engine, Intent, Sending, SyncPhase};
use crate::syntax::Identity;

const CRD: &str = "CustomResourceDefinition";
/// Stands for every kind that a table does not list.
const OTHERS: &str = "*";
/// Fewer objects than this are sorted sooner on one core.
const PARALLEL_FROM: usize = 4096;

const ARGOCD: &str = "Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget \
    ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition \
    ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet Deployment \
    HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService *";

/// Helm's `InstallOrder`.
const HELM: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim \
    CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod \
    ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress \
    APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration *";

/// Flux's `ReconcileOrder`.
const FLUX: &str = "CustomResourceDefinition Namespace ClusterRole ClusterClass RuntimeClass PriorityClass StorageClass \
    VolumeSnapshotClass IngressClass GatewayClass ClusterRoleBinding ResourceQuota ServiceAccount Role RoleBinding \
    ConfigMap Secret Service LimitRange Deployment StatefulSet CronJob PodDisruptionBudget * \
    MutatingWebhookConfiguration ValidatingWebhookConfiguration";

/// The positions of the objects in the order of their apply, each with its phase and wave.
/// `defines` gives the kind that the CRD at a position defines.
pub fn order<'a>(
    engine: Engine,
    objects: &[(&'a Identity, &Intent)],
    defines: impl Fn(usize) -> &'a str,
) -> Vec<(usize, (SyncPhase, i64))> {
    let mut turns: Vec<_> = objects.iter().map(|(_, intent)| intent.turn).enumerate().collect();
    let table = match engine {
        Engine::Argocd => ARGOCD,
        Engine::Helm => HELM,
        Engine::Flux => FLUX,
        Engine::Kubectl => return turns,
    };
    if engine == Engine::Argocd {
        pull_ahead(objects, defines, &mut turns);
    }
    let ranks: HashMap<_, _> = table.split_whitespace().zip(0..).collect();
    let rank_of = |(id, intent): &(&Identity, &Intent)| {
        (intent.sending != Sending::Prune).then(|| *ranks.get(id.kind.as_str()).unwrap_or(&ranks[OTHERS]))
    };
    let ranks: Vec<Option<u8>> = objects.iter().map(rank_of).collect();
    let key = |&(position, turn): &(usize, (SyncPhase, i64))| {
        let (id, intent) = objects[position];
        // Helm runs hooks of one weight by name.
        let hook = (engine == Engine::Helm && intent.hook).then_some(&id.name);
        (turn, hook, ranks[position])
    };
    let compare = |a: &(usize, _), b: &(usize, _)| {
        let (first, second) = (objects[a.0].0, objects[b.0].0);
        // Argo CD sorts kinds that its table lacks by name alone; Helm keeps one kind's objects as they were rendered.
        key(a).cmp(&key(b)).then_with(|| match engine {
            Engine::Argocd => first.name.cmp(&second.name),
            Engine::Flux => (first.group_kind(), &first.namespace, &first.name).cmp(&(
                second.group_kind(),
                &second.namespace,
                &second.name,
            )),
            _ => first.kind.cmp(&second.kind),
        })
    };
    if turns.len() < PARALLEL_FROM {
        turns.sort_by(compare)
    } else {
        turns.par_sort_by(compare)
    }
    turns
}

/// Moves each Namespace and CRD up to the turn of the first object that needs it, as Argo CD's `adjust` does.
fn pull_ahead<'a>(
    objects: &[(&'a Identity, &Intent)],
    defines: impl Fn(usize) -> &'a str,
    turns: &mut [(usize, (SyncPhase, i64))],
) {
    let applied = || objects.iter().enumerate().filter(|(_, (_, intent))| intent.sending != Sending::Prune);
    let mut namespaces = HashMap::default();
    let mut kinds = HashMap::default();
    for (position, (id, _)) in applied() {
        match id.group_kind() {
            ("", "Namespace") => namespaces.insert(id.name.as_str(), position),
            ("apiextensions.k8s.io", CRD) => {
                kinds.insert((id.name.split_once('.').unwrap_or_default().1, defines(position)), position)
            }
            _ => None,
        };
    }
    for (_, (id, intent)) in applied() {
        for &needed in [namespaces.get(id.namespace.as_str()), kinds.get(&id.group_kind())].into_iter().flatten() {
            turns[needed].1 = turns[needed].1.min(intent.turn);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::{Options, Profile};

    fn ordered(engine: Engine) -> Vec<usize> {
        let profile = Profile::new(&Options { engine: Some(engine), ..Options::default() });
        let objects = [
            ("example.com/v1", "Queue", "q", "0"),
            ("v1", "ConfigMap", "late", "5"),
            ("apiextensions.k8s.io/v1", CRD, "queues.example.com", "2"),
            ("v1", "ConfigMap", "early", "-1"),
            ("v1", "Namespace", "shop", "3"),
        ]
        .map(|(api_version, kind, name, wave)| {
            let metadata =
                json!({"name": name, "namespace": "shop", "annotations": {"argocd.argoproj.io/sync-wave": wave}});
            let manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
            let id = Identity::of(&manifest);
            let intent = Intent::of(&id, &manifest, &profile, &mut Vec::new());
            (id, intent)
        });
        let objects: Vec<_> = objects.iter().map(|(id, intent)| (id, intent)).collect();
        order(engine, &objects, |_| "Queue").into_iter().map(|(position, _)| position).collect()
    }

    fn names_in_order(engine: Engine, objects: &[(&str, &str, &str)]) -> Vec<String> {
        let profile = Profile::new(&Options { engine: Some(engine), ..Options::default() });
        let read = |&(kind, name, hook): &(&str, &str, &str)| {
            let annotations = json!({"helm.sh/hook": Some(hook).filter(|hook| !hook.is_empty())});
            let manifest = json!({"kind": kind, "metadata": {"name": name, "annotations": annotations}});
            let id = Identity::of(&manifest);
            let intent = Intent::of(&id, &manifest, &profile, &mut Vec::new());
            (id, intent)
        };
        let read: Vec<_> = objects.iter().map(read).filter(|(_, intent)| intent.sending != Sending::Never).collect();
        let objects: Vec<_> = read.iter().map(|(id, intent)| (id, intent)).collect();
        order(engine, &objects, |_| "").into_iter().map(|(position, _)| read[position].0.name.clone()).collect()
    }

    #[test]
    fn helm_runs_hooks_by_name_and_drops_those_with_an_unknown_event() {
        let objects = [
            ("Secret", "main", ""),
            ("ServiceAccount", "b", "pre-install"),
            ("Job", "a", "Pre-Install, test"),
            ("Job", "dropped", "pre-install,crd-install"),
        ];
        assert_eq!(names_in_order(Engine::Helm, &objects), ["a", "b", "main"]);
    }

    #[test]
    fn flux_applies_any_class_before_other_objects() {
        let objects = [("Role", "role", ""), ("ClusterRoleBinding", "binding", ""), ("DeviceClass", "class", "")];
        assert_eq!(names_in_order(Engine::Flux, &objects), ["class", "binding", "role"]);
    }

    #[test]
    fn each_engine_has_its_order() {
        assert_eq!(ordered(Engine::Argocd), [4, 3, 2, 0, 1]);
        assert_eq!(ordered(Engine::Helm), [4, 1, 3, 2, 0]);
        assert_eq!(ordered(Engine::Flux), [2, 4, 3, 1, 0]);
        assert_eq!(ordered(Engine::Kubectl), [0, 1, 2, 3, 4]);
    }
}
