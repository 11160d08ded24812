# shellcheck shell=bash disable=SC2154
# ScriptDom, Microsoft's T-SQL parser, for the crate sqlgate-scriptdom. Microsoft ships it in its mssql-cli wheel.

conda_env dotnet dotnet-runtime=8
python_env scriptdom pythonnet==3.0.5
export SQLGATE_TEST_SCRIPTDOM=$tools/scriptdom

if [[ ! -e $SQLGATE_TEST_SCRIPTDOM/Microsoft.SqlServer.TransactSql.ScriptDom.dll ]]; then
  say "Installing ScriptDom"
  "$SQLGATE_TEST_SCRIPTDOM/bin/pip" install -q --disable-pip-version-check --no-deps --no-compile --upgrade \
    --platform manylinux1_x86_64 --target "$SQLGATE_TEST_SCRIPTDOM/wheel" mssql-cli==1.0.0 >&2
  mv "$SQLGATE_TEST_SCRIPTDOM"/wheel/mssqlcli/mssqltoolsservice/bin/*.ScriptDom.dll "$SQLGATE_TEST_SCRIPTDOM"
  rm -rf "${SQLGATE_TEST_SCRIPTDOM:?}/wheel"
fi
