//! LimitRanges and ResourceQuotas.

use super::cursor::{At, Seen};
use super::metadata;
use super::resources::{self, amount_of};
use crate::syntax::Json;
use crate::syntax::names::{self, ensure};
use crate::syntax::quantity::Quantity;

/// The lists of a limit, each of which must be at most those after it.
const RISING: [&str; 4] = ["min", "defaultRequest", "default", "max"];

/// `ValidateLimitRange`.
pub fn limit_range(object: At) {
    let spec = object.get("spec");
    let limits = spec.get("limits");
    let mut seen = Seen::new();
    for limit in limits.items() {
        let kind = limit.value["type"].text();
        let is_known = matches!(kind, "Pod" | "Container" | "PersistentVolumeClaim") || kind.contains('/');
        let field = limit.get("type").required().is(names::qualified_name).unique(kind, &mut seen);
        field.is(|_| ensure(is_known, "must be Pod, Container or PersistentVolumeClaim"));
        let name_rule =
            if matches!(kind, "Pod" | "Container") { resources::container_name } else { resources::any_name };
        for (list_name, list) in limit.fields() {
            for (name, entry) in list.entries() {
                let entry = entry.judge("resource", name, name_rule);
                let entry = entry.forbid_if(kind == "Pod" && list_name.starts_with("default"), "for a whole Pod");
                bounds(limit, list_name, name, entry);
            }
        }
        if kind == "PersistentVolumeClaim" && limit["min"].get("storage").is_none() {
            limit.get("max").key("storage").required_if(limit["max"].get("storage").is_none(), "without a minimum");
        }
    }
}

/// Compares one entry with the same resource in the limit's other lists.
fn bounds(limit: At, list: &str, name: &str, entry: At) {
    let of = |list: &str| amount_of(&limit[list], name);
    let Some(amount) = of(list) else { return };
    if list == "maxLimitRequestRatio" {
        let widest = of("max").zip(of("min")).map(|(most, least)| most.as_f64() / least.as_f64());
        let entry = entry.ensure(amount >= Quantity::from(1), "must be at least 1");
        entry.ensure(!widest.is_some_and(|widest| amount.as_f64() > widest), "must be at most `max` divided by `min`");
        return;
    }
    let mut higher = RISING.iter().skip_while(|other| **other != list).skip(1);
    if let Some(other) = higher.find(|other| of(other).is_some_and(|bound| amount > bound)) {
        entry.ensure(false, format_args!("must be at most its `{other}`"));
    } else if list == "defaultRequest" && !resources::can_overcommit(name) {
        // A container's default limit is its maximum, unless one is given.
        let default = of("default").or(of("max").filter(|_| limit["type"] == "Container"));
        entry.ensure(default.is_none_or(|default| default == amount), "must equal its default limit");
    }
}

/// `ValidateResourceQuotaSpec`.
pub fn resource_quota(object: At) {
    let spec = object.get("spec");
    let hard = spec.get("hard");
    for (name, entry) in hard.entries() {
        let is_known = name.contains('/') || resources::is_standard_in_quota(name);
        let entry = entry.judge("resource", name, names::qualified_name).judge("resource", name, |_| {
            ensure(is_known, "must be a standard resource such as requests.cpu, or count/RESOURCE.GROUP")
        });
        resources::check_amount(name, entry);
    }
    let standard = || hard.entries().map(|(name, _)| name).filter(|name| resources::is_standard_in_quota(name));
    let is_pod_compute =
        |name: &str| matches!(name.trim_start_matches("requests.").trim_start_matches("limits."), "cpu" | "memory");
    let counts_pods = standard().all(|name| name == "pods");
    let fits_pods = standard().all(|name| name == "pods" || is_pod_compute(name));
    let fits_claims = standard().all(|name| matches!(name, "persistentvolumeclaims" | "requests.storage"));
    let scope = |scope: At| {
        let fits = match scope.text() {
            "BestEffort" => counts_pods,
            "VolumeAttributesClass" => fits_claims,
            _ => fits_pods,
        };
        scope.required().ensure(fits, "cannot track every resource in `hard`");
    };

    let scopes = spec.get("scopes");
    scopes.each(scope);
    no_opposites(scopes, scopes.items().map(At::text).collect());
    let (new, old) = [scopes.value, scopes.old()]
        .map(|list| list.items().iter().map(Json::text).collect::<foldhash::HashSet<_>>())
        .into();
    scopes.immutable_if(new != old, "once the quota exists");
    let selector = spec.get("scopeSelector");
    let requirements = selector.get("matchExpressions");
    no_opposites(requirements, requirements.items().map(|it| it.value["scopeName"].text()).collect());
    requirements.each(|requirement| {
        scope(requirement.get("scopeName"));
        let operator = requirement.get("operator").required();
        if !matches!(requirement["scopeName"].text(), "PriorityClass" | "VolumeAttributesClass") {
            operator.one_of(&["Exists"]);
        }
        metadata::operands(requirement);
    });
}

fn no_opposites(list: At, scopes: Seen<&str>) {
    for [scope, opposite] in [["BestEffort", "NotBestEffort"], ["Terminating", "NotTerminating"]] {
        list.ensure(
            !(scopes.contains(scope) && scopes.contains(opposite)),
            format_args!("must not hold both {scope} and {opposite}"),
        );
    }
}
