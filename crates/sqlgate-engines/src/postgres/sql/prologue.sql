-- The inner query runs first, and saves what the outer one replaces.
SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true),
       pg_catalog.set_config('standard_conforming_strings', 'on', true),
       -- Back to the login's own, from that of the last query.
       pg_catalog.set_config('statement_timeout', NULL, true),
       -- The catalog's statistics are often stale, and its indexes are always the right way in.
       pg_catalog.set_config('enable_seqscan', 'off', true),
       pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', true),
       pg_catalog.set_config('jit', 'off', true)
FROM pg_catalog.set_config('sqlgate.path', pg_catalog.current_schemas(false)::pg_catalog.text, true)
