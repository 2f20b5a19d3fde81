//! Amounts of compute resources, as LimitRanges and quotas add them up.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::syntax::{Json, quantity::Quantity};

/// Amounts by resource name: a `ResourceList`.
pub(super) type Amounts = BTreeMap<String, Quantity>;

/// Reads a `ResourceList`, rounded up to thousandths as the server's defaulting leaves it.
pub(super) fn amounts(list: &Value) -> Amounts {
    let read = |(name, amount): (&String, _)| Some((name.clone(), Quantity::from_json(amount)?.rounded_up(-3)));
    list.entries().filter_map(read).collect()
}

/// Adds `more` to `total`.
pub(super) fn add(total: &mut Amounts, more: Amounts) {
    for (name, amount) in more {
        *total.entry(name).or_default() += amount;
    }
}

/// Raises each amount of `peak` to at least that of `other`.
pub(super) fn raise(peak: &mut Amounts, other: Amounts) {
    for (name, amount) in other {
        peak.entry(name).and_modify(|highest| *highest = amount.max(*highest)).or_insert(amount);
    }
}

/// A Pod's `requests` or `limits` at their peak, without its overhead (`PodRequests`, `PodLimits`).
pub(super) fn of_pod(spec: &Value, side: &str) -> Amounts {
    // Init containers run one at a time, each beside the sidecars that started before it.
    let (mut running, mut peak) = (Amounts::new(), Amounts::new());
    for container in spec["initContainers"].items() {
        let own = amounts(&container["resources"][side]);
        if container["restartPolicy"] == "Always" {
            add(&mut running, own);
        } else {
            let with_sidecars = |(name, amount): (String, Quantity)| {
                let total = amount + running.get(&name).copied().unwrap_or_default();
                (name, total)
            };
            raise(&mut peak, own.into_iter().map(with_sidecars).collect());
        }
    }
    for container in spec["containers"].items() {
        add(&mut running, amounts(&container["resources"][side]));
    }
    raise(&mut peak, running);
    peak.extend(amounts(&spec["resources"][side]));
    peak
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_init_container_counts_with_the_sidecars_before_it() {
        let container = |cpu: &str, restart: Option<&str>| json!({"resources": {"requests": {"cpu": cpu}}, "restartPolicy": restart});
        let mut spec = json!({
            "initContainers": [container("1", Some("Always")), container("4", None), container("2", Some("Always"))],
            "containers": [container("500m", None)],
        });
        assert_eq!(of_pod(&spec, "requests")["cpu"], 5.into());
        spec["containers"][0] = container("3", None);
        assert_eq!(of_pod(&spec, "requests")["cpu"], 6.into());
        spec["resources"] = json!({"requests": {"cpu": 8}});
        assert_eq!(of_pod(&spec, "requests")["cpu"], 8.into());
    }
}
