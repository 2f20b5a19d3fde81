# Without the Prometheus Operator, use `spec` as a rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: syncgate
spec:
  groups:
    - name: syncgate
      rules:
        - alert: SyncgateDown
          expr: (sum(up{job="syncgate"}) or vector(0)) < 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica of syncgate answers, so syncs go unchecked, or are blocked if its webhooks fail closed.

        - alert: SyncgateBypassed
          expr: sum by (name) (rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]syncgate[.]io"}[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The API server's calls to {{ $labels.name }} fail, and it lets those writes through.

        - alert: SyncgateSlow
          expr: >-
            histogram_quantile(0.99,
            sum by (le) (rate(syncgate_check_duration_seconds_bucket{job="syncgate", door="admission"}[5m]))) > 0.25
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: More than 1% of the API server's reviews take over 250 ms.

        # The divisor is at least 10, so that one unverified check in a quiet half hour is not "many".
        - alert: SyncgateManyUnverified
          expr: >-
            sum by (door) (increase(syncgate_checks_total{job="syncgate", verdict="unverified"}[30m]))
            / clamp_min(sum by (door) (increase(syncgate_checks_total{job="syncgate"}[30m])), 10) > 0.2
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: More than 20% of the checks at the {{ $labels.door }} door are unverified.

        - alert: SyncgateRefusing
          expr: >-
            sum by (reason) (rate(syncgate_refusals_total{job="syncgate", reason=~"overloaded|unavailable|panic"}[5m]))
            > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Requests keep getting no verdict, with the reason {{ $labels.reason }}.

        # A managed certificate, like cert-manager's, is renewed with 30 days left.
        - alert: SyncgateCertificateExpiring
          expr: (min(syncgate_certificate_expiry_timestamp_seconds{job="syncgate"}) - time()) / 86400 < 14
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A replica's serving certificate has less than 14 days left.
