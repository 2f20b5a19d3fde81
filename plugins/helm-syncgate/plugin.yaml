apiVersion: v1
type: cli/v1
name: syncgate
version: 0.1.0
runtime: subprocess
config:
  usage: syncgate CHART [flags]
  shortHelp: list everything that the cluster would refuse in a chart
  longHelp: Runs `syncgate check` on a chart's folder, with Helm's namespace, context and identity.
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/run
