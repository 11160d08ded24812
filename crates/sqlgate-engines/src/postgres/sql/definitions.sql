-- The routines of the names in `calls`, and the tables and views of those in `names`, each with what it uses.
WITH wanted AS (
  SELECT * FROM json_to_record($1::json) AS w(names name[], calls name[])
), routine AS NOT MATERIALIZED (
  SELECT oid, json_build_array(true, (SELECT nspname FROM pg_namespace WHERE oid = pronamespace), proname) AS json FROM pg_proc
), relation AS NOT MATERIALIZED (
  SELECT oid, json_build_array(false, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace), relname) AS json FROM pg_class
), dependency AS NOT MATERIALIZED (
  SELECT classid, objid, CASE refclassid
           WHEN 'pg_proc'::regclass THEN (SELECT json FROM routine WHERE oid = refobjid)
           ELSE (SELECT json FROM relation WHERE oid = refobjid)
         END AS json
  FROM pg_depend
  -- A foreign key or a trigger depends on tables that it does not write.
  WHERE refclassid = 'pg_proc'::regclass OR refclassid = 'pg_class'::regclass AND classid = 'pg_rewrite'::regclass
), called_unnamed AS (
  -- Any body may call a user's function through an operator or a cast. The ids of built-in objects are below 16384.
  SELECT ARRAY(
    SELECT (SELECT json FROM routine WHERE oid = p.oid)
    FROM (SELECT oprcode::oid FROM pg_operator WHERE oid >= 16384 UNION SELECT castfunc FROM pg_cast WHERE oid >= 16384) f(oid),
      LATERAL (SELECT oid, provolatile FROM pg_proc WHERE oid = f.oid OFFSET 0) p
    WHERE p.provolatile = 'v' AND NOT EXISTS (
      SELECT FROM pg_depend d WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
    )
  ) AS routines
), named_relation AS (
  SELECT c.oid, n.nspname, c.relname, ARRAY(
    WITH RECURSIVE part(oid) AS (
      SELECT c.oid UNION SELECT i.inhrelid FROM part p, LATERAL (SELECT * FROM pg_inherits WHERE inhparent = p.oid OFFSET 0) i
    )
    TABLE part
  ) AS parts
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relname = ANY ((SELECT names FROM wanted)::name[]) AND c.relkind IN ('r', 'p', 'v', 'f')
    AND n.nspname NOT IN ('pg_catalog', 'information_schema')
)
SELECT json_build_object(
  'schema', n.nspname, 'name', p.proname,
  'irreversible', CASE
    WHEN l.lanname IN ('sql', 'plpgsql') THEN false
    WHEN l.lanname NOT IN ('c', 'internal') THEN true
    -- The volatile functions of PostgreSQL and its common extensions that leave nothing behind but a sequence's numbers.
    ELSE p.provolatile = 'v' AND p.proname <> ALL ('{
      nextval, currval, lastval, random, random_normal, array_sample, array_shuffle, clock_timestamp, timeofday,
      gen_random_uuid, uuidv4, uuidv7, uuid_generate_v1, uuid_generate_v1mc, uuid_generate_v4, gen_random_bytes, gen_salt,
      pgp_sym_encrypt, pgp_sym_encrypt_bytea, pgp_pub_encrypt, pgp_pub_encrypt_bytea, current_query, set_config, pg_notify,
      pg_sleep, pg_is_in_recovery, pg_advisory_xact_lock, pg_advisory_xact_lock_shared, pg_try_advisory_xact_lock,
      pg_try_advisory_xact_lock_shared, suppress_redundant_updates_trigger, tsvector_update_trigger,
      tsvector_update_trigger_column, moddatetime, insert_username, autoinc, lo_manage, lo_unlink
    }')
  END,
  'body', CASE
    WHEN l.lanname NOT IN ('sql', 'plpgsql') OR n.nspname = 'pg_catalog' AND p.oid < 16384 THEN ''
    -- A BEGIN ATOMIC body is kept as a tree. Its text comes after the word CREATE.
    WHEN p.prosrc = '' THEN substr(pg_get_functiondef(p.oid), 7)
    ELSE p.prosrc
  END,
  'uses', ARRAY(SELECT json FROM dependency WHERE classid = 'pg_proc'::regclass AND objid = p.oid)
    || CASE WHEN p.oid >= 16384 THEN (TABLE called_unnamed) END
)
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
WHERE p.proname = ANY ((SELECT calls FROM wanted)::name[])
UNION ALL
SELECT json_build_object(
  'schema', t.nspname, 'name', t.relname,
  'irreversible', EXISTS (SELECT FROM pg_class WHERE oid = ANY (t.parts) AND relkind = 'f'),
  'uses', ARRAY(
    -- What its query, rules, defaults, checks and policies use.
    SELECT u.json
    FROM pg_depend own, LATERAL (SELECT json FROM dependency WHERE classid = own.classid AND objid = own.objid OFFSET 0) u
    WHERE own.refclassid = 'pg_class'::regclass AND own.refobjid = ANY (t.parts) AND own.deptype IN ('a', 'i')
      AND own.classid = ANY ('{pg_rewrite, pg_attrdef, pg_constraint, pg_policy}'::regclass[]::oid[])
    UNION ALL
    -- The tables that its cascades reach.
    SELECT (SELECT json FROM relation WHERE oid = k.conrelid)
    FROM pg_depend link, LATERAL (SELECT * FROM pg_constraint WHERE oid = link.objid OFFSET 0) k
    WHERE link.refclassid = 'pg_class'::regclass AND link.refobjid = ANY (t.parts) AND link.classid = 'pg_constraint'::regclass
      AND k.confrelid = link.refobjid AND (k.confdeltype IN ('c', 'n', 'd') OR k.confupdtype IN ('c', 'n', 'd'))
  )
)
FROM named_relation t
UNION ALL
SELECT json_build_object(
  'schema', t.nspname, 'name', t.relname, 'trigger', g.tgname,
  -- A built-in function is not among the dependencies, and those of the WHEN clause are.
  'uses', ARRAY(SELECT json FROM dependency WHERE classid = 'pg_trigger'::regclass AND objid = g.oid)
    || (SELECT json FROM routine WHERE oid = g.tgfoid)
)
FROM named_relation t, LATERAL (SELECT * FROM pg_trigger WHERE tgrelid = ANY (t.parts) OFFSET 0) g
WHERE g.tgenabled::text IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END)
  AND NOT EXISTS (SELECT FROM pg_constraint k WHERE k.oid = g.tgconstraint AND k.contype <> 't')
