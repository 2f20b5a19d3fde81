//! Security contexts, host namespaces and the rules of each operating system.

use serde_json::Value;

use crate::native::cursor::{At, Seen};
use crate::native::{gates, volume};
use crate::syntax::names::{self, Outcome, ensure};
use crate::syntax::{Json, Version};

/// The fields of either kind of security context that Windows has no use for.
const LINUX_ONLY: [&str; 16] = [
    "allowPrivilegeEscalation",
    "appArmorProfile",
    "capabilities",
    "fsGroup",
    "fsGroupChangePolicy",
    "privileged",
    "procMount",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsUser",
    "seLinuxChangePolicy",
    "seLinuxOptions",
    "seccompProfile",
    "supplementalGroups",
    "supplementalGroupsPolicy",
    "sysctls",
];

fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    spec["containers"].items().iter().chain(spec["initContainers"].items())
}

/// The Pod's security context, and its host namespaces.
pub fn pod(spec: At) {
    context(spec.get("securityContext"), spec.value);
    let is_windows = spec["os"]["name"] == "windows";
    let host_users = spec.get("hostUsers").since(gates::USER_NAMESPACES_SUPPORT).forbid_if(is_windows, "on Windows");
    for name in ["hostNetwork", "hostPID", "hostIPC"] {
        let field = spec.get(name).nonzero().forbid_if(host_users.value == false, "when `hostUsers` is false");
        field.forbid_if(is_windows && name != "hostNetwork", "on Windows");
    }
    let shares = spec.get("shareProcessNamespace").forbid_if(is_windows, "on Windows");
    shares.nonzero().forbid_if(spec["hostPID"].is_true(), "together with `hostPID`");
    spec.get("resources").since(gates::POD_LEVEL_RESOURCES).forbid_if(is_windows, "on Windows");

    // `validateWindowsHostProcessPod`
    let host_process = |owner: &Value| owner["securityContext"]["windowsOptions"]["hostProcess"].as_bool();
    let of_pod = host_process(spec.value);
    if containers(spec.value).any(|container| host_process(container).or(of_pod) == Some(true)) || of_pod == Some(true)
    {
        let agree = of_pod != Some(false) && containers(spec.value).all(|it| host_process(it).or(of_pod) == Some(true));
        spec.ensure(agree, "must have `hostProcess` true for all of its containers or for none");
        spec.get("hostNetwork").ensure(spec["hostNetwork"].is_true(), "must be true with `hostProcess` containers");
    }
}

/// `ValidateSecurityContext`.
pub fn container(security: At, spec: &Value) {
    context(security, spec);
    let escalation = security.get("allowPrivilegeEscalation");
    if escalation.value == false {
        let is_admin = security["capabilities"]["add"].items().iter().any(|added| added == "CAP_SYS_ADMIN");
        escalation.ensure(
            !is_admin && !security["privileged"].is_true(),
            "cannot be false with `privileged` or CAP_SYS_ADMIN",
        );
    }
}

fn gate_of(field: &str) -> Version {
    match field {
        "appArmorProfile" => gates::APP_ARMOR_FIELDS,
        "seLinuxChangePolicy" => gates::SELINUX_CHANGE_POLICY,
        "supplementalGroupsPolicy" => gates::SUPPLEMENTAL_GROUPS_POLICY,
        _ => Version(0),
    }
}

/// The fields of a Pod's or a container's security context.
fn context(context: At, spec: &Value) {
    let id = |id: At| _ = id.within(0..=i32::MAX.into());
    let os = spec["os"]["name"].text();
    for (name, field) in context.fields().filter(|(name, field)| field.has(gate_of(name))) {
        let field = field.forbid_if(os == "windows" && LINUX_ONLY.contains(&name) && !field.is_empty(), "on Windows");
        match name {
            "fsGroup" | "runAsGroup" | "runAsUser" => id(field),
            "supplementalGroups" => field.each(id),
            "fsGroupChangePolicy" | "supplementalGroupsPolicy" => _ = field.filled(),
            "seLinuxChangePolicy" if field.has(gates::SELINUX_MOUNT) => {
                field.filled().one_of(&["Recursive", "MountOption"]);
            }
            "seLinuxChangePolicy" => _ = field.filled().one_of(&["Recursive"]),
            "procMount" if field.has(gates::PROC_MOUNT_TYPE) => {
                let is_allowed = field.text() != "Unmasked" || spec["hostUsers"] == false;
                field.filled().ensure(is_allowed, "can be Unmasked only when `hostUsers` is false");
            }
            "seccompProfile" => {
                let path = profile(&field).is(volume::descending_path);
                path.required_if(field["type"] == "Localhost" && !path.is_set(), "when `type` is Localhost");
            }
            "appArmorProfile" => {
                let name = profile(&field).required_if(field["type"] == "Localhost", "when `type` is Localhost");
                name.at_most_bytes(4095).is(|name| ensure(name.trim() == name, "must not start or end with a space"));
            }
            "sysctls" => sysctls(field, spec),
            "windowsOptions" => {
                let options = field.forbid_if(os == "linux", "on Linux");
                options.get("gmsaCredentialSpecName").filled().is(names::dns_subdomain);
                options.get("gmsaCredentialSpec").filled().at_most_bytes(64 << 10);
                options.get("runAsUserName").filled().is(windows_user);
            }
            _ => {}
        }
    }
}

/// Checks what seccomp and AppArmor profiles share, and returns the `localhostProfile`.
fn profile<'a>(profile: &'a At) -> At<'a> {
    let kind = profile.get("type").required();
    let is_built_in = matches!(kind.text(), "RuntimeDefault" | "Unconfined");
    profile.get("localhostProfile").forbid_if(is_built_in, "unless `type` is Localhost")
}

/// `validateSysctls`.
fn sysctls(list: At, spec: &Value) {
    let mut seen = Seen::new();
    for sysctl in list.items() {
        let text = sysctl.value["name"].text();
        let name = sysctl.get("name").required().is(sysctl_name).unique(text, &mut seen);
        let starts = |prefix: &str| text.replace('/', ".").starts_with(prefix);
        name.ensure(
            !(spec["hostNetwork"].is_true() && starts("net.")),
            "cannot be a network setting with `hostNetwork`",
        );
        let is_ipc = || ["kernel.sem", "kernel.shm", "kernel.msg", "fs.mqueue."].into_iter().any(starts);
        name.ensure(!(spec["hostIPC"].is_true() && is_ipc()), "cannot be an IPC setting with `hostIPC`");
    }
}

fn sysctl_name(name: &str) -> Outcome {
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_part = |part: &str| {
        part.starts_with(is_letter)
            && part.ends_with(is_letter)
            && part.chars().all(|c| is_letter(c) || "-_".contains(c))
    };
    ensure(name.len() <= 253 && name.split(['.', '/']).all(is_part), "must be a sysctl name such as net.core.somaxconn")
}

/// `validateWindowsSecurityContextOptions`, for `runAsUserName`.
fn windows_user(name: &str) -> Outcome {
    let (domain, user) = name.split_once('\\').unwrap_or(("", name));
    let is_netbios =
        domain.chars().count() <= 15 && !domain.starts_with('.') && !domain.contains(|c| "/:*?\"<>|".contains(c));
    let is_dns =
        domain.len() < 256 && domain.to_ascii_lowercase().split('.').all(|part| names::dns_label(part).is_ok());
    let is_user = user.len() <= 104
        && !user.trim_matches(['.', ' ']).is_empty()
        && !user.contains(|c| "\"/\\:;|=,+*?<>@[]".contains(c));
    let is_valid = (is_netbios || is_dns) && is_user && !name.contains(|c: char| c.is_ascii_control());
    ensure(is_valid, "must be a Windows user name, with an optional DOMAIN\\ before it")
}

/// The annotations that came before the seccomp and AppArmor fields. Where both are given they must agree.
pub fn annotations(annotations: At, spec: &Value, is_pod: bool) {
    let mut by_name = None;
    let mut container = |name: &str| {
        let index = || containers(spec).map(|it| (it["name"].text(), it)).collect::<foldhash::HashMap<_, _>>();
        by_name.get_or_insert_with(index).get(name).copied()
    };
    for (key, value) in annotations.entries() {
        let text = value.text();
        let (field, owner) = match key.split_once('/').unwrap_or_default() {
            ("seccomp.security.alpha.kubernetes.io", "pod") => ("seccompProfile", Some(spec)),
            ("container.seccomp.security.alpha.kubernetes.io", name) => ("seccompProfile", container(name)),
            ("container.apparmor.security.beta.kubernetes.io", name) => ("appArmorProfile", container(name)),
            _ => continue,
        };
        let is_seccomp = field == "seccompProfile";
        let local = text.strip_prefix("localhost/");
        let kind = match text {
            "runtime/default" => "RuntimeDefault",
            "docker/default" if is_seccomp => "RuntimeDefault",
            "unconfined" => "Unconfined",
            _ if local.is_some() => "Localhost",
            _ => "",
        };
        let value = value
            .ensure(
                !kind.is_empty() || (text.is_empty() && !is_seccomp),
                "must be runtime/default, unconfined or localhost/NAME",
            )
            .ensure(is_seccomp || owner.is_some(), "must end in the name of one of the Pod's containers")
            .judge("profile", local.filter(|_| is_seccomp).unwrap_or_default(), volume::descending_path);
        let profile = owner.map(|owner| &owner["securityContext"][field]).filter(|profile| profile.is_object());
        // A new Pod copies an AppArmor annotation to its container, so only in a template can it meet the Pod's field.
        let profile =
            profile.or(spec["securityContext"].get(field).filter(|it| it.is_object() && !is_seccomp && !is_pod));
        if let Some(profile) = profile.filter(|_| !(is_pod && value.is_update()) && value.has(gate_of(field))) {
            let agrees = profile["type"] == kind && profile["localhostProfile"].as_str() == local;
            value.ensure(agrees, format_args!("must agree with the `{field}` field"));
        }
    }
}
