-- The counters of pg_stat_xact_user_tables, without that view's joins and other columns. They include what earlier
-- transactions of this backend have not yet reported, and stay unreported until this one ends.
WITH counted AS MATERIALIZED (
  SELECT oid, relispartition, pg_stat_get_xact_tuples_inserted(oid) AS inserted,
         pg_stat_get_xact_tuples_updated(oid) AS updated, pg_stat_get_xact_tuples_deleted(oid) AS deleted
  FROM pg_class
  WHERE relkind = 'r' AND relnamespace <> 'pg_catalog'::regnamespace
), written AS (
  SELECT CASE WHEN relispartition THEN pg_partition_root(oid)::oid ELSE oid END AS root,
         sum(inserted) AS inserted, sum(updated) AS updated, sum(deleted) AS deleted
  FROM counted
  WHERE inserted + updated + deleted > 0
  GROUP BY 1
)
SELECT CASE WHEN current_setting('track_counts')::boolean THEN to_json(ARRAY(
  SELECT json_build_array(n.nspname, c.relname, w.inserted, w.updated, w.deleted)
  FROM written w,
    LATERAL (SELECT relname, relnamespace FROM pg_class WHERE oid = w.root OFFSET 0) c,
    LATERAL (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace OFFSET 0) n
  ORDER BY n.nspname, c.relname
)) END
