apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  creationTimestamp: null
  name: onepasswordpushes.onepassword.com
spec:
  group: onepassword.com
  names:
    categories:
    - onepassword
    kind: OnePasswordPush
    listKind: OnePasswordPushList
    plural: onepasswordpushes
    shortNames:
    - oppush
    singular: onepasswordpush
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.secretName
      name: Secret
      type: string
    - jsonPath: .spec.itemPath
      name: Item
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .status.lastPushTime
      name: Pushed
      type: date
    - jsonPath: .status.rotations[0].nextTime
      name: Rotates
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.secretsCluster
      name: Source
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: OnePasswordPush copies a Secret to a 1Password item, and generates
          values that the item lacks. It never deletes.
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
            description: spec says what to write to one 1Password item.
            properties:
              adopt:
                description: adopt allows writing to an item that lacks this push's
                  tag. The write that adds the tag may overwrite values.
                type: boolean
              data:
                additionalProperties:
                  description: FieldLabel is the label of a field.
                  maxLength: 253
                  type: string
                  x-kubernetes-validations:
                  - message: write the field's label, such as certificate; the item
                      goes under itemPath
                    rule: size(self.trim()) > 0 && !self.contains('op://')
                description: data maps keys of the Secret to field labels. The default
                  is every key under its own name.
                maxProperties: 100
                type: object
                x-kubernetes-validations:
                - message: give each key a field label, or remove data; a key without
                    one is dropped, and then the whole Secret would be copied
                  rule: size(self) > 0
                - message: a Secret key has up to 253 letters, digits, '-', '_' and
                    '.', and does not start with '..'
                  rule: self.all(k, size(k) <= 253 && k.matches('^[-._a-zA-Z0-9]+$')
                    && k != '.' && !k.startsWith('..'))
                - message: two keys go to one field; give each a label of its own
                  rule: self.all(a, self.all(b, a == b || self[a] != self[b]))
              defaultVault:
                description: defaultVault is the name or ID that `$(VAULT)` stands
                  for. It overrides the SecretsCluster's.
                maxLength: 200
                minLength: 1
                type: string
              encode:
                description: 'encode is how values are stored: `None` (the default),
                  which accepts only UTF-8 text, or `Base64`.'
                enum:
                - None
                - Base64
                type: string
              generate:
                additionalProperties:
                  description: Recipe describes a random value, and when it is replaced.
                  properties:
                    bytes:
                      description: bytes asks for a key of this many random bytes,
                        from 8 to 1,024, in place of a password.
                      format: int32
                      maximum: 1024
                      minimum: 8
                      type: integer
                    characters:
                      description: |-
                        characters are the sets to use, by default all of `Letters`, `Digits` and `Symbols` (`!@.-_*`). The value has at
                        least one character of each.
                      items:
                        description: CharacterSet is Letters (a to z, in both cases),
                          Digits or Symbols (! @ . - _ *).
                        enum:
                        - Letters
                        - Digits
                        - Symbols
                        type: string
                      maxItems: 3
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    encoding:
                      description: 'encoding is how those bytes are written: `Hex`
                        (the default), `Base64` or `Base64URL`, both with padding.'
                      enum:
                      - Hex
                      - Base64
                      - Base64URL
                      type: string
                    exclude:
                      description: exclude lists characters to leave out, such as
                        `0O1l`.
                      maxLength: 256
                      type: string
                    length:
                      description: length is the number of characters, from 4 to 1,024.
                        The default is 32.
                      format: int32
                      maximum: 1024
                      minimum: 4
                      type: integer
                    previousField:
                      description: previousField is the label of a field that gets
                        the old value at each rotation. Until the first, it holds
                        the same value.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: write the field's label, such as certificate; the
                          item goes under itemPath
                        rule: size(self.trim()) > 0 && !self.contains('op://')
                    rotateEvery:
                      description: rotateEvery is how long a value is used before
                        it is replaced, at least `1m`. By default it never is.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration of at least 1m, in h, m or s; 30
                          days are 720h
                        rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(s|m|h)){1,3}$')
                          && duration(self) >= duration('1m')
                  type: object
                  x-kubernetes-validations:
                  - message: use either bytes and encoding, or length, characters
                      and exclude
                    rule: '!has(self.bytes) || !(has(self.length) || has(self.characters)
                      || has(self.exclude))'
                  - message: encoding says how random bytes are written, so set bytes
                      too
                    rule: has(self.bytes) || !has(self.encoding)
                description: generate maps field labels to recipes for random values.
                  A field is generated while it has no value, and when it rotates.
                maxProperties: 100
                type: object
                x-kubernetes-validations:
                - message: 'give each field a recipe, which may be empty: generate:
                    {password: {}}'
                  rule: size(self) > 0
              itemPath:
                description: |-
                  itemPath is the 1Password item, as `vaults/VAULT/items/ITEM` or `op://VAULT/ITEM`. The vault must be in the
                  SecretsCluster's `writableVaults`.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: write vaults/VAULT/items/ITEM or op://VAULT/ITEM; a single
                    field goes under data
                  rule: self.matches('^(?s)vaults/.+/items/.+$') || self.matches('^\\s*(op://[^/?]+/[^/?]+|"op://[^/?]+/[^/?]+"|\'op://[^/?]+/[^/?]+\')\\s*$')
              secretName:
                description: secretName is the Secret to copy. Set this, `generate`
                  or both.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: use lower-case letters, digits, '-' and '.', starting and
                    ending with a letter or digit
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              secretsClusterRef:
                description: |-
                  secretsClusterRef names the SecretsCluster to write through. The default is the one that the push last used, or
                  else the namespace's only one, or the one named `default`. A shared one must be named.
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
                description: suspend stops writing.
                type: boolean
              tags:
                description: tags are added to the item.
                items:
                  maxLength: 256
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: remove the empty tag
                  rule: self.all(tag, tag.trim() != '')
                - message: tags that start with kubernetes/ say which push an item
                    belongs to, and the operator sets them; use another
                  rule: self.all(tag, !tag.trim().lowerAscii().startsWith('kubernetes/'))
              updatePolicy:
                description: updatePolicy is `Replace` (the default), or `IfMissing`
                  to write only fields that have no value.
                enum:
                - Replace
                - IfMissing
                type: string
            required:
            - itemPath
            type: object
            x-kubernetes-validations:
            - message: 'set secretName to copy a Secret, or generate, as in generate:
                {password: {}}'
              rule: has(self.secretName) || has(self.generate)
            - message: data picks keys of a Secret, so set secretName too
              rule: has(self.secretName) || !has(self.data)
            - message: a field is in both data and generate; keep it in one of them
              rule: '!has(self.data) || !has(self.generate) || self.data.all(k, !(self.data[k]
                in self.generate))'
          status:
            default:
              observedGeneration: -1
            description: status is what the operator last wrote, and what keeps it
              from writing.
            properties:
              conditions:
                description: conditions holds the `Ready` condition.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              earlierRefreshes:
                description: earlierRefreshes are digests of the 32 values before
                  that, which do not act again.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              fields:
                description: fields are the labels of the fields that this push writes.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              generated:
                description: generated are the fields of `generate` that have had
                  a value. Only a refresh generates them again.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              itemID:
                description: itemID is the ID of the item that was created or found.
                type: string
              itemPath:
                description: itemPath is the path for which the IDs were recorded.
                type: string
              itemVersion:
                description: itemVersion is the item's newest known version.
                format: int64
                type: integer
              lastPushTime:
                description: lastPushTime is when a write last arrived.
                format: date-time
                type: string
              lastRefresh:
                description: lastRefresh is the last value of the refresh annotation
                  that was handled.
                type: string
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes, or -1 at first.
                format: int64
                type: integer
              olderVersion:
                description: olderVersion is true while Connect serves an older version
                  than before, which a refresh accepts.
                type: boolean
              pendingWrite:
                description: pendingWrite is a write that may have been sent and is
                  not visible yet.
                properties:
                  accepted:
                    description: accepted means that Connect has confirmed the write.
                    type: boolean
                  digest:
                    description: digest recognises their values once they show. It
                      is keyed with the Connect token.
                    type: string
                  fields:
                    description: fields are the labels of the fields that it sets.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  itemVersion:
                    description: itemVersion is the version that the write changes.
                      It is absent where the write creates the item.
                    format: int64
                    type: integer
                  overdue:
                    description: |-
                      overdue means that the Ready condition reports the write as accepted and still not shown. Only then does a
                      refresh make it again.
                    type: boolean
                  rotated:
                    description: rotated are those of them that it rotates.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - digest
                type: object
              pushed:
                description: pushed is the record of what this push has written, as
                  digests keyed with the token.
                properties:
                  dataDigest:
                    description: dataDigest sums up the values. It is keyed with the
                      Connect token.
                    type: string
                  generation:
                    description: generation is that of the spec.
                    format: int64
                    type: integer
                  itemVersion:
                    description: itemVersion is the version of the item that values
                      was compared with.
                    format: int64
                    type: integer
                  keyDigest:
                    description: keyDigest identifies the token that the digests are
                      keyed with.
                    type: string
                  secretUID:
                    description: secretUID tells the Secret from one that was restored
                      in its place.
                    type: string
                  secretVersion:
                    description: secretVersion is the Secret's resourceVersion.
                    type: string
                  values:
                    additionalProperties:
                      description: PushedValue is what a push knows of one field.
                        Its digests are keyed with the Connect token.
                      properties:
                        field:
                          description: field is a digest of the value that the push
                            may replace. It is absent once someone else has changed
                            the field.
                          type: string
                        secret:
                          description: secret is a digest of the Secret's value that
                            was last pushed or passed over.
                          type: string
                      type: object
                    description: values has an entry for each field that this push
                      has written or found equal, by its label.
                    type: object
                required:
                - dataDigest
                - generation
                type: object
              rotateRequests:
                description: rotateRequests has digests of the latest values of the
                  rotate annotation that were handled.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              rotations:
                description: rotations has the `lastTime` and the `nextTime` of each
                  `field` that rotates, the next one first.
                items:
                  description: Rotation is the schedule of one generated field, as
                    the 1Password item records it.
                  properties:
                    field:
                      description: field is its label.
                      type: string
                    lastTime:
                      description: lastTime is when the value was generated or rotated,
                        or when one that a person set was first seen.
                      format: date-time
                      type: string
                    nextTime:
                      description: nextTime is when the next rotation is due. It is
                        absent without `rotateEvery`.
                      format: date-time
                      type: string
                  required:
                  - field
                  - lastTime
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              secretsCluster:
                description: secretsCluster is the SecretsCluster that the item was
                  last reached through.
                type: string
              shared:
                description: shared is true if that SecretsCluster is a shared one.
                type: boolean
              vaultID:
                description: vaultID is the ID of the item's vault.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
status:
  acceptedNames:
    kind: ""
    plural: ""
  conditions: null
  storedVersions: null
