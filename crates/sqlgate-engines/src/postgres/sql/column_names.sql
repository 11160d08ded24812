SELECT json_build_array(schema, name, ARRAY(
  SELECT a.attname FROM pg_attribute a WHERE a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
))
FROM relation t
WHERE readable AND NOT catalog
