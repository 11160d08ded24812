# shellcheck shell=bash disable=SC2154 # scripts/servers sets home
# MariaDB from Debian, with TLS from a private CA. Its SQL mode changes how statements are read, as some sites' does.

need mariadbd mariadb-server
port=$(free_port)
password=$(random_password)
options=(--no-defaults "--user=$(id -un)" "--datadir=$home/data" "--tmpdir=$home"
  --innodb-log-file-size=16M --innodb-doublewrite=OFF --innodb-flush-log-at-trx-commit=0 --debug-no-sync)

make_certificates
(umask 077 && mysql_init_file "$password" >"$home/init.sql")
mariadb-install-db "${options[@]}" --skip-test-db >"$home/initialize.log" 2>&1
launch mariadb KILL env "TZ=$daylight_saving_zone" mariadbd "${options[@]}" \
  "--port=$port" --bind-address=127.0.0.1 "--socket=$home/socket" \
  --max-connections=400 --default-time-zone=+00:00 --character-set-server=utf8mb4 \
  --sql-mode=ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,HIGH_NOT_PRECEDENCE \
  "--init-file=$home/init.sql" "--ssl-cert=$home/server.pem" "--ssl-key=$home/server.key"
wait_for env "MYSQL_PWD=$password" mariadb --no-defaults -uroot -h127.0.0.1 "-P$port" -e 'SELECT 1'

provide SQLGATE_TEST_MARIADB_URL "mysql://root:$password@127.0.0.1:$port/mysql?sslmode=disable"
provide SQLGATE_TEST_MARIADB_CA "$home/ca.pem"
