name: syncgate
description: List everything that a Kubernetes cluster would refuse in a set of manifests
inputs:
  paths:
    description: Files, folders, charts or kustomizations, one on a line. Together they are one sync.
    required: true
  flags:
    description: Flags of `syncgate check`, one on a line, such as --offline or --values=prod.yaml.
    default: ""
  output:
    description: The form of the report. The default annotates the pull request.
    default: github
  report-file:
    description: A file to write the report to, instead of the log.
    default: ""
outputs:
  status:
    description: The exit status. 0 is accepted, 1 rejected or unsafe, 2 could not work, 3 unverified.
    value: ${{ steps.check.outputs.status }}
runs:
  using: composite
  steps:
    - id: check
      shell: bash
      run: '"$GITHUB_ACTION_PATH/plugins/github-action/run"'
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_OUTPUT: ${{ inputs.output }}
        INPUT_REPORT_FILE: ${{ inputs.report-file }}
