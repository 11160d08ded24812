-- The start of every query about tables. Only the columns that a query uses are computed.
WITH namespace AS MATERIALIZED (
  SELECT n.oid, n.nspname, n.nspname IN ('pg_catalog', 'information_schema') AS catalog,
         n.nspname LIKE 'pg\_%' OR n.nspname = 'information_schema' OR EXISTS (
           SELECT FROM pg_depend d WHERE d.classid = 'pg_namespace'::regclass AND d.objid = n.oid AND d.deptype = 'e'
         ) AS system
  FROM pg_namespace n
  WHERE has_schema_privilege(n.oid, 'USAGE') AND n.nspname NOT LIKE 'pg\_t%'
), relation AS NOT MATERIALIZED (
  SELECT c.oid, c.relkind, c.relhasrules, c.relhassubclass, n.nspname AS schema, c.relname AS name, n.catalog,
         has_any_column_privilege(c.oid, 'SELECT') AS readable,
         CASE
           WHEN c.relispartition THEN 'partition'
           WHEN c.relkind = 'p' THEN 'partitioned_table'
           WHEN c.relkind = 'v' THEN 'view'
           WHEN c.relkind = 'm' THEN 'materialized_view'
           WHEN c.relkind = 'f' THEN 'foreign_table'
           ELSE 'table'
         END AS kind,
         n.system OR EXISTS (
           SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e'
         ) AS system,
         (
           SELECT d.description FROM pg_description d
           WHERE d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0
         ) AS comment,
         CASE WHEN c.relrowsecurity AND row_security_active(c.oid) THEN (
           -- Only a permissive policy admits rows, and only if it has an expression for the command.
           SELECT json_object_agg(command.name, CASE WHEN EXISTS (
             SELECT FROM pg_policy p
             WHERE p.polrelid = c.oid AND p.polpermissive AND p.polcmd::text IN (command.code, '*')
               AND (p.polqual IS NOT NULL OR command.name = 'insert' AND p.polwithcheck IS NOT NULL)
               AND EXISTS (SELECT FROM unnest(p.polroles) role WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)
           ) THEN 'by_policy' ELSE 'none' END)
           FROM (VALUES ('select', 'r'), ('insert', 'a'), ('update', 'w'), ('delete', 'd')) command(name, code)
         ) ELSE '{}' END AS row_security,
         CASE WHEN c.relhasrules OR c.relhassubclass OR EXISTS (SELECT FROM pg_inherits i WHERE i.inhrelid = c.oid) THEN ARRAY(
           -- A walk that has gone up to a parent does not come down to a sibling.
           WITH RECURSIVE reached(class, oid, way) AS (
             SELECT 'pg_class'::regclass::oid, c.oid, 'any'
             UNION
             SELECT step.* FROM reached r, LATERAL (
               SELECT d.refclassid, d.refobjid, 'any'
               FROM pg_rewrite w JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid
               WHERE r.class = 'pg_class'::regclass AND w.ev_class = r.oid AND w.ev_type = '1'
               UNION ALL
               -- A function with a BEGIN ATOMIC body records the tables that it reads.
               SELECT d.refclassid, d.refobjid, 'any' FROM pg_depend d
               WHERE r.class = 'pg_proc'::regclass AND d.classid = r.class AND d.objid = r.oid
               UNION ALL
               SELECT r.class, i.inhparent, 'up' FROM pg_inherits i
               WHERE r.class = 'pg_class'::regclass AND i.inhrelid = r.oid
               UNION ALL
               SELECT r.class, i.inhrelid, 'down' FROM pg_inherits i
               WHERE r.class = 'pg_class'::regclass AND r.way <> 'up' AND i.inhparent = r.oid
             ) step
           )
           (
             SELECT json_build_object('schema', (SELECT nspname FROM pg_namespace WHERE oid = s.relnamespace), 'name', s.relname)
             FROM pg_class s
             WHERE s.oid = ANY (ARRAY(SELECT oid FROM reached WHERE class = 'pg_class'::regclass AND oid <> c.oid))
               AND s.relkind IN ('r', 'p', 'v', 'm', 'f')
             ORDER BY s.relname, s.relnamespace
           )
           UNION ALL
           -- An empty name stands for whatever is read by a user's function whose body is only text.
           SELECT '{"schema": "", "name": ""}' FROM pg_proc p
           WHERE p.oid = ANY (ARRAY(SELECT oid FROM reached WHERE class = 'pg_proc'::regclass))
             AND p.provolatile <> 'i' AND p.prosrc <> '' AND NOT EXISTS (
               SELECT FROM pg_depend d WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
             )
         ) ELSE '{}' END AS exposes
  FROM pg_class c JOIN namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
)
