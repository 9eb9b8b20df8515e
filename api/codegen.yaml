package: api
output: api/api.gen.go
generate:
  models: true
  client: true
compatibility:
  always-prefix-enum-values: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  prefer-skip-optional-pointer: true
  prefer-skip-optional-pointer-with-omitzero: true
  overlay:
    path: api/overlay.yaml

  # An enum is an alias of string, so its constants compare with response fields, which are strings.
  # Only x-known-values refers to some enums, and pruning would drop those.
  skip-prune: true
  skip-enum-validate: true
  user-templates:
    typedef.tmpl: |
      {{range .Types}}
      {{.DocComment}}
      type {{.TypeName}} {{if or .IsAlias .Schema.EnumValues}}={{end}} {{.Schema.TypeDecl}}
      {{end}}
