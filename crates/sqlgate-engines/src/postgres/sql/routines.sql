SELECT json_build_object('schema', n.nspname, 'name', named.name)
FROM (SELECT pronamespace, proname FROM pg_proc UNION SELECT typnamespace, typname FROM pg_type) named (namespace, name)
JOIN pg_namespace n ON n.oid = named.namespace
