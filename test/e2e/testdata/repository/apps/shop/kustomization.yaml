components:
  - ../../components/backup
resources:
  - web.yaml
  - pushsecret.yaml
  - keys.yaml
