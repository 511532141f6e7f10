#!/bin/sh
set -eu
# FIXME: this drops requests in flight
systemctl restart shop
