SELECT to_json(nspname) FROM namespace WHERE NOT system ORDER BY nspname
