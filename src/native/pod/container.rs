//! Containers: their names, ports, mounts, probes and hooks.

use super::{Pod, environment, security};
use crate::native::cursor::{At, Seen};
use crate::native::{gates, network, resources, volume};
use crate::syntax::Json;
use crate::syntax::names::{self, ensure};

type HostPorts<'a> = Seen<(&'a str, &'a str, i64)>;

/// `validateContainers` and `validateInitContainers`.
pub fn all(spec: At, pod: &Pod) {
    let (containers, init_containers) = (spec.get("containers").required(), spec.get("initContainers"));
    let (mut seen, mut host_ports) = (Seen::new(), Seen::new());
    for (container, is_init) in
        containers.items().map(|it| (it, false)).chain(init_containers.items().map(|it| (it, true)))
    {
        container.get("name").required().is(names::dns_label).unique(container.value["name"].text(), &mut seen);
        let image = container.get("image").required();
        image.ensure(!pod.is_pod || image.text().trim() == image.text(), "must not start or end with a space");
        // Init containers run one at a time, so each has the host's ports to itself.
        match is_init {
            true => ports(container, pod, true, &mut Seen::new()),
            false => ports(container, pod, false, &mut host_ports),
        }
        mounts(container, pod);
        for (name, field) in container.fields() {
            container_field(name, field, container, is_init, pod);
        }
    }
}

fn container_field(name: &str, field: At, container: At, is_init: bool, pod: &Pod) {
    let runs_once = || is_init && container["restartPolicy"] != "Always";
    match name {
        "env" => field.each(environment::variable),
        "envFrom" => field.each(environment::source),
        "lifecycle" if super::is_only_stop_signal(field.value) => {}
        "lifecycle" | "livenessProbe" | "readinessProbe" | "startupProbe" if runs_once() => {
            field.forbid_if(true, "on an init container, unless it has `restartPolicy: Always`");
        }
        "lifecycle" => {
            ["postStart", "preStop"].iter().for_each(|hook| field.get(hook).then(|it| lifecycle_hook(it, pod)))
        }
        "livenessProbe" | "readinessProbe" | "startupProbe" => probe(field, name == "readinessProbe"),
        "resizePolicy" if field.has(gates::IN_PLACE_POD_VERTICAL_SCALING) => resize_policy(field, runs_once(), pod),
        "resources" => resources::container(field, &pod.resource_claims),
        "restartPolicy" if field.has(gates::CONTAINER_RESTART_RULES) => {
            field.filled().one_of(&["Always", "OnFailure", "Never"]);
        }
        "restartPolicy" if field.has(gates::CONTAINER_RESTART_POLICY_DROPPED) => {}
        "restartPolicy" => _ = field.forbid_if(!is_init, "except on an init container").filled().one_of(&["Always"]),
        "restartPolicyRules" if field.has(gates::CONTAINER_RESTART_RULES) => {
            container.get("restartPolicy").required_if(!field.is_empty(), "with `restartPolicyRules`");
            field.at_most_items(20).each(|rule| {
                rule.get("action").required();
                let codes = rule.get("exitCodes").required();
                codes.get("operator").required().one_of(&["In", "NotIn"]);
                codes.get("values").at_most_items(255);
            });
        }
        "securityContext" => security::container(field, pod.spec),
        _ => {}
    }
}

/// `validateContainerPorts`, `checkHostPortConflicts` and `validatePodHostNetworkDeps`.
fn ports<'a>(container: At<'a>, pod: &Pod, is_init: bool, host_ports: &mut HostPorts<'a>) {
    let list = container.get("ports");
    let mut seen = Seen::new();
    for (port, value) in list.items().zip(container.value["ports"].items()) {
        port.get("name").is(names::port_name).unique(value["name"].text(), &mut seen);
        let inner = port.get("containerPort").required().port();
        let outer = port.get("hostPort").nonzero().port();
        let on_host_network = pod.spec["hostNetwork"].is_true();
        let is_mapped = outer.is_set() && outer.int() != inner.int();
        outer.ensure(is_init || !(on_host_network && is_mapped), "must equal `containerPort` with `hostNetwork`");
        if let Some(number) = outer.int().or(inner.int().filter(|_| on_host_network && pod.is_pod)) {
            let protocol = network::protocol(value);
            let key = (protocol, value["hostIP"].text(), number);
            outer.unique_by(key, host_ports, format_args!("host port {number}/{protocol}"));
        }
    }
}

/// `ValidateVolumeMounts` and `ValidateVolumeDevices`.
fn mounts(container: At, pod: &Pod) {
    let (mounts, devices) = (container.get("volumeMounts"), container.get("volumeDevices"));
    let is_volume = |name: &str| ensure(pod.volumes.contains(name), "is not the name of one of the Pod's volumes");
    let (mut paths, mut used) = (Seen::new(), Seen::new());
    for mount in mounts.items() {
        used.insert(mount.value["name"].text());
        mount.get("name").required().is(is_volume);
        mount.get("mountPath").required().unique(mount.value["mountPath"].text(), &mut paths);
        let sub_path = mount.get("subPath").is(volume::descending_path);
        mount
            .get("subPathExpr")
            .nonzero()
            .forbid_if(!sub_path.is_empty(), "with `subPath`")
            .is(volume::descending_path);
        let propagation = mount.get("mountPropagation").filled();
        let is_allowed = propagation.text() != "Bidirectional" || container["securityContext"]["privileged"].is_true();
        propagation.ensure(is_allowed, "can be Bidirectional only in a privileged container");
        let recursive = mount.get("recursiveReadOnly").since(gates::RECURSIVE_READ_ONLY_MOUNTS);
        if recursive.filled().one_of(&["Disabled", "IfPossible", "Enabled"]).text_or("Disabled") != "Disabled" {
            let is_plain = mount["readOnly"].is_true() && propagation.text_or("None") == "None";
            recursive.ensure(is_plain, "needs `readOnly: true` and no `mountPropagation`");
        }
    }
    for device in devices.items() {
        let is_claim =
            |name: &str| ensure(pod.claimed_volumes.contains(name), "must be a claim's or an ephemeral volume");
        device.get("name").required().is(is_volume).is(is_claim).unique(device.value["name"].text(), &mut used);
        let path = device.get("devicePath").required().is(volume::no_backsteps);
        path.unique(device.value["devicePath"].text(), &mut paths);
    }
    if pod.spec["hostUsers"] == false && devices.has(gates::DEVICES_NEED_HOST_USERS) {
        devices.nonzero().forbid_if(true, "when `hostUsers` is false");
    }
}

/// `validateProbe`.
fn probe(probe: At, is_readiness: bool) {
    probe.exactly_one_of(&["exec", "httpGet", "tcpSocket", "grpc"]);
    for (name, field) in probe.fields() {
        match name {
            "successThreshold" if !is_readiness => {
                field.ensure(field.int().is_none_or(|count| matches!(count, 0 | 1)), "must be 1, except for readiness");
            }
            "initialDelaySeconds" | "timeoutSeconds" | "periodSeconds" | "successThreshold" | "failureThreshold" => {
                field.at_least(0);
            }
            "terminationGracePeriodSeconds" => _ = field.forbid_if(is_readiness, "on a readiness probe").at_least(1),
            _ => action(name, field),
        }
    }
}

fn lifecycle_hook(hook: At, pod: &Pod) {
    let actions = ["exec", "httpGet", "tcpSocket", "sleep"];
    hook.exactly_one_of(if hook.has(gates::POD_LIFECYCLE_SLEEP_ACTION) { &actions } else { &actions[..3] });
    hook.fields().for_each(|(name, field)| action(name, field));
    hook.get("sleep").since(gates::POD_LIFECYCLE_SLEEP_ACTION).then(|sleep| {
        let least = i64::from(!sleep.has(gates::POD_LIFECYCLE_SLEEP_ACTION_ALLOW_ZERO));
        let grace = pod.spec["terminationGracePeriodSeconds"].as_i64().unwrap_or(30);
        let grace = if pod.is_pod && grace < 0 { 1 } else { grace };
        let seconds = sleep.get("seconds").required_if(least > 0, "").at_least(least);
        let fits = seconds.int().unwrap_or(0) <= grace;
        seconds.ensure(fits, format_args!("must be at most the Pod's `terminationGracePeriodSeconds`, {grace}"));
    });
}

fn action(name: &str, action: At) {
    match name {
        "exec" => action.requires(&["command"]),
        "grpc" | "tcpSocket" => network::port_or_name(action.get("port").required()),
        "httpGet" => {
            network::port_or_name(action.get("port").required());
            action.get("httpHeaders").each(|header| _ = header.get("name").required().is(names::http_header_name));
        }
        _ => {}
    }
}

/// `validateResizePolicy`.
fn resize_policy(list: At, runs_once: bool, pod: &Pod) {
    let mut seen = Seen::new();
    for policy in list.items() {
        let resource = policy.get("resourceName").required().one_of(&["cpu", "memory"]);
        resource.unique(policy.value["resourceName"].text(), &mut seen);
        let restart = policy.get("restartPolicy").required().one_of(&["NotRequired", "RestartContainer"]);
        let can_restart = pod.spec["restartPolicy"] != "Never" && !(runs_once && list.has(gates::INIT_RESIZE_CHECKED));
        restart
            .ensure(can_restart || restart.text() != "RestartContainer", "must be NotRequired where nothing restarts");
    }
}
