//! The ServiceMonitor, the alert rules and the dashboard, with a real Prometheus.

use std::process::Command;

use serde_json::{Value, json};
use syncgate::syntax::Json;

use crate::deploy::kustomization::{deployment, kubectl_k};
use crate::deploy::replica::{Place, Replica, address_of, managed_ca, named};
use crate::deploy::{first, kustomize, output_of, shipped, widget, widgets};
use crate::support::*;

/// The default install with the monitoring component, whose rules are also written to `rules.yaml`.
fn rendered(folder: &Scratch) -> Vec<Value> {
    let kustomization =
        json!({"resources": ["syncgate/deploy"], "components": ["syncgate/deploy/components/monitoring"]});
    let objects = documents(&kustomize(folder, &kustomization));
    folder.write("rules.yaml", first(&objects, "PrometheusRule")["spec"].to_string());
    objects
}

fn alerts(objects: &[Value]) -> &[Value] {
    first(objects, "PrometheusRule")["spec"]["groups"][0]["rules"].items()
}

#[test]
#[ignore = "needs promtool, which Debian's prometheus package has and conda-forge's lacks"]
fn each_alert_fires_when_it_should_and_only_then() {
    let folder = Scratch::create();
    let objects = rendered(&folder);
    let tests = std::fs::read_to_string(shipped("tests/suite/monitoring/alerts.yaml")).unwrap();
    for alert in alerts(&objects) {
        assert!(tests.contains(alert["alert"].text()), "{} has no test", alert["alert"]);
    }
    folder.write("tests.yaml", tests);
    for arguments in [["check", "rules", "rules.yaml"], ["test", "rules", "tests.yaml"]] {
        output_of(Command::new("promtool").args(arguments).current_dir(folder.path()));
    }
}

#[test]
fn every_query_of_the_rules_and_the_dashboard_returns_data() {
    let (plane, folder) = (ControlPlane::start(), Scratch::create());
    let objects = rendered(&folder);
    kubectl_k(&plane, &["apply"]);
    plane.apply_all(&[widgets(json!({"type": "integer"}))]);
    // The API server has no series of calls that failed open until one has.
    wait_until("a write to bypass syncgate", || {
        plane.try_apply(ENGINE, &widget(1)).ok();
        plane.admin().get("/metrics").text.contains("fail_open_count{name=\"resources.syncgate.io\"")
    });
    let replicas = [Place::Service, Place::Forwarded].map(|place| Replica::start(&plane, &deployment(&plane), place));
    let api = replicas[1].client(&managed_ca(&plane, "syncgate", "syncgate-credentials"), &plane.token(ENGINE));
    let (mut process, prometheus) = start_prometheus(&plane, &folder, scrape_config(&objects, &replicas));

    let values_of = |query: &str| {
        let path = format!("/api/v1/query?{}", serde_urlencoded::to_string([("query", query)]).unwrap());
        let Some(reply) = prometheus.try_send("GET", &path, &[], "").ok().filter(|reply| reply.status != 503) else {
            return Vec::new();
        };
        let series = reply.ok()["data"]["result"].take();
        let numbers = series.items().iter().map(|series| series["value"][1].text().parse::<f64>().unwrap());
        numbers.filter(|number| number.is_finite()).collect()
    };
    let mut faulty = widget(1);
    faulty["spec"]["size"] = "large".into();
    for query in queries(&objects) {
        // A rate needs traffic between two scrapes.
        wait_until(&format!("data from {query}"), || {
            process.assert_running();
            plane.try_apply(ENGINE, &widget(1)).ok();
            report_in(&api.send("POST", "/v1/check", &[], manifest([&faulty])));
            !values_of(&query).is_empty()
        });
    }
    // The one query that has data even when nothing is scraped.
    wait_until("both replicas to count as up", || values_of(measure(&alerts(&objects)[0])) == [2.0]);
}

/// What an alert measures: its expression without the closing comparison, which hides a healthy value.
fn measure(alert: &Value) -> &str {
    alert["expr"].text().rsplit_once(['<', '>']).expect("an alert ends in a comparison").0
}

fn queries(objects: &[Value]) -> Vec<String> {
    let dashboard = document(first(objects, "ConfigMap")["data"]["syncgate.json"].text());
    let mut queries = Vec::from_iter(alerts(objects).iter().map(|alert| measure(alert).to_owned()));
    for panel in dashboard["panels"].items() {
        assert!(!panel["targets"].items().is_empty(), "{} shows nothing", panel["title"]);
        let expressions = panel["targets"].items().iter().map(|target| target["expr"].text());
        queries.extend(expressions.map(|query| query.replace("$__rate_interval", "5m").replace("$__range", "6h")));
    }
    queries
}

/// The job that the Prometheus Operator makes of the ServiceMonitor, having followed it to the metrics listener.
fn scrape_config(objects: &[Value], replicas: &[Replica]) -> Value {
    let (monitor, service) = (&first(objects, "ServiceMonitor")["spec"], first(objects, "Service"));
    let (endpoint, pod) = (&monitor["endpoints"][0], &first(objects, "Deployment")["spec"]["template"]["spec"]);
    assert_eq!(monitor["selector"]["matchLabels"], service["metadata"]["labels"]);
    let container = named(&pod["containers"], "syncgate");
    let address = address_of(container, &named(&service["spec"]["ports"], endpoint["port"].text())["targetPort"]);
    assert!(container["args"].items().contains(&json!(format!("--metrics-listen={address}"))));
    let targets = Vec::from_iter(replicas.iter().map(|replica| &replica.metrics));
    json!({"job_name": service["metadata"]["name"], "metrics_path": endpoint["path"], "static_configs": [{"targets": targets}]})
}

fn start_prometheus(plane: &ControlPlane, folder: &Scratch, job: Value) -> (Process, Client) {
    let api_server = json!({
        "job_name": "apiserver", "scheme": "https", "authorization": {"credentials": plane.token(ADMIN)},
        "tls_config": {"ca_file": folder.write("ca.crt", plane.authority().pem())},
        "static_configs": [{"targets": [plane.url().trim_start_matches("https://")]}],
        "metric_relabel_configs": [{"source_labels": ["__name__"], "regex": "apiserver_admission_webhook_.*", "action": "keep"}],
    });
    let config =
        json!({"global": {"scrape_interval": "2s"}, "rule_files": ["rules.yaml"], "scrape_configs": [job, api_server]});
    folder.write("prometheus.yml", config.to_string());
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = Command::new(program("prometheus=2.34.0", "prometheus"));
    command.current_dir(folder.path()).args(["--config.file=prometheus.yml", "--web.listen-address", &address]);
    let process = Process::start(&command, &folder.path().join("prometheus.log"));
    (process, Client::new(&format!("http://{address}"), "", None))
}
