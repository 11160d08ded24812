# shellcheck shell=bash
# Chromium and its driver, for the console's tests. chromedriver is taken from the PATH, and finds the browser itself.

need chromedriver chromium chromium-driver
