# shellcheck shell=bash
# The tests of several nodes start a Redis of their own, since they kill it.
need redis-server redis-server
need openssl openssl
