# shellcheck shell=bash disable=SC2154 # scripts/servers sets home and as
# PostgreSQL with TLS from a private CA, and PgBouncer in transaction mode in front of it.

newest_initdb() { { compgen -G '/usr/lib/postgresql/*/bin/initdb' || command -v initdb || true; } | sort -V | tail -n 1; }

[[ -n ${SQLGATE_TEST_POSTGRES_BIN:-} || -n $(newest_initdb) ]] || apt_install postgresql
need pgbouncer pgbouncer
bin=${SQLGATE_TEST_POSTGRES_BIN:-$(dirname "$(newest_initdb)")}
port=$(free_port)
password=$(random_password)

make_certificates
printf '"postgres" "%s"\n' "$password" >"$home/users.txt"
echo "$password" >"$home/password"
# The md5 method also speaks SCRAM, to a role whose password is stored that way.
cat >"$home/hba.conf" <<END
host all +cleartext_logins 127.0.0.1/32 password
host all all 127.0.0.1/32 md5
END
chmod 600 "$home/users.txt" "$home/password"
run_as postgres

# The administrator's password is stored as md5, since SCRAM is slow in a debug build.
"${as[@]}" "$bin/initdb" -D "$home/data" -U postgres -A md5 --pwfile "$home/password" -E UTF8 --locale C.UTF-8 \
  --no-sync >"$home/initdb.log"
launch postgres QUIT "${as[@]}" "$bin/postgres" -D "$home/data" -p "$port" --listen_addresses=127.0.0.1 \
  --unix_socket_directories= --hba_file="$home/hba.conf" --max_connections=400 --timezone=UTC \
  --fsync=off --full_page_writes=off --deadlock_timeout=200ms \
  --ssl=on --ssl_cert_file="$home/server.pem" --ssl_key_file="$home/server.key"
wait_for "$bin/pg_isready" -h 127.0.0.1 -p "$port"
PGPASSWORD=$password "$bin/psql" -Xq -h 127.0.0.1 -p "$port" -U postgres -c 'CREATE ROLE cleartext_logins'

bouncer_port=$(free_port)
cat >"$home/pgbouncer.ini" <<END
[databases]
* = host=127.0.0.1 port=$port
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $bouncer_port
unix_socket_dir =
auth_type = md5
auth_file = $home/users.txt
pool_mode = transaction
max_client_conn = 400
server_idle_timeout = 30
autodb_idle_timeout = 60
END
chmod 644 "$home/pgbouncer.ini"
launch pgbouncer KILL "${as[@]}" pgbouncer "$home/pgbouncer.ini"
wait_for listening "$bouncer_port"

provide SQLGATE_TEST_POSTGRES_URL "postgres://postgres:$password@127.0.0.1:$port/postgres?sslmode=disable"
provide SQLGATE_TEST_POSTGRES_CA "$home/ca.pem"
provide SQLGATE_TEST_PGBOUNCER_URL "postgres://postgres:$password@127.0.0.1:$bouncer_port/postgres?sslmode=disable"
