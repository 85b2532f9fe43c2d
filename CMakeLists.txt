cmake_minimum_required(VERSION 3.25)

file(STRINGS include/holdfast/version.hpp version REGEX "^#define HOLDFAST_VERSION_")
list(TRANSFORM version REPLACE ".* " "")
list(JOIN version "." version)
project(holdfast VERSION ${version} DESCRIPTION "CUDA graphs that own what they use" LANGUAGES CXX)

option(HOLDFAST_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(HOLDFAST_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(HOLDFAST_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(HOLDFAST_BUILD_PYTHON "Build the Python package's module; pip turns this on" OFF)
option(HOLDFAST_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(HOLDFAST_FAULT_INJECTION "Let tests make CUDA calls fail; not for release builds" OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wconversion;-Wsign-conversion;-Wshadow>")
  # libstdc++ 12's stable_sort calls a function that it deprecates, and clang blames the caller.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS kernels/*.cu kernels/*.cuh)
list(APPEND kernels "${PROJECT_SOURCE_DIR}/include/holdfast/detail/fields.hpp")
file(GLOB_RECURSE analysis CONFIGURE_DEPENDS src/ptx/* src/code/* src/kernel/* src/analysis/* src/rewrite/* src/optimize/* src/check/*
  src/compile/assemble.cpp src/compile/rounding.cpp src/compile/rewritten.cpp)
set(embedded "${PROJECT_BINARY_DIR}/embedded_files.cpp")
add_custom_command(OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${embedded}" "-DFILES=${kernels}" "-DANALYSIS=${analysis}"
          -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  DEPENDS ${kernels} ${analysis} cmake/embed.cmake
  VERBATIM)

add_library(holdfast ${sources} "${embedded}")
add_library(holdfast::holdfast ALIAS holdfast)
set_target_properties(holdfast PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  DEFINE_SYMBOL ""
  INSTALL_RPATH_USE_LINK_PATH ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# With CMAKE_UNITY_BUILD there are few units, since each pays again for headers and templates. The
# folders are dealt in turn, so those that share a namespace do not meet.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
set(unit_count 10)
if(cores LESS 5)
  set(unit_count 5)
endif()
set_target_properties(holdfast PROPERTIES UNITY_BUILD_MODE GROUP)
list(TRANSFORM sources REPLACE "/[^/]*$" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  list(FIND folders "${folder}" number)
  math(EXPR number "${number} % ${unit_count}")
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${number})
endforeach()
target_compile_features(holdfast PUBLIC cxx_std_20)
target_compile_options(holdfast PRIVATE -fno-semantic-interposition)
target_include_directories(holdfast
  PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
         "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>"
  PRIVATE src)
target_include_directories(holdfast SYSTEM PRIVATE ${HOLDFAST_HEADERS})
target_link_libraries(holdfast
  PUBLIC CUDA::cudart
  PRIVATE holdfast::nvrtc holdfast::zstd holdfast::lz4 Threads::Threads ${CMAKE_DL_LIBS})
# The release thread runs the library's code until the process ends, so it must not be unloaded.
target_link_options(holdfast PRIVATE "LINKER:-z,nodelete")

list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_include_dir)
target_compile_definitions(holdfast PRIVATE "HOLDFAST_CUDA_INCLUDE_DIR=\"${cuda_include_dir}\""
  "HOLDFAST_CUDA_LIBRARY_DIR=\"${CUDAToolkit_LIBRARY_DIR}\"" "HOLDFAST_CUDA_BIN_DIR=\"${CUDAToolkit_BIN_DIR}\"")
if(HOLDFAST_FAULT_INJECTION)
  target_compile_definitions(holdfast PRIVATE HOLDFAST_FAULT_INJECTION)
endif()

add_executable(holdfast_embed tools/embed.cpp)
add_executable(holdfast::embed ALIAS holdfast_embed)
set_target_properties(holdfast_embed PROPERTIES
  EXPORT_NAME embed
  EXCLUDE_FROM_ALL $<NOT:$<BOOL:${HOLDFAST_INSTALL}>>
  INSTALL_RPATH_USE_LINK_PATH ON
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
target_include_directories(holdfast_embed PRIVATE src)
target_link_libraries(holdfast_embed PRIVATE holdfast)
include(cmake/add_kernels.cmake)

add_executable(holdfast_command tools/command/main.cpp tools/command/command.cpp tools/command/values.cpp)
set_target_properties(holdfast_command PROPERTIES
  OUTPUT_NAME holdfast
  EXCLUDE_FROM_ALL $<NOT:$<BOOL:${HOLDFAST_INSTALL}>>
  INSTALL_RPATH_USE_LINK_PATH ON
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
target_link_libraries(holdfast_command PRIVATE holdfast Threads::Threads)

if(HOLDFAST_INSTALL)
  include(cmake/package.cmake)
endif()
if(HOLDFAST_BUILD_TESTS OR HOLDFAST_BUILD_EXAMPLES OR HOLDFAST_BUILD_BENCHMARKS)
  enable_testing()
endif()
# Adds a .cu file as nvcc alone would compile it, whichever compiler builds the rest. Flags may follow.
function(holdfast_add_nvcc_object target file)
  add_custom_command(OUTPUT ${file}.o DEPENDS ${file} DEPFILE ${file}.d VERBATIM
    COMMAND "${holdfast_nvcc}" -std=c++20 -O2 -Xcompiler -fPIC -MD -MF ${file}.d ${ARGN}
      -gencode arch=compute_80,code=compute_80 -gencode "arch=compute_90,code=[sm_90,compute_90]"
      -c "${CMAKE_CURRENT_SOURCE_DIR}/${file}" -o ${file}.o)
  target_sources(${target} PRIVATE ${file}.o)
endfunction()

set(CMAKE_UNITY_BUILD OFF) # only the library is written for it
foreach(part tests examples benchmarks python)
  string(TOUPPER "HOLDFAST_BUILD_${part}" wanted)
  if(${wanted})
    add_subdirectory(${part})
  endif()
endforeach()
