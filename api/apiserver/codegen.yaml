package: apiserver
output: api/apiserver/apiserver.gen.go
generate:
  models: true
  chi-server: true
  strict-server: true
compatibility:
  always-prefix-enum-values: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  exclude-schemas: [QueryFilter, QueryOptions] # declared in query.go
