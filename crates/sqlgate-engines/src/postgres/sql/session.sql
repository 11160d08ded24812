SELECT json_build_array(
  pg_backend_pid(),
  (extract(epoch FROM current_setting('statement_timeout')::interval) * 1000)::bigint,
  (extract(epoch FROM current_setting('lock_timeout')::interval) * 1000)::bigint,
  1::money::text,
  CASE
    WHEN current_setting('temp_file_limit') <> '-1' THEN 'server_limit'
    WHEN current_setting('is_superuser')::boolean THEN 'own_limit'
    WHEN current_setting('server_version_num')::integer >= 150000 THEN 'undecided'
    ELSE 'unlimited'
  END
)
