version: 2
updates:
- package-ecosystem: gomod
  directory: /
  schedule: {interval: weekly}
  groups:
    # These work only in matching versions.
    kubernetes:
      patterns: ["k8s.io/*", "sigs.k8s.io/*"]
    others:
      patterns: ["*"]
      update-types: [minor, patch]
- package-ecosystem: github-actions
  directory: /
  schedule: {interval: weekly}
  groups:
    actions:
      patterns: ["*"]
