# shellcheck shell=bash disable=SC2154 # scripts/servers sets home
# Firebird from Debian, with a configuration and a security database of its own. Databases go beside the one in the URL.

if ! have isql-fb || ! have firebird; then
  version=$(apt-cache search --names-only '^firebird[0-9.]+-server$' | grep -oP '^firebird\K[0-9.]+' |
    sort -V | tail -n 1) || version=3.0
  apt_install "firebird$version-server" "firebird$version-utils"
fi
installed=$(compgen -G '/usr/lib/*/firebird/[0-9]*' | sort -V | tail -n 1)
port=$(free_port)
password=$(random_password)
private=(env "FIREBIRD=$home" "FIREBIRD_LOCK=$home" "FIREBIRD_TMP=$home")

cp -rL "$installed"/{plugins,intl,plugins.conf,firebird.msg} "$home"
touch "$home/databases.conf"
cat >"$home/firebird.conf" <<END
RemoteBindAddress = 127.0.0.1
RemoteServicePort = $port
SecurityDatabase = $home/security.fdb
DatabaseAccess = Restrict $home
AuthServer = Srp256, Srp
WireCrypt = Enabled
DeadlockTimeout = 1
END
"${private[@]}" isql-fb -q -b -user SYSDBA >"$home/initialize.log" 2>&1 <<END
CREATE DATABASE '$home/security.fdb';
CREATE USER SYSDBA PASSWORD '$password';
COMMIT;
CREATE DATABASE '$home/main.fdb' DEFAULT CHARACTER SET UTF8;
END
launch firebird KILL "${private[@]}" firebird
wait_for listening "$port"

provide SQLGATE_TEST_FIREBIRD_URL "firebird://SYSDBA:$password@127.0.0.1:$port/$home/main.fdb"
