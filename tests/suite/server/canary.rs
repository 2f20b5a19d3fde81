//! No Secret value, token or path secret reaches anything that syncgate writes.

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::ValueEnum;
use syncgate::render::Format;

use super::*;

const CANARY: &str = "canary-in-the-manifest";
const NUMERIC_CANARY: &str = "8675309112358";
const LIVE_CANARY: &str = "canary-in-the-cluster";

/// Secrets that each make a different stage speak of their value.
fn secrets(namespace: &str) -> Vec<String> {
    let encoded = BASE64_STANDARD.encode(CANARY);
    let bodies = [
        ("echoed", format!("stringData: {{password: {CANARY}}}")),
        ("warned", format!("data: {{password: {encoded}}}")),
        ("echoed-live", format!("stringData: {{other: {CANARY}}}")),
        ("immutable", format!("stringData: {{password: {CANARY}}}")),
        ("not-base64", format!("data: {{password: '{CANARY}!'}}")),
        ("number", format!("stringData: {{password: {NUMERIC_CANARY}}}")),
        ("list", format!("stringData: [{CANARY}]")),
        ("text", format!("data: {CANARY}")),
        ("bad-key", format!("stringData: {{'bad key': {CANARY}}}")),
        ("repeated", format!("stringData: {{password: {CANARY}, password: {CANARY}}}")),
        ("misspelt", format!("stringDatta: {{password: {CANARY}}}")),
        ("docker", format!("type: kubernetes.io/dockerconfigjson\nstringData: {{.dockerconfigjson: {CANARY}}}")),
        ("unclosed", format!("stringData:\n  password: \"{CANARY}\n  other: [")),
        ("misindented", format!("stringData:\n  password: {CANARY}\n   other: {CANARY}")),
        ("alias", format!("stringData:\n  password: *{CANARY}")),
        ("tag", format!("stringData:\n  password: !!int {CANARY}")),
    ];
    let head = |name| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}, namespace: {namespace}}}");
    bodies.iter().map(|(name, body)| format!("{}\n{body}\n", head(name))).collect()
}

#[test]
fn the_canary_appears_nowhere() {
    let plane = ControlPlane::shared();
    let (shop, broken, state, files) = (Shop::new(plane), Shop::new(plane), State::new(plane), Scratch::create());
    let served = state.replica(plane, &["--log-level=debug"]);
    for name in ["echoed-live", "immutable"] {
        plane.apply_all(&[json!({"apiVersion": "v1", "kind": "Secret", "immutable": name == "immutable",
            "metadata": {"name": name, "namespace": shop.namespace}, "stringData": {"password": LIVE_CANARY}})]);
    }
    let echo = Webhook::start(|request| {
        let (new, old) = (&request["object"], &request["oldObject"]);
        let values = [new, old].map(|secret| secret["data"].as_object().cloned().unwrap_or_default());
        let plain = values.iter().flatten().map(|(_, value)| BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap());
        let text = format!(
            "{} {} {} {}",
            String::from_utf8_lossy(&plain.collect::<Vec<_>>().join(&b' ')),
            new["data"],
            old["data"],
            new["metadata"]["annotations"]
        );
        if request["name"] == "warned" { warn(&text) } else { deny(&text) }
    });
    // The API server quotes the whole URL of a webhook that it cannot call, and the URL of ours holds the path secret.
    let untrusted = json!({"url": served.client_config()["url"], "caBundle": Authority::generate().bundle()});
    plane.apply_all(&[
        shop.webhook("echo", echo.client_config("echo")),
        shop.webhook("second-echo", echo.client_config("second")),
        broken.webhook("syncgate", untrusted),
    ]);
    let secrets = secrets(&shop.namespace);
    secrets.iter().enumerate().for_each(|(index, secret)| drop(files.write(&format!("{index}.yaml"), secret)));
    files.write("unreachable.yaml", broken.config_maps("a", 1));

    let mut written = Vec::new();
    let mut run = |arguments: &[&str], target: &[String]| {
        let output = syncgate().args(arguments).args(target).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(1), "{arguments:?}: {text}");
        written.push((format!("{arguments:?} {target:?}"), text));
    };
    let (folder, remote) = (files.path().to_str().unwrap(), served.flags(ENGINE));
    for format in Format::value_variants().iter().filter_map(Format::to_possible_value) {
        run(&["check", folder, "--output", format.get_name()], &remote);
    }
    run(&["check", folder, "--apply=client"], &remote);
    run(&["check", folder], &[format!("--kubeconfig={}", plane.kubeconfig(ENGINE).display())]);
    run(&["check", folder, "--offline"], &[]);

    let sync = secrets[..12].join("---\n") + &broken.config_maps("a", 1);
    let report = served.stage(ENGINE, "shop", &sync);
    Outcome::of(&report, "Secret", "echoed-live").has_by(Code::WebhookDenied, &format!("echo.{}", shop.group));
    Outcome::of(&report, "ConfigMap", "a-0").has_by(Code::WebhookFailed, &format!("syncgate.{}", broken.group));
    run(&["report", "shop"], &remote);
    for secret in secrets[..9].iter().map(|secret| document(secret)) {
        let review = review_of(ENGINE, &secret, &Value::Null);
        written.push(("an engine's review".into(), served.client(ENGINE).post("/validate", &review).ok().to_string()));
        written.push(("the API server's review".into(), served.admit(&review).to_string()));
    }
    let malformed = json!({"request": {"uid": "1", "dryRun": CANARY}});
    written.push(("a refusal".into(), served.client(ENGINE).post("/validate", &malformed).text));
    written.push(("a 404".into(), served.client(ENGINE).get(&format!("/other/{}", Served::SECRET)).text));
    let record = state.records(plane).remove(0);
    for packed in record["binaryData"].as_object().unwrap().values() {
        let packed = BASE64_STANDARD.decode(packed.as_str().unwrap()).unwrap();
        written.push(("the record".into(), std::io::read_to_string(flate2::read::GzDecoder::new(&*packed)).unwrap()));
    }
    written.push(("the ConfigMap".into(), record.to_string()));
    written.push(("the log".into(), served.process.log()));
    written.push(("the metrics".into(), served.probes().get("/metrics").text));

    let mut forbidden = vec![Served::SECRET.into(), plane.token(ENGINE), plane.token(&state.user)];
    forbidden
        .extend([CANARY, NUMERIC_CANARY, LIVE_CANARY].iter().flat_map(|c| [c.to_string(), BASE64_STANDARD.encode(c)]));
    let lines = written.iter().flat_map(|(place, text)| text.lines().map(move |line| (place, line)));
    // Markdown and TAP escape with backslashes.
    let leaks = lines.filter(|(_, line)| forbidden.iter().any(|word| line.replace('\\', "").contains(word)));
    let leaks = Vec::from_iter(leaks.map(|(place, line)| format!("{place}: {line}")));
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
}
