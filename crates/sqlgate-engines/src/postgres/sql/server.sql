-- Objects with a number below 16384 came with the server.
WITH path AS (
  SELECT current_setting('sqlgate.path')::name[] AS names
), user_schema AS (
  SELECT n.oid FROM pg_namespace n, path WHERE n.nspname = ANY (path.names) AND n.nspname <> 'pg_catalog'
), own AS (
  SELECT array_remove(names, 'pg_catalog') AS names FROM path
)
SELECT json_build_object(
  'versionText', current_setting('server_version'),
  'database', current_database(),
  'defaultSchema', coalesce(own.names[1], 'public'),
  'searchPath', own.names[2:] || 'pg_catalog'::name,
  'extendedFunctions', ARRAY(
    SELECT p.proname
    FROM pg_proc p
    WHERE p.oid >= 16384 AND p.pronamespace IN (TABLE user_schema)
      AND EXISTS (SELECT FROM pg_proc b WHERE b.proname = p.proname AND b.pronamespace = 'pg_catalog'::regnamespace OFFSET 0)
    GROUP BY p.proname
    HAVING bool_and(EXISTS (
      SELECT FROM pg_depend d WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
    ))
    ORDER BY 1
  ),
  'shadowedOperators', ARRAY(
    SELECT DISTINCT o.oprname
    FROM pg_operator o
    WHERE o.oid >= 16384 AND o.oprnamespace IN (TABLE user_schema)
      AND NOT EXISTS (
        SELECT FROM pg_type t WHERE t.oid IN (o.oprleft, o.oprright) AND t.typnamespace <> 'pg_catalog'::regnamespace
      )
      AND NOT EXISTS (
        SELECT FROM pg_depend d WHERE d.classid = 'pg_operator'::regclass AND d.objid = o.oid AND d.deptype = 'e'
      )
    ORDER BY 1
  )
)
FROM own
