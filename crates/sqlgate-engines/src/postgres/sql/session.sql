SELECT json_build_array(
  pg_backend_pid(),
  (extract(epoch FROM current_setting('statement_timeout')::interval) * 1000)::bigint,
  (extract(epoch FROM current_setting('lock_timeout')::interval) * 1000)::bigint,
  1::money::text
)
