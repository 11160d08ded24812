# Runs the engine tests on SQL Server and Oracle, which have no private server, in their vendors' containers.
name: Vendor engines

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sqlserver:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        version: ["2019", "2022"]
    services:
      sqlserver:
        image: mcr.microsoft.com/mssql/server:${{ matrix.version }}-latest
        env:
          ACCEPT_EULA: "Y"
          MSSQL_SA_PASSWORD: Only-for-tests-1
        ports: ["127.0.0.1:1433:1433"]
        options: >-
          --health-cmd "/opt/mssql-tools18/bin/sqlcmd -C -U sa -P Only-for-tests-1 -Q 'SELECT 1'"
          --health-interval 5s --health-retries 60
    env:
      SQLGATE_TEST_SQLSERVER_URL: sqlserver://sa:Only-for-tests-1@127.0.0.1:1433/master?sslmode=disable
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - run: cargo test --locked --no-fail-fast -- --ignored live_sqlserver

  oracle:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    services:
      oracle:
        image: container-registry.oracle.com/database/free:latest
        env:
          ORACLE_PWD: Only4tests
        ports: ["127.0.0.1:1521:1521"]
    env:
      SQLGATE_TEST_ORACLE_URL: oracle://system:Only4tests@127.0.0.1:1521/FREEPDB1
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - run: cargo test --locked --no-run
      # The image reports itself healthy before it has set the password.
      - name: Wait for the database
        timeout-minutes: 10
        env:
          CONTAINER: ${{ job.services.oracle.id }}
        run: until docker logs "$CONTAINER" 2>&1 | grep 'DATABASE IS READY TO USE'; do sleep 5; done
      - run: cargo test --locked --no-fail-fast -- --ignored live_oracle
