# Needs the vault among its SecretsCluster's writableVaults, and a token that may write to it.
apiVersion: onepassword.com/v1
kind: OnePasswordPush
metadata:
  name: cache
spec:
  itemPath: vaults/Generated/items/Cache
  generate:
    password: {}
