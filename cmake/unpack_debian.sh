#!/usr/bin/env bash
# Usage: unpack_debian.sh PACKAGE FOLDER
# Unpacks a package from the machine's Debian or Ubuntu mirror under FOLDER/usr, without root.
set -euo pipefail
mkdir -p "$2/apt/lists/partial"
cd "$2/apt"
own=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
apt-get -qq download "$1" || { apt-get -qq "${own[@]}" update && apt-get -qq "${own[@]}" download "$1"; }
dpkg -x "$1"_*.deb ..
