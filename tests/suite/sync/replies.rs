//! A verdict is never taken for an outage, nor an outage for a verdict.

use super::*;

#[test]
fn a_denial_is_a_verdict_whatever_status_it_chooses() {
    let (place, name, rule) = (ControlPlane::shared().namespace("codes"), hook_name(), unique("rule"));
    let hook = Webhook::start(|request| {
        let code: u16 = request["name"].as_str().unwrap()[1..].parse().unwrap_or(400);
        json!({"allowed": false, "status": {"code": code, "message": "no"}})
    });
    let [mut unauthorized, binding] = policy(&rule, "secrets", &["false"], named(&place));
    unauthorized["spec"]["validations"][0]["reason"] = "RequestEntityTooLarge".into();
    install("", &[hook.validating(&name, &place), unauthorized, binding]);
    let names = ["c401", "c404", "c409", "c422", "c429", "c500", "c503"];
    let run = check(&place, &[&names.map(config_map)[..], &[core("Secret", "s", json!({}))]].concat());
    for object in names {
        run.object("ConfigMap", object).is(Verdict::Rejected).has_by(Code::WebhookDenied, &name);
    }
    run.object("Secret", "s").has_by(Code::PolicyDenied, &rule);
    assert_eq!(hook.calls().len(), names.len() + 1);
}

#[test]
fn no_cluster_is_exit_2_and_never_an_offline_check() {
    let folder = Scratch::create();
    let config = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
                        "clusters": [{"name": "c", "cluster": {"server": format!("http://127.0.0.1:{}", free_port())}}]});
    let (closed, file) = (folder.path().join("config"), folder.path().join("a.json"));
    std::fs::write(&closed, config.to_string()).unwrap();
    std::fs::write(&file, config_map("a").to_string()).unwrap();
    let expired = ControlPlane::shared().kubeconfig_with_token("expired");
    for (kubeconfig, cause) in [(closed, "cannot reach the API server"), (expired, "does not accept these credentials")]
    {
        let output = syncgate().arg("check").arg("--kubeconfig").arg(kubeconfig).arg(&file).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}

#[test]
fn an_encrypted_value_is_not_taken_for_a_change_to_an_immutable_secret() {
    let place = ControlPlane::shared().namespace("sops");
    let secret = |field: &str, value| core("Secret", "login", json!({"immutable": true, field: {"password": value}}));
    install(&place, &[secret("stringData", "hunter2")]);
    for field in ["data", "stringData"] {
        let encrypted = with(&secret(field, "ENC[AES256_GCM,data:AAAA,type:str]"), json!({"sops": {"mac": "ENC[]"}}));
        check(&place, &[encrypted]).is(Verdict::Accepted);
    }
    check(&place, &[secret("stringData", "other")]).is(Verdict::Rejected);
}
