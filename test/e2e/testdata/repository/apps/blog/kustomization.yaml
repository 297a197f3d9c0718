components: [../../components/backup]
resources: [externalsecret.yaml, pull.yaml]
