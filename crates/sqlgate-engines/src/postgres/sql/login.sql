SELECT json_build_object(
  'name', quote_ident(rolname),
  'superuser', rolsuper,
  'bypasses_row_security', rolbypassrls,
  'creates_roles', rolcreaterole,
  'powerful_roles', ARRAY(
    SELECT quote_ident(r.rolname) FROM pg_roles r
    WHERE pg_has_role(r.oid, 'MEMBER') AND (r.rolsuper OR r.rolname IN (
      'pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend',
      'rds_superuser', 'cloudsqlsuperuser', 'azure_pg_admin'
    ))
    ORDER BY 1
  ),
  'tables', (SELECT count(*) FROM relation WHERE readable AND NOT catalog)
)
FROM pg_roles
WHERE rolname = current_user
