file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
if(NOT TARGET CUDA::cublas)
  list(REMOVE_ITEM sources 08_libraries.cpp)
endif()
if(NOT CUDAToolkit_NVCC_EXECUTABLE)
  list(REMOVE_ITEM sources 17_your_code.cpp)
endif()
add_compile_definitions(EXAMPLES="${CMAKE_CURRENT_SOURCE_DIR}")

foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE holdfast::holdfast $<$<STREQUAL:${name},08_libraries>:CUDA::cublas>)

    set(shown "Graph of .*")
  if(name STREQUAL 17_your_code)
    holdfast_add_nvcc_object(${name} heat.cu)
    set(shown "") # a capture needs a GPU
  endif()

  set(environment "HOLDFAST_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache;ASAN_OPTIONS=protect_shadow_gap=0")
  # The raw half of the lost-memory example is a use after free, on purpose.
  if(name STREQUAL 02_lost_memory AND CMAKE_CXX_FLAGS_TEST MATCHES sanitize)
    add_test(NAME examples/${name} COMMAND ${name} --holdfast-only)
  else()
    add_test(NAME examples/${name} COMMAND ${name})
  endif()
  set_tests_properties(examples/${name} PROPERTIES
    ENVIRONMENT "${environment}" SKIP_REGULAR_EXPRESSION "Running it needs a GPU")
  add_test(NAME examples/${name}/without_gpu COMMAND ${name})
  set_tests_properties(examples/${name}/without_gpu PROPERTIES
    ENVIRONMENT "${environment};CUDA_VISIBLE_DEVICES=;HOLDFAST_REQUIRE_GPU=0"
    PASS_REGULAR_EXPRESSION "${shown}Running it needs a GPU")
endforeach()
