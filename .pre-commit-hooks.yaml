# A sync is checked whole, so the hook takes its paths from `args`, not from the files that changed.
- id: syncgate
  name: syncgate
  description: List everything that a Kubernetes cluster would refuse in the manifests
  entry: syncgate check --offline
  args: ["--exclude=.*.yaml", .]
  language: system
  pass_filenames: false
  always_run: true
