---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: onepassworditems.onepassword.com
spec:
  group: onepassword.com
  names:
    categories:
    - onepassword
    kind: OnePasswordItem
    listKind: OnePasswordItemList
    plural: onepassworditems
    shortNames:
    - opi
    singular: onepassworditem
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.secretName
      name: Secret
      type: string
    - jsonPath: .status.secretsCluster
      name: Source
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .status.lastChangeTime
      name: Changed
      type: date
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.itemPath
      name: Item
      priority: 1
      type: string
    - jsonPath: .status.shared
      name: Shared
      priority: 1
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: OnePasswordItem keeps a Secret in step with 1Password.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says what to read from 1Password and how to shape the
              Secret.
            properties:
              adopt:
                description: |-
                  adopt takes over a Secret that belongs to no other item, if it already has the type and data that this item would
                  write. With `Merge` and `CreateOnce`, it works only for a Secret that External Secrets writes.
                type: boolean
              allowEmptyValues:
                description: |-
                  allowEmptyValues is like `includeEmptyKeys`, but also lets keys lose their values. The default is the operator's
                  `--allow-empty-values`, or false with `includeEmptyKeys`.
                type: boolean
              changes:
                description: |-
                  changes controls when a change is written, how workloads restart for it, and how it is undone. Each field overrides
                  that of the SecretsCluster.
                properties:
                  delay:
                    description: delay holds a change back until its 1Password items
                      have been unchanged for this long. The default is 0.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write 0, or a duration in h, m or s, such as 30s or
                        1h30m; a day is 24h
                      rule: 'type(self) == int ? self == 0 : self.matches(''^(0|([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4})$'')'
                  firstIn:
                    description: |-
                      firstIn lists the namespaces in which a staged change is tried, by name or glob pattern. All others that the
                      SecretsCluster serves wait for that trial, and share its result. It works only on a shared SecretsCluster.
                    items:
                      maxLength: 63
                      pattern: ^[-a-z0-9*?]+$
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  keepPrevious:
                    description: keepPrevious is how long the previous data is kept
                      after a change. The default is 24h.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write 0, or a duration in h, m or s, such as 24h for
                        a day or 168h for a week
                      rule: 'type(self) == int ? self == 0 : self.matches(''^(0|([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4})$'')'
                  onFailure:
                    description: |-
                      onFailure says what happens if the first workload fails. `Halt` restarts no other, and `Undo` (the default) also
                      restores the previous data.
                    enum:
                    - Undo
                    - Halt
                    type: string
                  soak:
                    description: soak is how long the first workload must stay healthy
                      before the others restart. The default is 30s.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write 0, or a duration in h, m or s, such as 30s or
                        1h30m; a day is 24h
                      rule: 'type(self) == int ? self == 0 : self.matches(''^(0|([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4})$'')'
                  strategy:
                    description: strategy is `AllAtOnce` (the default), or `Staged`
                      to restart one workload first.
                    enum:
                    - AllAtOnce
                    - Staged
                    type: string
                  timeout:
                    description: timeout is how long the first workload may go without
                      progress before it has failed. The default is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration of at least 1s in h, m or s, such
                        as 90s or 5m; a day is 24h
                      rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')
                        && duration(self) >= duration('1s')
                  windows:
                    description: windows lists the times at which changes from 1Password
                      are written. The default, and an empty list, allow any time.
                    items:
                      description: Window is a recurring period in which changes are
                        written.
                      properties:
                        duration:
                          description: duration is how long the window stays open,
                            at least 1m.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration of at least 1m in h, m or s,
                              such as 30m or 2h; a day is 24h
                            rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')
                              && duration(self) >= duration('1m')
                        schedule:
                          description: schedule says when the window opens, in cron
                            syntax as for a CronJob.
                          maxLength: 200
                          type: string
                          x-kubernetes-validations:
                          - message: write five fields, for minute, hour, day of month,
                              month and day of week, such as "0 2 * * 1-5"; a zone
                              goes under timeZone
                            rule: self.matches('^\\s*(@[A-Za-z]+|[^\\s=]+(\\s+\\S+){4})\\s*$')
                        timeZone:
                          description: timeZone is the schedule's IANA time zone,
                            such as `Europe/Berlin`. The default is UTC.
                          maxLength: 64
                          type: string
                      required:
                      - duration
                      - schedule
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-validations:
                - message: set firstIn on a shared SecretsCluster, and not on an item
                  rule: '!has(self.firstIn)'
              copyTo:
                description: copyTo creates an item of the same name and spec in other
                  namespaces. It works only in the operator's namespace.
                properties:
                  except:
                    description: except are names or glob patterns of namespaces to
                      leave out. Once it is set, write `[]` for none.
                    items:
                      maxLength: 63
                      pattern: ^[-a-z0-9*?]+$
                      type: string
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: atomic
                  namespaces:
                    description: namespaces are names, or glob patterns with `*` and
                      `?`.
                    items:
                      maxLength: 63
                      pattern: ^[-a-z0-9*?]+$
                      type: string
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - namespaces
                type: object
                x-kubernetes-validations:
                - message: 'copyTo has lost its except, which would copy to more namespaces;
                    list them, or for none write except: []'
                  rule: has(self.except) || !has(oldSelf.except) || size(oldSelf.except)
                    == 0
              data:
                additionalProperties:
                  description: 'FieldSelector picks a field, file or URL: LABEL, SECTION/LABEL
                    or op://VAULT/ITEM/[SECTION/]FIELD.'
                  maxLength: 1024
                  minLength: 1
                  type: string
                  x-kubernetes-validations:
                  - message: a template goes under template.data; here, write the
                      reference without braces
                    rule: '!self.matches(''^\\s*[{][{]\\s*op://'')'
                  - message: write a reference as op://VAULT/ITEM/[SECTION/]FIELD,
                      with both its quotes or none
                    rule: '!self.matches(''^\\s*["\'']?op://'') || self.matches(''^\\s*(op://[^/?]+(/[^/?]+){2,3}([?].*)?|"op://[^/?]+(/[^/?]+){2,3}([?].*)?"|\''op://[^/?]+(/[^/?]+){2,3}([?].*)?\'')\\s*$'')'
                  - messageExpression: '''the option '' + self.find(''[?].*'') + ''
                      is not supported; the only one is ?ssh-format=openssh'''
                    rule: 'self.matches(''^\\s*["\'']?op://'') ? self.matches(''^[^?]*([?]ssh-format=openssh["\'']?\\s*)?$'')
                      : (!self.matches(''[?][^? ]*=[^? ]*$'') || self.endsWith(''?ssh-format=openssh''))'
                description: |-
                  data maps up to 500 keys of the Secret to a field, URL or file of `itemPath` (`LABEL`, `SECTION/LABEL` or IDs),
                  or to `op://VAULT/ITEM/[SECTION/]FIELD`. Add `?ssh-format=openssh` to convert a private key.
                maxProperties: 500
                type: object
                x-kubernetes-validations:
                - message: give each key a value, or remove data; a key without a
                    value is dropped, and then the whole item would be copied
                  rule: size(self) > 0
                - message: a Secret key has up to 253 letters, digits, '-', '_' and
                    '.', and does not start with '..'
                  rule: self.all(k, size(k) <= 253 && k.matches('^[-._a-zA-Z0-9]+$')
                    && k != '.' && !k.startsWith('..'))
              defaultVault:
                description: defaultVault is the name or ID that `$(VAULT)` stands
                  for. It overrides the SecretsCluster's.
                maxLength: 200
                minLength: 1
                type: string
              deletionPolicy:
                description: |-
                  deletionPolicy says what happens to the Secret when this object is deleted or `secretName` changes: `Delete` or
                  `Retain`. The default is `Delete`, or `Retain` for a Secret that had no owner when it was taken over. With
                  `Merge` and `CreateOnce`, the Secret is always kept.
                enum:
                - Delete
                - Retain
                type: string
              from:
                description: |-
                  from combines up to 100 entries into one flat set of values. A later entry overrides an earlier one, even with an
                  empty value.
                items:
                  description: |-
                    ItemSource is an entry of from: one item, the items of a vault that have some tags, or a 1Password Environment. An item
                    gives its fields by label, a Document its files by name, and an Environment its variables.
                  properties:
                    decode:
                      description: 'decode is the encoding of the values in 1Password:
                        `None` (the default), `Base64` or `Base64URL`.'
                      enum:
                      - None
                      - Base64
                      - Base64URL
                      type: string
                    environment:
                      description: |-
                        environment is the ID of a 1Password Environment, which must be among the SecretsCluster's
                        `serviceAccount.environments`.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: write the Environment's ID, which has 26 lower-case
                          letters and digits; 1Password cannot find one by its name
                        rule: self.matches('^[a-z0-9]{26}$')
                    itemPath:
                      description: itemPath is one 1Password item. Set either this,
                        or `vault` and `tags`, or `environment`.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: write vaults/VAULT/items/ITEM or op://VAULT/ITEM;
                          a single field goes under data
                        rule: self.matches('^(?s)vaults/.+/items/.+$') || self.matches('^\\s*(op://[^/?]+/[^/?]+|"op://[^/?]+/[^/?]+"|\'op://[^/?]+/[^/?]+\')\\s*$')
                    prefix:
                      description: |-
                        prefix is put before each name, after `rename`. `$(TITLE)` in it stands for each item's title. Each character that
                        is invalid in a key then becomes `_`.
                      maxLength: 252
                      type: string
                    rename:
                      description: rename rewrites each label with up to 20 rules,
                        in order. A field that gets the empty name is left out.
                      items:
                        description: RenameRule replaces every match of a regular
                          expression in a name.
                        properties:
                          match:
                            description: match is a regular expression in RE2 syntax,
                              such as `^S3_(.*)`.
                            maxLength: 256
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: write a regular expression in RE2 syntax, such
                                as ^S3_(.*)
                              rule: '''''.find(self) == '''''
                          to:
                            description: |-
                              to replaces each match. `$1` is the first group. Before a letter, digit or `_`, put its number in
                              braces.
                            maxLength: 256
                            type: string
                            x-kubernetes-validations:
                            - message: $1_x would be the group named 1_x; put the
                                number in braces, as in {1} after the $
                              rule: '!self.matches(''[$][0-9]+[A-Za-z_]'')'
                        required:
                        - match
                        - to
                        type: object
                      maxItems: 20
                      type: array
                      x-kubernetes-list-type: atomic
                    tags:
                      description: tags selects the items that have all of these tags,
                        ignoring case. Up to 20 tags may select up to 100 items.
                      items:
                        maxLength: 256
                        type: string
                      maxItems: 20
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: 'list at least one tag, and no empty one, as in tags:
                          [web, prod]'
                        rule: size(self) > 0 && self.all(tag, tag.trim() != '')
                    vault:
                      description: vault is the name or ID of the vault in which `tags`
                        selects items.
                      maxLength: 256
                      minLength: 1
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: 'write either {itemPath: op://VAULT/ITEM}, {vault: VAULT,
                      tags: [TAG]} or {environment: ID}'
                    rule: has(self.vault) == has(self.tags) && [has(self.itemPath),
                      has(self.vault), has(self.environment)].exists_one(set, set)
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'add an entry such as {itemPath: op://VAULT/ITEM}, or remove
                    from'
                  rule: size(self) > 0
              immutable:
                description: 'immutable creates an immutable Secret. It needs `writePolicy:
                  CreateOnce`.'
                type: boolean
              includeAllFields:
                description: |-
                  includeAllFields copies every field, URL and file of `itemPath`, and then the values of `from`. Keys of `data`
                  and `template.data` override them. The default is true only if neither of those is set.
                type: boolean
              includeEmptyKeys:
                description: |-
                  includeEmptyKeys gives an empty key for each empty value, but never empties a key that has a value: that is an
                  error. Without it, an empty field of the whole item or of `from` is left out, and an empty key of `data` or
                  `template.data` is an error, unless its template reads nothing from 1Password.
                type: boolean
              itemPath:
                description: |-
                  itemPath is the 1Password item, as `vaults/VAULT/items/ITEM` or `op://VAULT/ITEM`, by titles or IDs. It is
                  optional with `from`, or if all keys use `op://` references.
                type: string
                x-kubernetes-validations:
                - message: write vaults/VAULT/items/ITEM or op://VAULT/ITEM; a single
                    field goes under data
                  optionalOldSelf: true
                  rule: self.matches('^(?s)vaults/.+/items/.+$') || self.matches('^\\s*(op://[^/?]+/[^/?]+|"op://[^/?]+/[^/?]+"|\'op://[^/?]+/[^/?]+\')\\s*$')
                    || (oldSelf.hasValue() && oldSelf.value() == self)
              propagate:
                description: propagate copies labels and annotations of this object
                  to the Secret. By default only those that the operator's flags name
                  are copied.
                properties:
                  annotations:
                    description: annotations are glob patterns for the annotations
                      to copy.
                    items:
                      maxLength: 317
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  labels:
                    description: labels are glob patterns for the labels to copy.
                    items:
                      maxLength: 317
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              secretName:
                description: secretName is the Secret's name. The default is this
                  object's name.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: use lower-case letters, digits, '-' and '.', starting and
                    ending with a letter or digit
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              secretsClusterRef:
                description: |-
                  secretsClusterRef names the SecretsCluster to read through. The default is the namespace's only one or the one
                  named `default`, then a shared one, then the operator's shared Connect. An item that has synced stays with its
                  source.
                properties:
                  name:
                    description: name is the SecretsCluster's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  shared:
                    description: shared refers to a SecretsCluster that the operator's
                      namespace shares with this one.
                    type: boolean
                required:
                - name
                type: object
              suspend:
                description: suspend stops syncing, repairing and restarting workloads.
                  The `Ready` condition keeps its last value.
                type: boolean
              template:
                description: template sets the Secret's labels and annotations, and
                  renders keys from Go templates.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: annotations are set on the Secret. They are not rendered
                      as templates.
                    maxProperties: 100
                    type: object
                    x-kubernetes-validations:
                    - message: write an annotation's key as [DOMAIN/]NAME, with a
                        NAME of up to 63 letters, digits, '-', '_' and '.'
                      rule: self.all(k, k.matches('^([A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?([.][A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    - message: the operator sets the Secret's operator.1password.io/
                        annotations; auto-restart goes under metadata.annotations
                      rule: self.all(k, !k.startsWith('operator.1password.io/'))
                  data:
                    additionalProperties:
                      type: string
                    description: |-
                      data maps up to 500 keys of the Secret to Go templates, which can read `.Fields`, `.Sections`, `.Files`, `.URLs`,
                      the values of `from`, and `op://` references.
                    maxProperties: 500
                    type: object
                    x-kubernetes-validations:
                    - message: give each key a value, or remove data; a key without
                        a value is dropped, and then the whole item would be copied
                      rule: size(self) > 0
                    - message: a Secret key has up to 253 letters, digits, '-', '_'
                        and '.', and does not start with '..'
                      rule: self.all(k, size(k) <= 253 && k.matches('^[-._a-zA-Z0-9]+$')
                        && k != '.' && !k.startsWith('..'))
                  labels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: a label's value has letters, digits, '-', '_' and
                          '.', and starts and ends with a letter or digit; it is not
                          a template
                        rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                    description: labels are set on the Secret.
                    maxProperties: 100
                    type: object
                    x-kubernetes-validations:
                    - message: write a label's key as [DOMAIN/]NAME, with a NAME of
                        up to 63 letters, digits, '-', '_' and '.'
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
              writePolicy:
                description: |-
                  writePolicy is `Sync` (the default) to write all of the Secret's data, `Merge` to write only this item's keys, or
                  `CreateOnce` to write the Secret only when it does not exist.
                enum:
                - Sync
                - Merge
                - CreateOnce
                type: string
            type: object
            x-kubernetes-validations:
            - message: set itemPath (vaults/VAULT/items/ITEM), or from, or data or
                template.data with op:// references
              optionalOldSelf: true
              rule: has(self.itemPath) || has(self.from) || (has(self.data) && size(self.data)
                > 0) || (has(self.template) && has(self.template.data) && size(self.template.data)
                > 0) || (oldSelf.hasValue() && [oldSelf.value()].all(o, !has(o.itemPath)
                && !has(o.from) && !has(o.data) && !has(o.template)))
            - message: without itemPath, write every value of data as op://VAULT/ITEM/[SECTION/]FIELD
              rule: has(self.itemPath) || !has(self.data) || self.data.all(k, self.data[k].matches('^\\s*["\']?op://'))
            - message: includeAllFields copies the fields of itemPath and from, so
                set itemPath too, or from
              rule: has(self.itemPath) || has(self.from) || !has(self.includeAllFields)
                || !self.includeAllFields
            - message: 'includeAllFields: false leaves the Secret empty; add data
                or template.data, or remove it'
              rule: '!has(self.includeAllFields) || self.includeAllFields || (has(self.data)
                && size(self.data) > 0) || (has(self.template) && has(self.template.data)
                && size(self.template.data) > 0)'
            - message: a key is in both data and template.data; keep it in one of
                them
              rule: '!has(self.data) || !has(self.template) || !has(self.template.data)
                || self.data.all(k, !(k in self.template.data))'
            - message: 'an immutable Secret cannot follow 1Password; add writePolicy:
                CreateOnce, or remove immutable'
              rule: '!has(self.immutable) || !self.immutable || (has(self.writePolicy)
                && self.writePolicy == ''CreateOnce'')'
          status:
            default:
              observedGeneration: -1
            description: status is what the operator last wrote, and what keeps it
              from writing.
            properties:
              adopted:
                description: adopted is a copy of the Secret's `adopted` annotation.
                type: boolean
              argoRolloutsUnlisted:
                description: argoRolloutsUnlisted is true if `pendingRollouts` may
                  be incomplete because listing Argo Rollouts failed.
                type: boolean
              changedKeys:
                description: changedKeys names the keys that the last change has added,
                  changed and removed, if they are known.
                properties:
                  added:
                    description: added are the new keys.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  changed:
                    description: changed are the keys with a new value.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  removed:
                    description: removed are the keys that are gone.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              conditions:
                description: conditions holds the `Ready` condition, and `Stalled`
                  while a change is halted or undone.
                items:
                  description: |-
                    ItemCondition is a metav1.Condition whose reason, message and time may be absent, as they are in
                    objects that the official operator stored.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is when status last changed.
                      format: date-time
                      type: string
                    message:
                      description: message says what is wrong and what to do next.
                      type: string
                    observedGeneration:
                      description: observedGeneration is the generation that this
                        condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: reason is Synced, or names the kind of failure.
                      type: string
                    status:
                      description: status is True, False or Unknown.
                      type: string
                    type:
                      description: type is Ready or Stalled.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              copies:
                description: copies sums up the items that `copyTo` has made.
                properties:
                  desired:
                    description: desired counts the namespaces that should have a
                      copy.
                    format: int32
                    type: integer
                  failing:
                    description: failing has the namespace and the reason of up to
                      20 copies that fail.
                    items:
                      description: FailingCopy is a copy that is not Ready, or that
                        cannot be written.
                      properties:
                        namespace:
                          description: namespace is the copy's.
                          type: string
                        reason:
                          description: reason is that of its Ready condition, or CopyRefused.
                          type: string
                      required:
                      - namespace
                      - reason
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  overridden:
                    description: overridden counts the namespaces that have their
                      own item of this name.
                    format: int32
                    type: integer
                  ready:
                    description: ready counts the copies that are Ready.
                    format: int32
                    type: integer
                  refresh:
                    description: refresh is the last value of the refresh annotation
                      that the copies are given too.
                    type: string
                  retained:
                    description: |-
                      retained names up to 20 namespaces that `copyTo` no longer matches, and whose Secrets stay as they were. One that
                      `copyTo.except` names is left out.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - desired
                - ready
                type: object
              dataDigest:
                description: dataDigest is a digest, keyed with the token, that distinguishes
                  a repair from a change of data.
                type: string
              digestKey:
                description: digestKey identifies the key of that digest, so that
                  a new token is not taken for an edit of the Secret.
                format: int32
                type: integer
              earlierRefreshes:
                description: earlierRefreshes are digests of the 32 values before
                  that, which do not act again.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              earlierUndos:
                description: earlierUndos are digests of the 32 values before that,
                  which do not act again.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              expiresAt:
                description: expiresAt is the earliest expiry among the Secret's certificates
                  and JWTs, and the `expires` dates of its 1Password items.
                format: date-time
                type: string
              expiresKey:
                description: expiresKey names the key or the field that expires then.
                type: string
              expiringFrom:
                description: expiringFrom is when the warnings about that begin.
                format: date-time
                type: string
              filledKeys:
                description: filledKeys are those that had a value at the last write.
                  It is set only with `includeEmptyKeys`.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              items:
                description: items are the versions of the 1Password items that the
                  Secret holds, or whose change was undone.
                items:
                  description: ItemVersion identifies one version of a 1Password item.
                  properties:
                    empty:
                      description: empty means that this version has no value and
                        no file.
                      type: boolean
                    itemID:
                      description: itemID is the item's ID.
                      type: string
                    vaultID:
                      description: vaultID is the ID of the item's vault.
                      type: string
                    version:
                      description: version is the item's version.
                      format: int64
                      type: integer
                  required:
                  - itemID
                  - vaultID
                  - version
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lastChangeTime:
                description: lastChangeTime is when the Secret's data last changed.
                format: date-time
                type: string
              lastRefresh:
                description: lastRefresh is the last value of the refresh annotation
                  that was handled.
                type: string
              lastUndo:
                description: lastUndo is the last value of the undo annotation that
                  was handled.
                type: string
              liftedEdits:
                description: liftedEdits are the last few whose undo this item has
                  ended, for all readers.
                items:
                  description: UndoneEdit is an edit of a 1Password item that an undo
                    has taken back.
                  properties:
                    at:
                      description: at is when it was undone, or when that has ended.
                      format: date-time
                      type: string
                    automatic:
                      description: automatic is true if a workload has failed with
                        it. It is then undone only in items with the strategy `Staged`.
                      type: boolean
                    fields:
                      description: fields are the IDs of the fields that it has changed.
                        Without any, they are not known.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    from:
                      description: from is the item's version before the edit.
                      format: int64
                      type: integer
                    itemID:
                      description: itemID is that of the 1Password item. Without one,
                        it was a change of the spec.
                      type: string
                    keys:
                      description: keys are those of the Secret that stay as they
                        were. Without any, all do.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    to:
                      description: to is its version after the edit.
                      format: int64
                      type: integer
                  required:
                  - at
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes, or -1 at first.
                format: int64
                type: integer
              olderVersion:
                description: olderVersion is true while Connect serves an older version
                  than before, which a refresh accepts.
                type: boolean
              paths:
                description: paths are the 1Password items that the spec's paths have
                  led to.
                items:
                  description: ResolvedPath records the 1Password item that a path
                    has led to.
                  properties:
                    createdAt:
                      description: createdAt is when that item was created.
                      format: date-time
                      type: string
                    itemID:
                      description: itemID is the ID of one of status.items.
                      type: string
                    looseness:
                      description: looseness is 0 for an exact match of the title,
                        and higher the more differences were ignored.
                      format: int32
                      type: integer
                    path:
                      description: path is the vault and the item as the spec names
                        them.
                      type: string
                    source:
                      description: source is what it was read through, as in the annotation
                        operator.1password.io/source.
                      type: string
                  required:
                  - itemID
                  - path
                  - source
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              pendingChange:
                description: pendingChange is a change from 1Password that a delay,
                  a window or a trial holds back.
                properties:
                  dataDigest:
                    description: dataDigest is the digest of its data.
                    type: string
                  dueAt:
                    description: dueAt is when its delay and windows let it through,
                      so that it only waits for a trial.
                    format: date-time
                    type: string
                  fields:
                    description: fields are those that it changes.
                    items:
                      description: ChangedField is a field of a 1Password item that
                        changes a key of the Secret.
                      properties:
                        field:
                          description: field is the ID of the field, if that is known.
                          type: string
                        itemID:
                          description: itemID is that of the 1Password item. Without
                            one, the change comes from the spec.
                          type: string
                        key:
                          description: key is the Secret's. Without one, any may have
                            changed.
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  items:
                    description: items are the versions of the 1Password items that
                      it comes from.
                    items:
                      description: ItemVersion identifies one version of a 1Password
                        item.
                      properties:
                        empty:
                          description: empty means that this version has no value
                            and no file.
                          type: boolean
                        itemID:
                          description: itemID is the item's ID.
                          type: string
                        vaultID:
                          description: vaultID is the ID of the item's vault.
                          type: string
                        version:
                          description: version is the item's version.
                          format: int64
                          type: integer
                      required:
                      - itemID
                      - vaultID
                      - version
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  refreshed:
                    description: refreshed is true if a refresh has let it skip its
                      delay and windows.
                    type: boolean
                  since:
                    description: since is when the operator first saw those versions.
                    format: date-time
                    type: string
                  waitsFor:
                    description: waitsFor describes the trial that it waits for.
                    type: string
                required:
                - dataDigest
                - since
                type: object
              pendingRollouts:
                description: pendingRollouts are the workloads that still have to
                  be restarted.
                items:
                  description: WorkloadRef identifies a workload in the same namespace.
                  properties:
                    kind:
                      description: kind is Deployment, StatefulSet, DaemonSet or Rollout.
                      type: string
                    name:
                      description: name is the workload's name.
                      type: string
                    uid:
                      description: uid tells the workload from a later one of the
                        same name.
                      type: string
                  required:
                  - kind
                  - name
                  - uid
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              previous:
                description: previous names the Secret that holds the previous data,
                  for as long as that is kept.
                properties:
                  behind:
                    description: behind are the workloads that had yet to restart
                      for it.
                    items:
                      description: WorkloadRef identifies a workload in the same namespace.
                      properties:
                        kind:
                          description: kind is Deployment, StatefulSet, DaemonSet
                            or Rollout.
                          type: string
                        name:
                          description: name is the workload's name.
                          type: string
                        uid:
                          description: uid tells the workload from a later one of
                            the same name.
                          type: string
                      required:
                      - kind
                      - name
                      - uid
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  cause:
                    description: cause says what was seen of that workload.
                    type: string
                  edits:
                    description: edits are the versions of 1Password items that have
                      replaced it.
                    items:
                      description: ItemVersion identifies one version of a 1Password
                        item.
                      properties:
                        empty:
                          description: empty means that this version has no value
                            and no file.
                          type: boolean
                        itemID:
                          description: itemID is the item's ID.
                          type: string
                        vaultID:
                          description: vaultID is the ID of the item's vault.
                          type: string
                        version:
                          description: version is the item's version.
                          format: int64
                          type: integer
                      required:
                      - itemID
                      - vaultID
                      - version
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  fields:
                    description: fields are those that the edits have changed.
                    items:
                      description: ChangedField is a field of a 1Password item that
                        changes a key of the Secret.
                      properties:
                        field:
                          description: field is the ID of the field, if that is known.
                          type: string
                        itemID:
                          description: itemID is that of the 1Password item. Without
                            one, the change comes from the spec.
                          type: string
                        key:
                          description: key is the Secret's. Without one, any may have
                            changed.
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  from:
                    description: from are the versions that those items had before.
                    items:
                      description: ItemVersion identifies one version of a 1Password
                        item.
                      properties:
                        empty:
                          description: empty means that this version has no value
                            and no file.
                          type: boolean
                        itemID:
                          description: itemID is the item's ID.
                          type: string
                        vaultID:
                          description: vaultID is the ID of the item's vault.
                          type: string
                        version:
                          description: version is the item's version.
                          format: int64
                          type: integer
                      required:
                      - itemID
                      - vaultID
                      - version
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  keys:
                    description: keys are those that have changed since. Without any,
                      they are not known.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  notRecovered:
                    description: notRecovered is true while that workload fails with
                      the previous data too.
                    type: boolean
                  replacedAt:
                    description: replacedAt is when it was replaced.
                    format: date-time
                    type: string
                  secretName:
                    description: secretName is the Secret that holds it.
                    type: string
                  undoneFor:
                    description: undoneFor is the workload, as KIND/NAME, whose failure
                      has caused an undo.
                    type: string
                required:
                - replacedAt
                - secretName
                type: object
              proven:
                description: proven are the fields of the Secret's data with which
                  a first workload has stayed healthy.
                items:
                  description: ChangedField is a field of a 1Password item that changes
                    a key of the Secret.
                  properties:
                    field:
                      description: field is the ID of the field, if that is known.
                      type: string
                    itemID:
                      description: itemID is that of the 1Password item. Without one,
                        the change comes from the spec.
                      type: string
                    key:
                      description: key is the Secret's. Without one, any may have
                        changed.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              restored:
                description: restored is true if the last change has given the Secret
                  its previous data again.
                type: boolean
              revision:
                description: revision is a copy of the Secret's `revision` annotation.
                type: string
              secretName:
                description: secretName is the Secret that was last written.
                type: string
              secretType:
                description: secretType is the type with which a merged Secret is
                  created again if it is deleted.
                type: string
              secretUID:
                description: secretUID identifies that Secret under Sync, even if
                  an edit strips its metadata.
                type: string
              secretsCluster:
                description: secretsCluster is the SecretsCluster that the Secret
                  was last synced through.
                type: string
              shared:
                description: shared is true if that SecretsCluster is a shared one.
                type: boolean
              specHash:
                description: specHash sums up the part of the spec that shapes the
                  data, as it was at the last sync.
                format: int32
                type: integer
              staged:
                description: staged names the workload that tries a change first,
                  and those that wait for it.
                properties:
                  cause:
                    description: cause says what was seen when it failed.
                    type: string
                  chosenAt:
                    description: chosenAt is when the first workload became due for
                      its restart.
                    format: date-time
                    type: string
                  earlierEditWorked:
                    description: earlierEditWorked is true if some of its pods have
                      worked with an unproven edit that this one has replaced.
                    type: boolean
                  failed:
                    description: failed is true while it counts as failed.
                    type: boolean
                  fields:
                    description: fields are the changed fields that no workload has
                      proven yet.
                    items:
                      description: ChangedField is a field of a 1Password item that
                        changes a key of the Secret.
                      properties:
                        field:
                          description: field is the ID of the field, if that is known.
                          type: string
                        itemID:
                          description: itemID is that of the 1Password item. Without
                            one, the change comes from the spec.
                          type: string
                        key:
                          description: key is the Secret's. Without one, any may have
                            changed.
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  first:
                    description: first is the workload that tries this Secret's data
                      at present.
                    properties:
                      available:
                        description: available is how many available pods it had.
                        format: int32
                        type: integer
                      generation:
                        description: generation is the one that the workload had.
                        format: int64
                        type: integer
                      kind:
                        description: kind is Deployment, StatefulSet, DaemonSet or
                          Rollout.
                        type: string
                      name:
                        description: name is the workload's name.
                        type: string
                      uid:
                        description: uid tells the workload from a later one of the
                          same name.
                        type: string
                    required:
                    - generation
                    - kind
                    - name
                    - uid
                    type: object
                  healthyGeneration:
                    description: healthyGeneration is the generation in which it was
                      last seen healthy.
                    format: int64
                    type: integer
                  healthySince:
                    description: healthySince is when it became healthy.
                    format: date-time
                    type: string
                  keys:
                    description: keys are read in place of `fields` where an earlier
                      release has stored the change.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  othersMissing:
                    description: othersMissing is how many pods the workloads with
                      the old data lacked then.
                    format: int32
                    type: integer
                  overdue:
                    description: overdue is true while that restart has not happened
                      within the timeout.
                    type: boolean
                  progressAt:
                    description: progressAt is when it last made progress.
                    format: date-time
                    type: string
                  replaced:
                    description: replaced is the most replaced pods that the first
                      workload has had available.
                    format: int32
                    type: integer
                  revision:
                    description: revision is the Secret's revision that the first
                      workload restarts for.
                    type: string
                  startedAt:
                    description: startedAt is when the first workload was restarted.
                    format: date-time
                    type: string
                  templateHash:
                    description: templateHash sums up its pod template as that was,
                      or is -1 if another rollout was under way.
                    format: int32
                    type: integer
                  waiting:
                    description: waiting are the workloads that wait for it.
                    items:
                      description: StagedWorkload is a workload as it was before it
                        restarted for a staged change.
                      properties:
                        available:
                          description: available is how many available pods it had.
                          format: int32
                          type: integer
                        generation:
                          description: generation is the one that the workload had.
                          format: int64
                          type: integer
                        kind:
                          description: kind is Deployment, StatefulSet, DaemonSet
                            or Rollout.
                          type: string
                        name:
                          description: name is the workload's name.
                          type: string
                        uid:
                          description: uid tells the workload from a later one of
                            the same name.
                          type: string
                      required:
                      - generation
                      - kind
                      - name
                      - uid
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  waitsFor:
                    description: waitsFor describes the trial that the change waits
                      for while it has no first workload.
                    type: string
                type: object
              undone:
                description: undone is a copy of the Secret's `undone` annotation.
                type: string
              undoneEdits:
                description: undoneEdits are the edits that the Secret does not follow.
                items:
                  description: UndoneEdit is an edit of a 1Password item that an undo
                    has taken back.
                  properties:
                    at:
                      description: at is when it was undone, or when that has ended.
                      format: date-time
                      type: string
                    automatic:
                      description: automatic is true if a workload has failed with
                        it. It is then undone only in items with the strategy `Staged`.
                      type: boolean
                    fields:
                      description: fields are the IDs of the fields that it has changed.
                        Without any, they are not known.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    from:
                      description: from is the item's version before the edit.
                      format: int64
                      type: integer
                    itemID:
                      description: itemID is that of the 1Password item. Without one,
                        it was a change of the spec.
                      type: string
                    keys:
                      description: keys are those of the Secret that stay as they
                        were. Without any, all do.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    to:
                      description: to is its version after the edit.
                      format: int64
                      type: integer
                  required:
                  - at
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              untagged:
                description: untagged is a copy of the Secret's annotation untagged-versions.
                items:
                  description: ItemVersion identifies one version of a 1Password item.
                  properties:
                    empty:
                      description: empty means that this version has no value and
                        no file.
                      type: boolean
                    itemID:
                      description: itemID is the item's ID.
                      type: string
                    vaultID:
                      description: vaultID is the ID of the item's vault.
                      type: string
                    version:
                      description: version is the item's version.
                      format: int64
                      type: integer
                  required:
                  - itemID
                  - vaultID
                  - version
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
          type:
            description: type is the Secret's type, by default `Opaque`. Changing
              it replaces the Secret.
            type: string
            x-kubernetes-validations:
            - message: a Secret of this type grants access to the cluster, so it is
                not synced; use Opaque
              optionalOldSelf: true
              rule: '!(self in [''kubernetes.io/service-account-token'', ''bootstrap.kubernetes.io/token''])
                || (oldSelf.hasValue() && oldSelf.value() == self)'
        type: object
        x-kubernetes-validations:
        - message: add spec.itemPath (vaults/VAULT/items/ITEM)
          optionalOldSelf: true
          rule: has(self.spec) || (oldSelf.hasValue() && !has(oldSelf.value().spec))
    served: true
    storage: true
    subresources:
      status: {}
