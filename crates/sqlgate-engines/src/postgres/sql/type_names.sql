SELECT json_build_array(t.oid::bigint, regexp_replace(format_type(t.oid, NULL), '^("([^"]|"")*"|[^".]*)\.', ''))
FROM pg_type t
WHERE t.oid = ANY ($1::oid[])
