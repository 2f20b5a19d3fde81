# For `promtool test rules`. Series have a sample a minute. In each case an alert is silent at first, and then fires.
rule_files: [rules.yaml]
tests:
  - name: one replica fails, then the other, then both are gone
    interval: 1m
    input_series:
      - {series: 'up{job="syncgate", instance="a"}', values: 1+0x4 0+0x25 stale}
      - {series: 'up{job="syncgate", instance="b"}', values: 1+0x19 0+0x10 stale}
      - {series: 'up{job="other"}', values: 1+0x60}
    alert_rule_test:
      - {alertname: SyncgateDown, eval_time: 24m}
      - alertname: SyncgateDown
        eval_time: 26m
        exp_alerts: &down
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of syncgate answers, so syncs go unchecked, or are blocked if its webhooks fail closed.
      - {alertname: SyncgateDown, eval_time: 60m, exp_alerts: *down}

  - name: calls fail for a minute at install, and later for good
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_fail_open_count{name="resources.syncgate.io"}
        values: 1 9+0x30 10+1x30
      - {series: 'apiserver_admission_webhook_fail_open_count{name="other.example.com"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: SyncgateBypassed, eval_time: 9m}
      - {alertname: SyncgateBypassed, eval_time: 20m}
      - alertname: SyncgateBypassed
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, name: resources.syncgate.io}
            exp_annotations:
              summary: The API server's calls to resources.syncgate.io fail, and it lets those writes through.

  - name: whole checks are always slow, and then one review in twenty is
    interval: 1m
    input_series:
      - {series: 'syncgate_check_duration_seconds_bucket{job="syncgate", door="admission", le="0.25"}', values: 0+100x30 3095+95x30}
      - {series: 'syncgate_check_duration_seconds_bucket{job="syncgate", door="admission", le="1.0"}', values: 0+100x61}
      - {series: 'syncgate_check_duration_seconds_bucket{job="syncgate", door="admission", le="+Inf"}', values: 0+100x61}
      - {series: 'syncgate_check_duration_seconds_bucket{job="syncgate", door="api", le="0.25"}', values: 0+0x61}
      - {series: 'syncgate_check_duration_seconds_bucket{job="syncgate", door="api", le="1.0"}', values: 0+50x61}
      - {series: 'syncgate_check_duration_seconds_bucket{job="syncgate", door="api", le="+Inf"}', values: 0+50x61}
    alert_rule_test:
      - {alertname: SyncgateSlow, eval_time: 30m}
      - alertname: SyncgateSlow
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: More than 1% of the API server's reviews take over 250 ms.}

  - name: a quiet door has one unverified check, and a busy one turns half unverified
    interval: 1m
    input_series:
      - {series: 'syncgate_checks_total{job="syncgate", door="api", verdict="unverified"}', values: 0+0x4 1+0x85}
      - {series: 'syncgate_checks_total{job="syncgate", door="argocd", verdict="unverified"}', values: 0+1x30 39+9x59}
      - {series: 'syncgate_checks_total{job="syncgate", door="argocd", verdict="accepted"}', values: 0+9x90}
      - {series: 'syncgate_checks_total{job="syncgate", door="admission", verdict="accepted"}', values: 0+900x90}
    alert_rule_test:
      - {alertname: SyncgateManyUnverified, eval_time: 30m}
      - alertname: SyncgateManyUnverified
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, door: argocd}
            exp_annotations: {summary: More than 20% of the checks at the argocd door are unverified.}

  - name: strangers are always refused, and then the server is overloaded
    interval: 1m
    input_series:
      - {series: 'syncgate_refusals_total{job="syncgate", reason="unauthenticated"}', values: 0+5x60}
      - {series: 'syncgate_refusals_total{job="syncgate", reason="overloaded"}', values: 0+0x30 1+1x30}
    alert_rule_test:
      - {alertname: SyncgateRefusing, eval_time: 30m}
      - alertname: SyncgateRefusing
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, reason: overloaded}
            exp_annotations: {summary: "Requests keep getting no verdict, with the reason overloaded."}

  - name: one replica's certificate has 14 days and 30 minutes left, and the other's 90 days
    interval: 1m
    input_series:
      - {series: 'syncgate_certificate_expiry_timestamp_seconds{job="syncgate", instance="a"}', values: 1211400+0x60}
      - {series: 'syncgate_certificate_expiry_timestamp_seconds{job="syncgate", instance="b"}', values: 7776000+0x60}
    alert_rule_test:
      - {alertname: SyncgateCertificateExpiring, eval_time: 29m}
      - alertname: SyncgateCertificateExpiring
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A replica's serving certificate has less than 14 days left.}
