//! The Pod Security Standards: the `policy` package of `k8s.io/pod-security-admission`.

use serde_json::Value;

use super::Level;
use crate::{
    admission::fields::{Container, contains, key_path},
    syntax::{FieldPath, Json, Version},
};

pub(super) const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

const RESTRICTED_VOLUMES: [&str; 8] =
    ["configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "persistentVolumeClaim", "projected", "secret"];

/// Each with the edition that first allows it.
const SAFE_SYSCTLS: [(&str, u16); 14] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];

/// Likewise.
const SELINUX_TYPES: [(&str, u16); 5] =
    [("", 0), ("container_t", 0), ("container_init_t", 0), ("container_kvm_t", 0), ("container_engine_t", 31)];

/// Each field of a Pod that breaks a level in one edition of the standards, on a server of some release, and how.
pub(super) fn faults(pod: &Value, level: Level, edition: Version, server: Version) -> Vec<(FieldPath, String)> {
    if level == Level::Privileged {
        return Vec::new();
    }
    let spec = &pod["spec"];
    let restricted = level == Level::Restricted;
    let mut judge = Judge { spec, restricted, edition: edition.0, faults: Vec::new() };
    judge.host_namespaces();
    judge.volumes(server);
    judge.sysctls();
    judge.annotations(&pod["metadata"]["annotations"]);
    judge.security_context(None);
    for container in Container::all(spec, &CONTAINER_LISTS) {
        judge.security_context(Some(container));
        judge.privileges(container);
        judge.capabilities(container);
        judge.host_access(container);
    }
    judge.faults
}

struct Judge<'a> {
    spec: &'a Value,
    restricted: bool,
    /// The minor version of the standards.
    edition: u16,
    faults: Vec<(FieldPath, String)>,
}

impl Judge<'_> {
    /// Notes a fault at a field of a container, or of the Pod's spec.
    fn fault(&mut self, container: Option<Container<'_>>, field: &str, demand: &str) {
        self.faults.push(match container {
            Some(container) => (container.path(field), format!("container {:?} must {demand}", container.name())),
            None => (FieldPath::parse(&format!("spec.{field}")), format!("the Pod must {demand}")),
        });
    }

    /// Whether a restricted rule about Linux, new in some edition, binds this Pod.
    fn restricts_linux_since(&self, edition: u16) -> bool {
        self.restricted && self.edition >= edition && !(self.edition >= 25 && self.spec["os"]["name"] == "windows")
    }

    /// Whether root in the Pod is nobody on the node, in an edition that credits that.
    fn has_user_namespace(&self) -> bool {
        self.edition >= 35 && self.spec["hostUsers"] == false
    }

    fn is_listed(&self, table: &[(&str, u16)], name: &str) -> bool {
        table.iter().any(|&(listed, since)| listed == name && self.edition >= since)
    }

    fn host_namespaces(&mut self) {
        for field in ["hostNetwork", "hostPID", "hostIPC"] {
            if self.spec[field].is_true() {
                self.fault(None, field, &format!("not set {field}"));
            }
        }
    }

    fn volumes(&mut self, server: Version) {
        for (index, volume) in self.spec["volumes"].items().iter().enumerate() {
            let is_allowed = |source: &str| match self.restricted {
                true => RESTRICTED_VOLUMES.contains(&source) || (source == "image" && server >= Version(33)),
                false => source != "hostPath",
            };
            let mut sources = volume.entries().filter(|(field, value)| *field != "name" && !value.is_null());
            if let Some((source, _)) = sources.find(|(source, _)| !is_allowed(source)) {
                let demand = format!("not use the {source} volume {}", volume["name"]);
                self.fault(None, &format!("volumes[{index}].{source}"), &demand);
            }
        }
    }

    fn sysctls(&mut self) {
        for (index, sysctl) in self.spec["securityContext"]["sysctls"].items().iter().enumerate() {
            if !self.is_listed(&SAFE_SYSCTLS, sysctl["name"].text()) {
                let demand = format!("not set the sysctl {}", sysctl["name"]);
                self.fault(None, &format!("securityContext.sysctls[{index}].name"), &demand);
            }
        }
    }

    /// The profiles that older Pods name in annotations.
    fn annotations(&mut self, annotations: &Value) {
        for (key, value) in annotations.entries() {
            let is_apparmor = key.starts_with("container.apparmor.security.beta.kubernetes.io/");
            let is_seccomp = self.edition < 19
                && match key.strip_prefix("container.seccomp.security.alpha.kubernetes.io/") {
                    Some(name) => Container::all(self.spec, &CONTAINER_LISTS).any(|container| container.name() == name),
                    None => key == "seccomp.security.alpha.kubernetes.io/pod",
                };
            let is_allowed = match value.text() {
                "" => is_apparmor,
                "docker/default" => is_seccomp,
                profile => profile == "runtime/default" || profile.starts_with("localhost/"),
            };
            if (is_apparmor || is_seccomp) && !is_allowed {
                let fault = format!("the profile must be runtime/default or localhost/NAME, not {value}");
                self.faults.push((key_path("metadata.annotations", key), fault));
            }
        }
    }

    /// The settings that both a Pod and its containers have.
    fn security_context(&mut self, container: Option<Container<'_>>) {
        let inherited = &self.spec["securityContext"];
        let context = container.map_or(inherited, |container| &container.value["securityContext"]);
        let is_unset = |field: &str| container.is_some() && context[field].is_null() && inherited[field].is_null();

        if context["windowsOptions"]["hostProcess"].is_true() {
            self.fault(container, "securityContext.windowsOptions.hostProcess", "not run as a host process");
        }

        let selinux = &context["seLinuxOptions"];
        if !self.is_listed(&SELINUX_TYPES, selinux["type"].text()) {
            let demand = format!("not use the SELinux type {}", selinux["type"]);
            self.fault(container, "securityContext.seLinuxOptions.type", &demand);
        }
        for field in ["user", "role"].into_iter().filter(|field| !selinux[field].text().is_empty()) {
            let demand = format!("not set an SELinux {field}");
            self.fault(container, &format!("securityContext.seLinuxOptions.{field}"), &demand);
        }

        // The restricted rule for seccomp replaces the baseline one, even where it lets a Windows Pod off.
        let needs_seccomp = self.restricts_linux_since(19);
        let bounds_seccomp = needs_seccomp || (!self.restricted && self.edition >= 19);
        for (profile, is_bounded) in [("appArmorProfile", true), ("seccompProfile", bounds_seccomp)] {
            let is_confined = matches!(context[profile]["type"].text(), "RuntimeDefault" | "Localhost");
            if is_bounded && !context[profile].is_null() && !is_confined {
                let demand = format!("use the {profile} type RuntimeDefault or Localhost");
                self.fault(container, &format!("securityContext.{profile}.type"), &demand);
            }
        }
        if needs_seccomp && is_unset("seccompProfile") {
            let demand = "set securityContext.seccompProfile.type to RuntimeDefault or Localhost, unless the Pod does";
            self.fault(container, "securityContext.seccompProfile.type", demand);
        }

        if self.restricted && !self.has_user_namespace() {
            if context["runAsNonRoot"] == false {
                self.fault(container, "securityContext.runAsNonRoot", "not set runAsNonRoot to false");
            } else if is_unset("runAsNonRoot") {
                let demand = "set securityContext.runAsNonRoot to true, unless the Pod does";
                self.fault(container, "securityContext.runAsNonRoot", demand);
            }
            if self.edition >= 23 && context["runAsUser"] == 0 {
                self.fault(container, "securityContext.runAsUser", "not run as user 0");
            }
        }
    }

    fn privileges(&mut self, container: Container<'_>) {
        let context = &container.value["securityContext"];
        if context["privileged"].is_true() {
            self.fault(Some(container), "securityContext.privileged", "not be privileged");
        }
        if self.restricts_linux_since(8) && context["allowPrivilegeEscalation"] != false {
            let demand = "set securityContext.allowPrivilegeEscalation to false";
            self.fault(Some(container), "securityContext.allowPrivilegeEscalation", demand);
        }
        let is_unmasked = context["procMount"].as_str().is_some_and(|mount| mount != "Default");
        if is_unmasked && (self.restricted || !self.has_user_namespace()) {
            self.fault(Some(container), "securityContext.procMount", "use the Default procMount");
        }
    }

    fn capabilities(&mut self, container: Container<'_>) {
        let capabilities = &container.value["securityContext"]["capabilities"];
        let allowed: &[&str] = if self.restricts_linux_since(22) {
            if !contains(&capabilities["drop"], "ALL") {
                let demand = "set securityContext.capabilities.drop to [\"ALL\"]";
                self.fault(Some(container), "securityContext.capabilities.drop", demand);
            }
            &["NET_BIND_SERVICE"]
        } else if self.restricted && self.edition >= 22 {
            return;
        } else {
            &BASELINE_CAPABILITIES
        };
        for (index, added) in capabilities["add"].items().iter().enumerate() {
            if !allowed.contains(&added.text()) {
                let field = format!("securityContext.capabilities.add[{index}]");
                self.fault(Some(container), &field, &format!("not add the capability {added}"));
            }
        }
    }

    fn host_access(&mut self, container: Container<'_>) {
        for (index, port) in container.value["ports"].items().iter().enumerate() {
            if let Some(number) = port["hostPort"].as_i64().filter(|number| *number != 0) {
                self.fault(
                    Some(container),
                    &format!("ports[{index}].hostPort"),
                    &format!("not use host port {number}"),
                );
            }
        }
        if self.edition < 34 {
            return;
        }
        let (own, lifecycle) = (container.value, &container.value["lifecycle"]);
        for (field, handler) in [
            ("livenessProbe", &own["livenessProbe"]),
            ("readinessProbe", &own["readinessProbe"]),
            ("startupProbe", &own["startupProbe"]),
            ("lifecycle.postStart", &lifecycle["postStart"]),
            ("lifecycle.preStop", &lifecycle["preStop"]),
        ] {
            for action in ["httpGet", "tcpSocket"].into_iter().filter(|a| !handler[a]["host"].text().is_empty()) {
                self.fault(Some(container), &format!("{field}.{action}.host"), &format!("not name a host in {field}"));
            }
        }
    }
}
