holdfast_headers(doctest_headers doctest/doctest.h doctest-dev https://github.com/doctest/doctest.git v2.4.11 .)
option(HOLDFAST_TEST_TOOLCHAIN "Test compile errors, packaging and the docs" ON)
option(HOLDFAST_TEST_GPU "Build the tests that need a GPU" ON)

# Optimising the tests themselves would take longer than running them.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)
# doctest uses __COUNTER__.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-c2y-extensions>)

# A test that needs a GPU and finds none exits with 77.
function(holdfast_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES
    SKIP_RETURN_CODE 77
    TIMEOUT 1200
    ENVIRONMENT "HOLDFAST_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache;ASAN_OPTIONS=protect_shadow_gap=0")
endfunction()

# Parsing headers is most of a test's compile time, so `files` become a few units. Each file is in a
# namespace of its own there, after the headers that it starts with.
function(holdfast_join_tests units files)
  set(number 0)
  while(files)
    set(headers "")
    set(bodies "")
    foreach(count RANGE 22)
      list(POP_FRONT files file)
      if(file)
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
        file(READ ${file} start LIMIT 2000)
        string(REGEX MATCH "^((//[^\n]*|#include [^\n]*)?\n)*" start "${start}")
        string(MAKE_C_IDENTIFIER ${file} name)
        string(APPEND headers "${start}")
        string(APPEND bodies "namespace ${name} {\n#include \"${file}\"\n}\n")
      endif()
    endforeach()
    math(EXPR number "${number} + 1")
    file(CONFIGURE OUTPUT unity_${number}.cxx CONTENT "@headers@@bodies@" @ONLY)
    list(APPEND made "${CMAKE_CURRENT_BINARY_DIR}/unity_${number}.cxx")
  endwhile()
  set(${units} ${made} PARENT_SCOPE)
endfunction()

add_library(holdfast_test_support STATIC
  support/main.cpp support/gpu.cpp support/plans.cpp support/random_graph.cpp
  support/random_program.cpp support/random_kernel.cpp support/random_chain.cpp support/random_stencil.cpp
  support/planted.cpp support/random_elimination.cpp support/random_lattice.cpp
  support/raw_program.cpp support/simulation.cpp support/toolkit.cpp)
set_target_properties(holdfast_test_support PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(holdfast_test_support PUBLIC holdfast::holdfast Threads::Threads)
target_include_directories(holdfast_test_support PUBLIC . ../src)
target_include_directories(holdfast_test_support SYSTEM PUBLIC ${doctest_headers} ${HOLDFAST_HEADERS})
target_compile_definitions(holdfast_test_support PUBLIC
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS SOURCE_DIR="${PROJECT_SOURCE_DIR}" CUDA_BIN_DIR="${holdfast_nvcc_dir}"
  $<$<BOOL:${HOLDFAST_FAULT_INJECTION}>:HOLDFAST_FAULT_INJECTION>)

# Each file is a test of its own to CTest, so a device fault in one cannot spoil another.
function(holdfast_test_program program files)
  add_executable(${program} ${ARGN})
  target_link_libraries(${program} PRIVATE holdfast_test_support)
  foreach(file IN LISTS files)
    string(REGEX REPLACE "_test\\.[a-z]+$" "" name ${file})
    holdfast_test(${name} ${program} "--source-file=*${file}")
  endforeach()
endfunction()

file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*_test.cpp)
list(FILTER files EXCLUDE REGEX "^interop/")
if(NOT HOLDFAST_FAULT_INJECTION)
  list(FILTER files EXCLUDE REGEX "fault_injection")
endif()
if(NOT HOLDFAST_TEST_GPU)
  list(FILTER files EXCLUDE REGEX "_gpu_test")
endif()
holdfast_join_tests(units "${files}")
holdfast_test_program(holdfast_tests "${files}" ${units} compile/fuzz_parsers.cpp)
target_compile_options(holdfast_tests PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
target_compile_definitions(holdfast_tests PRIVATE HOLDFAST_COMMAND="$<TARGET_FILE:holdfast_command>")
add_dependencies(holdfast_tests holdfast_command)
# The linker keeps the first copy of an inline function, and the tests' copies are not optimised.
target_link_options(holdfast_tests PRIVATE "LINKER:--whole-archive,$<TARGET_FILE:holdfast>,--no-whole-archive")
holdfast_add_kernels(holdfast_tests NAME ahead_of_time SOURCES compile/ahead/first.cu compile/ahead/second.cu
  ARCHITECTURES 80 90 FLAGS "-DGREETING=\"it's $(here), `now`\"" INSTANTIATE "scale<unsigned>" "scale<Pair>")
add_test(NAME support/filter_that_matches_nothing COMMAND holdfast_tests --source-file=nothing)
set_tests_properties(support/filter_that_matches_nothing PROPERTIES PASS_REGULAR_EXPRESSION "No test matches")

add_executable(holdfast_endings lifetime/endings.cpp)
target_link_libraries(holdfast_endings PRIVATE holdfast_test_support)
foreach(ending fault polled-fault leave-main static-exec late-static-exec thread-local-exec
               dropped-in-callback exit-in-host-node exit-while-compiling moved-from reset reset-without-drain out-of-memory)
  holdfast_test(lifetime/ending/${ending} holdfast_endings "--test-case=${ending}:*")
  set_tests_properties(lifetime/ending/${ending} PROPERTIES FAIL_REGULAR_EXPRESSION "holdfast: ")
endforeach()
set_tests_properties(lifetime/ending/out-of-memory PROPERTIES RUN_SERIAL ON)
if(HOLDFAST_TEST_GPU)
  set_tests_properties(lifetime/churn_gpu lifetime/waits_gpu PROPERTIES RUN_SERIAL ON)
endif()

add_executable(holdfast_allocations exec/allocations.cpp)
target_link_libraries(holdfast_allocations PRIVATE holdfast_test_support)
holdfast_test(exec/allocations holdfast_allocations)

add_executable(holdfast_older_nvrtc compile/older_nvrtc.cpp)
target_link_libraries(holdfast_older_nvrtc PRIVATE holdfast_test_support)
holdfast_test(compile/older_nvrtc holdfast_older_nvrtc)

add_subdirectory(interop)
if(HOLDFAST_TEST_TOOLCHAIN)
  add_subdirectory(toolchain)
endif()
