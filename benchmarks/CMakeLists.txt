# The tests' build only shows that they compile.
add_compile_options($<$<CONFIG:Test>:-O0>)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(holdfast_benchmarks ${sources})
target_link_libraries(holdfast_benchmarks PRIVATE holdfast::holdfast holdfast::nvrtc)
target_precompile_headers(holdfast_benchmarks PRIVATE harness.hpp)

holdfast_add_nvcc_object(holdfast_benchmarks captured.cu)

set(kernels "${CMAKE_CURRENT_SOURCE_DIR}/start/kernels.cu")
set(raw "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/holdfast_start_raw")
add_custom_command(OUTPUT kernels.ptx "${raw}"
  COMMAND "${holdfast_nvcc}" -arch=sm_80 -ptx "${kernels}" -o kernels.ptx
  COMMAND "${holdfast_nvcc}" -arch=sm_90 -O2 "${CMAKE_CURRENT_SOURCE_DIR}/start/raw.cu" -o "${raw}"
  DEPENDS "${kernels}" start/raw.cu
  VERBATIM)
add_library(holdfast_steps OBJECT kernels.ptx)
set_target_properties(holdfast_steps PROPERTIES LINKER_LANGUAGE CXX)
holdfast_add_kernels(holdfast_steps NAME steps SOURCES "${kernels}" ARCHITECTURES 80 90)
target_link_libraries(holdfast_steps PUBLIC holdfast::holdfast)
target_compile_definitions(holdfast_steps INTERFACE KERNELS="${kernels}" KERNELS_PTX="${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx")

add_executable(holdfast_start start/start.cpp)
target_link_libraries(holdfast_start PRIVATE holdfast_steps)
target_link_libraries(holdfast_benchmarks PRIVATE holdfast_steps)
add_dependencies(holdfast_benchmarks holdfast_start)
