resources:
  - ./clustersecretstore.yaml
  - ./externalsecret.yaml
