#!/usr/bin/env bash
# Usage: consume.sh SOURCE [CMAKE OPTION...]
# Runs the demo in a fresh copy. Then builds consumer/ and runs it, getting Holdfast in each of four ways.
set -euo pipefail
source=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Every way builds the same sources in the same folder, so that ccache compiles them only once.
sources=$work/holdfast
library=$work/library
export CMAKE_GENERATOR='Unix Makefiles' CCACHE_IGNOREOPTIONS='-W* -std=*'
# Unoptimised, because only the packaging is under test.
options=("$@" -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON --no-warn-unused-cli)

build() { cmake --build "$1" --parallel "$(nproc)"; }

copy_to() {
  rm -rf "$sources" "$library"
  mkdir "$1"
  cp -r "$source"/{CMakeLists.txt,CMakePresets.json,README.md,CHANGELOG.md,dev} "$1"
  cp -r "$source"/{cmake,docs,examples,include,kernels,src,tools} "$1"
}

build_alone() {
  copy_to "$sources"
  cmake -S "$sources" -B "$library" "${options[@]}" -DHOLDFAST_BUILD_{TESTS,EXAMPLES,BENCHMARKS}=OFF "$@"
  build "$library"
}

consume() {
  rm -rf consumer build
  cp -r "$source/tests/toolchain/consumer" consumer
  mkdir "consumer/my kernels"
  printf '#include "its name.h"\n__global__ void NAME() {}\n' >"consumer/my kernels/k.cu"
  echo '#define NAME first' >"consumer/my kernels/its name.h"

  cmake -S consumer -B build "${options[@]}" "$@" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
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
}

copy_to "$sources"
mkdir "$sources/build"
ln -s "$library" "$sources/build/demo"
CMAKE_ARGS="$* -B $library" "$sources/dev" demo

echo "A static library, installed and then moved"
build_alone
cmake --install "$library" --prefix staged
mv staged static
rm -rf "$sources" "$library"
consume "-DCMAKE_PREFIX_PATH=$work/static"
static/bin/holdfast check "$source/tests/store/version_1/every_kind.hfg"

echo "A shared library, from an archive"
build_alone -DBUILD_SHARED_LIBS=ON
(cd "$library" && cpack)
mkdir shared
tar -xzf "$library"/holdfast-*.tar.gz -C shared --strip-components=1
ls shared/lib*/libholdfast.so
rm -rf "$sources" "$library"
consume "-DCMAKE_PREFIX_PATH=$work/shared"

options+=("-DHOLDFAST_FOLDER=$sources" "-DHOLDFAST_BUILD_FOLDER=$library")

echo "FetchContent"
copy_to origin
git -C origin init -q -b main
git -C origin add .
git -C origin -c user.name=test -c user.email=test@localhost commit -q -m Holdfast
consume "-DHOLDFAST_URL=file://$work/origin" -DBUILD_SHARED_LIBS=ON

echo "add_subdirectory"
copy_to "$sources"
consume
