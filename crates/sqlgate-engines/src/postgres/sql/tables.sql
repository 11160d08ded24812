SELECT json_build_object(
  'schema', schema, 'name', name, 'kind', kind, 'system', system, 'comment', comment, 'exposes', exposes,
  'rowSecurity', row_security
)
FROM relation
WHERE readable AND NOT catalog
