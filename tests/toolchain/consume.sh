#!/usr/bin/env bash
# Usage: consume.sh WAY SOURCE [CMAKE OPTION...]
# Builds consumer/ outside the checkout, getting Holdfast in one of four ways, and runs it.
set -euo pipefail
way=$1
source=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export CCACHE_BASEDIR=$work CCACHE_NOHASHDIR=1

mkdir holdfast
cp -r "$source"/{CMakeLists.txt,README.md,CHANGELOG.md,cmake,docs,include,kernels,src,tools} holdfast
cp -r "$source/tests/toolchain/consumer" consumer
mkdir "consumer/my kernels"
echo '#include "its name.h"
__global__ void NAME() {}' >"consumer/my kernels/k.cu"
echo '#define NAME first' >"consumer/my kernels/its name.h"
# Unoptimised, because only the packaging is under test.
options=("$@" -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON --no-warn-unused-cli)
build() { cmake --build "$1" --parallel "$(nproc)"; }
build_alone() {
  cmake -S holdfast -B library "${options[@]}" -DHOLDFAST_BUILD_{TESTS,EXAMPLES,BENCHMARKS}=OFF "$@"
  build library
}

case $way in
  installed-static)
    build_alone
    cmake --install library --prefix staged
    mv staged prefix
    ;;
  archive-shared)
    build_alone -DBUILD_SHARED_LIBS=ON
    (cd library && cpack)
    mkdir prefix
    tar -xzf library/holdfast-*.tar.gz -C prefix --strip-components=1
    ls prefix/lib*/libholdfast.so
    ;;
  fetch-content)
    git -C holdfast init -q -b main
    git -C holdfast add .
    git -C holdfast -c user.name=test -c user.email=test@localhost commit -q -m Holdfast
    options+=("-DHOLDFAST_URL=file://$work/holdfast" -DBUILD_SHARED_LIBS=ON)
    ;;
  add-subdirectory)
    options+=("-DHOLDFAST_FOLDER=$work/holdfast")
    ;;
esac
if [ -d prefix ]; then
  rm -rf holdfast library
  options+=("-DCMAKE_PREFIX_PATH=$work/prefix")
fi

cmake -S consumer -B build "${options[@]}" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
build build
ctest --test-dir build -N | grep 'Total Tests: 0'
if grep '"command".*greeter\.cpp' build/compile_commands.json | grep -E -e ' -W|\.deps|gsl|HOLDFAST_'; then
  echo "The consumer was given our warnings, GSL or definitions."
  exit 1
fi

CUDACXX=/nowhere build/ahead first
echo '#define NAME second' >"consumer/my kernels/its name.h"
build build
build/ahead second

# The program's own failure says whether there is a GPU.
if output=$(build/greeter 2>&1); then
  [ "$(grep -c 'hello from host' <<<"$output")" = 5 ] && grep 'replay 5' <<<"$output"
else
  grep 'greeter.cpp:[0-9]*: this needs a GPU' <<<"$output"
  [ "${HOLDFAST_REQUIRE_GPU:-}" != 1 ]
fi
