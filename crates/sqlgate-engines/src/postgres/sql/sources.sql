, json_casts AS MATERIALIZED (
  SELECT EXISTS (SELECT FROM pg_cast WHERE casttarget = 'json'::regtype AND castfunc >= 16384) AS exist
), traced AS NOT MATERIALIZED (
  -- Each table with all that it reads. Objects with a number below 16384 came with the server.
  SELECT c.*, CASE
    WHEN c.relhasrules OR c.relhassubclass OR c.relkind = 'f' OR EXISTS (SELECT FROM pg_inherits i WHERE i.inhrelid = c.oid)
      OR EXISTS (
        SELECT FROM pg_attrdef d JOIN pg_attribute a ON a.attrelid = d.adrelid AND a.attnum = d.adnum
        WHERE d.adrelid = c.oid AND a.attgenerated <> '' OFFSET 0
      )
      OR (TABLE json_casts) AND EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.atttypid >= 16384 OFFSET 0)
    THEN (
      -- `origin` is the table's column that leads to an object, or empty if the whole table does.
      -- A walk that has gone up to a parent does not come down to a sibling.
      WITH RECURSIVE reached(class, oid, way, origin) AS (
        SELECT 'pg_class'::regclass::oid, c.oid, 'read', ''::name
        UNION
        SELECT step.class, step.oid, step.way, CASE WHEN r.origin = '' AND c.relkind IN ('r', 'p') THEN step.origin ELSE r.origin END
        FROM reached r, LATERAL (
          SELECT *, ''::name FROM (
            SELECT d.refclassid, d.refobjid, 'read'
            FROM pg_rewrite w JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid
            WHERE r.class = 'pg_class'::regclass AND w.ev_class = r.oid AND w.ev_type = '1' AND d.refobjid <> r.oid
            UNION ALL
            -- A function with a BEGIN ATOMIC body records what it uses, and so does a domain's check.
            SELECT d.refclassid, d.refobjid, 'read' FROM pg_depend d
            WHERE r.class IN ('pg_proc'::regclass, 'pg_constraint'::regclass) AND d.classid = r.class AND d.objid = r.oid
            UNION ALL
            -- No dependency on a built-in function or a catalog is recorded, so those are read from the stored trees.
            SELECT CASE found[1] WHEN 'relid' THEN 'pg_class'::regclass ELSE 'pg_proc'::regclass END::oid, found[2]::oid, 'read'
            FROM (
              SELECT w.ev_action::text FROM pg_rewrite w
              WHERE r.class = 'pg_class'::regclass AND w.ev_class = r.oid AND w.ev_type = '1'
              UNION ALL
              -- Read through JSON, since the column exists only from version 14 on.
              SELECT concat(to_jsonb(p) ->> 'prosqlbody', p.proargdefaults::text) FROM pg_proc p
              WHERE r.class = 'pg_proc'::regclass AND p.oid = r.oid
              UNION ALL
              SELECT k.conbin::text FROM pg_constraint k WHERE r.class = 'pg_constraint'::regclass AND k.oid = r.oid
            ) stored(tree), regexp_matches(stored.tree COLLATE "C", ':(funcid|relid) ([0-9]{1,5}) ', 'g') found
            WHERE found[2]::int BETWEEN 1 AND 16383
            UNION ALL
            SELECT 'pg_proc'::regclass::oid, o.oprcode::oid, 'read' FROM pg_operator o
            WHERE r.class = 'pg_operator'::regclass AND o.oid = r.oid
            UNION ALL
            SELECT r.class, unnest(ARRAY[a.aggtransfn, a.aggfinalfn, a.aggcombinefn, a.aggmtransfn, a.aggminvtransfn, a.aggmfinalfn]::oid[]), 'read'
            FROM pg_aggregate a WHERE r.class = 'pg_proc'::regclass AND a.aggfnoid = r.oid
            UNION ALL
            -- A cast to a domain, or to an array of one, runs its checks and those of its base.
            SELECT 'pg_constraint'::regclass::oid, k.oid, 'read' FROM pg_constraint k
            WHERE r.class = 'pg_type'::regclass AND k.contypid = r.oid
            UNION ALL
            SELECT r.class, greatest(y.typbasetype, y.typelem), 'read' FROM pg_type y
            WHERE r.class = 'pg_type'::regclass AND y.oid = r.oid
            UNION ALL
            SELECT r.class, i.inhparent, 'up' FROM pg_inherits i WHERE r.class = 'pg_class'::regclass AND i.inhrelid = r.oid
            UNION ALL
            SELECT r.class, i.inhrelid, 'down' FROM pg_inherits i
            WHERE r.class = 'pg_class'::regclass AND r.way <> 'up' AND i.inhparent = r.oid
            UNION ALL
            -- to_json runs a type's cast to json, also inside a domain, an array or a row. Such a type has the class pg_cast.
            SELECT 'pg_cast'::regclass::oid, r.oid, 'read' WHERE r.class = 'pg_type'::regclass AND (TABLE json_casts)
            UNION ALL
            SELECT r.class, unnest(
              ARRAY[y.typbasetype, y.typelem] || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = y.typrelid AND attnum > 0)
            ), 'read'
            FROM pg_type y WHERE r.class = 'pg_cast'::regclass AND y.oid = r.oid
            UNION ALL
            SELECT 'pg_proc'::regclass::oid, k.castfunc, 'read' FROM pg_cast k
            WHERE r.class = 'pg_cast'::regclass AND k.castsource = r.oid AND k.casttarget = 'json'::regtype
          ) of_whole
          UNION ALL
          SELECT 'pg_cast'::regclass::oid, a.atttypid, 'read', a.attname FROM pg_attribute a
          WHERE r.class = 'pg_class'::regclass AND r.way <> 'up' AND (TABLE json_casts) AND a.attrelid = r.oid AND a.atttypid >= 16384
          UNION ALL
          -- Where a generated column's dependencies are recorded differs by version, so its stored tree is read.
          SELECT CASE found[1] WHEN 'resulttype' THEN 'pg_type'::regclass ELSE 'pg_proc'::regclass END::oid, found[2]::oid, 'read', a.attname
          FROM pg_attrdef d JOIN pg_attribute a ON a.attrelid = d.adrelid AND a.attnum = d.adnum,
            regexp_matches(d.adbin::text COLLATE "C", ':(funcid|opfuncid|resulttype) ([0-9]{5,}) ', 'g') found
          WHERE r.class = 'pg_class'::regclass AND r.way <> 'up' AND d.adrelid = r.oid AND a.attgenerated <> ''
        ) step(class, oid, way, origin)
        WHERE r.oid >= 16384
      )
      SELECT json_build_object(
        'tables', ARRAY(
          SELECT json_build_object(
            'oid', s.oid::bigint,
            'id', json_build_object('schema', (SELECT nspname FROM pg_namespace WHERE oid = s.relnamespace), 'name', s.relname),
            'origin', r.origin,
            'is_relative', r.is_relative,
            'is_foreign', s.relkind = 'f',
            'is_catalog', s.oid < 16384 OR s.relnamespace::regnamespace::text = 'information_schema'
          )
          FROM (
              SELECT oid, origin, bool_and(way <> 'read') AS is_relative FROM reached
              WHERE class = 'pg_class'::regclass GROUP BY oid, origin
            ) r,
            LATERAL (SELECT * FROM pg_class WHERE oid = r.oid OFFSET 0) s
          WHERE s.relkind IN ('r', 'p', 'v', 'm', 'f')
          ORDER BY s.relname, s.relnamespace, r.origin
        ),
        -- The walk has been through aggregates and BEGIN ATOMIC bodies. A range's constructors belong to its type.
        'functions', ARRAY(
          SELECT json_build_object(
            'id', json_build_object('schema', (SELECT nspname FROM pg_namespace WHERE oid = p.pronamespace), 'name', p.proname),
            'origins', ARRAY(SELECT origin FROM reached WHERE class = 'pg_proc'::regclass AND oid = p.oid ORDER BY origin),
            'is_built_in', p.oid < 16384,
            'is_immutable', p.provolatile = 'i',
            'is_compiled', (SELECT lanname IN ('c', 'internal') FROM pg_language WHERE oid = p.prolang),
            'extension', (
              SELECT x.extname FROM pg_depend d JOIN pg_extension x ON x.oid = d.refobjid
              WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
            )
          )
          FROM pg_proc p
          WHERE p.oid = ANY (ARRAY(SELECT oid FROM reached WHERE class = 'pg_proc'::regclass)) AND p.prokind <> 'a' AND CASE
            WHEN p.oid < 16384 THEN p.provolatile <> 'i' AND p.oid <> ALL (ARRAY(SELECT castfunc FROM pg_cast))
            ELSE to_jsonb(p) ->> 'prosqlbody' IS NULL AND NOT EXISTS (
              SELECT FROM pg_depend d WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'i'
            )
          END
          ORDER BY p.proname, p.oid
        )
      )
    )
  END AS sources
  FROM relation c
)
