# shellcheck shell=bash disable=SC2154 # scripts/servers sets home and tools
# MySQL from conda-forge, with TLS from a private CA.

conda_env mysql mysql-server mysql-client
port=$(free_port)
password=$(random_password)
mysqld=("$tools/mysql/bin/mysqld" --no-defaults "--user=$(id -un)" "--datadir=$home/data" "--tmpdir=$home"
  --innodb-redo-log-capacity=16M --innodb-doublewrite=OFF --innodb-flush-log-at-trx-commit=0
  --innodb-flush-method=nosync)

make_certificates
(umask 077 && mysql_init_file "$password" >"$home/init.sql")
"${mysqld[@]}" --initialize-insecure >"$home/initialize.log" 2>&1
launch mysql KILL env "TZ=$daylight_saving_zone" "${mysqld[@]}" \
  "--port=$port" --bind-address=127.0.0.1 "--socket=$home/socket" --mysqlx=OFF \
  --skip-log-bin --performance-schema=OFF --max-connections=400 --default-time-zone=+00:00 \
  "--init-file=$home/init.sql" "--ssl-cert=$home/server.pem" "--ssl-key=$home/server.key"
wait_for env "MYSQL_PWD=$password" "$tools/mysql/bin/mysql" --no-defaults -uroot -h127.0.0.1 "-P$port" -e 'SELECT 1'

provide SQLGATE_TEST_MYSQL_URL "mysql://root:$password@127.0.0.1:$port/mysql?sslmode=disable"
provide SQLGATE_TEST_MYSQL_CA "$home/ca.pem"
