apiVersion: onepassword.com/v1
kind: OnePasswordItem
metadata:
  name: db
spec:
  itemPath: vaults/Prod/items/Postgres
