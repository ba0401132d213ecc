- id: poolctl-check
  name: poolctl check
  description: Refuse a stack file whose pools could never get a node.
  entry: poolctl check
  args: [--account, account.json]
  language: python
  files: ^(Pulumi\..*yaml|account\.json)$
  pass_filenames: false
