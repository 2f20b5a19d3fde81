apiVersion: v2
name: syncgate
description: Tells you before the apply everything a Kubernetes cluster would refuse in a sync
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
