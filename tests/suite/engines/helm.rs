//! Charts, and the two Helm plugins.

use super::*;

const CHART: (&str, &str) = ("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");

const SERVICE: &str = "\
{{- if .Values.service }}
{{/* Lines that print nothing move the rest. */ -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  {{- toYaml .Values.service | nindent 2 }}
  ports:
    - port: {{ .Values.port }}
{{- end }}
";

/// A chart whose default values make two faults, and `good.yaml`, which mends them.
fn shop() -> Project {
    Project::of(&[
        CHART,
        ("chart/values.yaml", "port: 70000\nservice: {sessionAffinity: Sticky}\n"),
        ("chart/templates/service.yaml", SERVICE),
        ("chart/templates/settings.yaml", &config_map("settings")),
        ("good,values.yaml", "port: 80\nservice: {sessionAffinity: None}\n"),
        ("good.yaml", "port: 80\nservice: {sessionAffinity: None}\n"),
    ])
}

fn install_plugin(project: &Project, name: &str) {
    let plugin = std::fs::canonicalize(Path::new("plugins").join(name)).unwrap();
    Done::of(project.command("helm").args(["plugin", "install"]).arg(plugin)).ends(0, &[]);
}

#[test]
fn findings_point_at_the_template_and_at_its_line_where_that_is_certain() {
    let project = shop();
    assert_eq!(
        project.run("syncgate check --offline -o json chart").ends(1, &[]).places(),
        ["chart/templates/service.yaml:0 invalid-value", "chart/templates/service.yaml:10 invalid-value"]
    );
    let excerpts =
        ["service.yaml (rendered):7:", "sessionAffinity: Sticky", "service.yaml:10:13", "{{ .Values.port }}"];
    project.run("syncgate check --offline chart").ends(1, &excerpts);
    project.run("syncgate check --offline --values good,values.yaml chart").ends(0, &["2 objects"]);
    project.run("syncgate check --offline --values good.yaml --set port=0 chart").ends(1, &["ports[0].port"]);
}

#[test]
fn a_chart_is_told_its_release_namespace_and_cluster() {
    let name = "{{ .Release.Name }}.{{ .Release.Namespace }}.{{ .Capabilities.KubeVersion.Minor }}.\
                {{ .Capabilities.APIVersions.Has \"v1/Pod\" }}.{{ .Release.IsUpgrade }}";
    let plane = ControlPlane::shared();
    let project = Project::of(&[CHART, ("chart/templates/a.yaml", &config_map(name))]).on(plane);
    let report = |flags: &str| project.run(&format!("syncgate check -o json {flags} chart")).report();
    let offline = report("--offline --kubernetes-version 1.31 --release web -n shop --is-upgrade");
    assert_eq!(offline.objects[0].id.name, "web.shop.31.false.true");
    let live = report("--no-config");
    assert_eq!(live.objects[0].id.name, format!("release-name.default.{}.true.false", &live.kubernetes_version[2..]));
}

#[test]
fn helms_refusal_is_a_finding_and_no_argument_becomes_a_flag() {
    let project = Project::of(&[CHART, ("chart/templates/a.yaml", "\n{{ fail .Values.password }}\n")]);
    let done = project.run("syncgate check --offline -o json --set password=canary chart");
    assert_eq!(done.ends(1, &["execution error"]).places(), ["chart/templates/a.yaml:2 render-failed"]);
    assert!(!done.stdout.contains("canary"));

    // The line of a YAML error is in the output, not in the template.
    project.folder.write("chart/templates/a.yaml", "{{/*\n\n*/ -}}\na: b\n c: d\n");
    assert_eq!(
        project.run("syncgate check --offline -o json chart").places(),
        ["chart/templates/a.yaml:0 render-failed"]
    );

    project.folder.write("chart/templates/a.yaml", config_map("a"));
    project.run("syncgate check --offline --release=--output-dir=out chart").ends(1, &["release name"]);
    assert!(!project.folder.path().join("out").exists());
}

#[test]
fn the_post_renderer_stops_a_bad_release_whole_and_lets_the_mended_one_through() {
    let plane = ControlPlane::shared();
    let (project, namespace) = (shop().on(plane), plane.namespace("post-render"));
    let hook = Webhook::start(|request| match request["object"].to_string().contains("postrenderer.helm.sh") {
        true => deny("this annotation is never sent"),
        false => allow(),
    });
    plane.apply(&hook.validating(&format!("{namespace}.example.com"), &namespace).to_string());
    install_plugin(&project, "helm-syncgate-post-renderer");
    let install = format!(
        "helm install web chart -n {namespace} --post-renderer syncgate-post-renderer \
         --post-renderer-args=--namespace={namespace} --post-renderer-args=--release=web"
    );
    project.run(&install).ends(1, &["spec.sessionAffinity", "spec.ports[0].port", "shop/templates/service.yaml"]);
    assert_eq!(stored_config_map(&namespace, "settings"), None);
    project.run(&format!("{install} --values good.yaml")).ends(0, &["deployed"]);
    assert!(stored_config_map(&namespace, "settings").is_some());
}

#[test]
fn the_plugin_predicts_what_helm_itself_refuses() {
    let (plane, (crd, queue)) = (ControlPlane::shared(), new_kind());
    let namespace = plane.namespace("helm");
    let hook = |name: &str| queue.replace("jobs", name) + "  annotations: {helm.sh/hook: Pre-Install}\n";
    let project = Project::of(&[
        CHART,
        ("chart/templates/crd.yaml", &crd),
        ("chart/templates/queue.yaml", &queue),
        ("chart/templates/taken.yaml", &config_map("taken")),
    ])
    .on(plane);
    plane.apply(&format!("{}  namespace: {namespace}\n", config_map("taken")));
    install_plugin(&project, "helm-syncgate");
    let check = || project.run(&format!("helm syncgate chart -n {namespace} --release web -o json"));
    let install = || project.run(&format!("helm install web chart -n {namespace}"));

    let places = ["chart/templates/taken.yaml:4 not-owned", "chart/templates/queue.yaml:2 unknown-kind"];
    assert_eq!(check().ends(1, &[]).places(), places);
    install().ends(1, &["no matches for kind"]);

    project.folder.write("chart/templates/crd.yaml", hook("early"));
    project.folder.write("chart/crds/crd.yaml", &crd);
    assert_eq!(check().ends(1, &[]).places(), places[..1]);
    install().ends(1, &["invalid ownership metadata"]);

    project.edit("chart/templates/taken.yaml", "taken", "own");
    check().ends(0, &[]);
    install().ends(0, &["deployed"]);
    project.run(&format!("helm syncgate chart -n {namespace} --release web --is-upgrade")).ends(0, &[]);
    project.run(&format!("helm syncgate chart -n {namespace} --release other")).ends(1, &["not-owned"]);
    project.run(&format!("helm syncgate chart -n {namespace} --kube-as-user stranger")).ends(1, &["forbidden"]);
}
