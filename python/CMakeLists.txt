# The Python package's extension module. pyproject.toml builds it.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

add_compile_options($<$<CONFIG:Test>:-O0>)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
set(command ../tools/command/command.cpp ../tools/command/values.cpp)
set_source_files_properties(${command} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
nanobind_add_module(_core STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE ${sources} ${command})
get_target_property(nanobind_library _core LINK_LIBRARIES)
set_target_properties(${nanobind_library} PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
target_compile_options(${nanobind_library} PRIVATE -w)

target_link_libraries(_core PRIVATE holdfast::holdfast)
target_include_directories(_core PRIVATE src ../src ../tools)
target_include_directories(_core SYSTEM PRIVATE ${HOLDFAST_HEADERS})
# Another copy of the library in the process must not answer for this one, which outlives Python.
target_link_options(_core PRIVATE "LINKER:--exclude-libs,ALL" "LINKER:-z,nodelete")
# A RUNPATH would hide the interpreter's own path, and so force the system's libstdc++ on a conda
# environment, whose other packages need a newer one.
target_link_options(_core PRIVATE "LINKER:--disable-new-dtags")
# CUDA comes from the Toolkit that built it or, failing that, from NVIDIA's pip packages or the conda environment.
set(places "${CUDAToolkit_LIBRARY_DIR}" "$ORIGIN/../nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib"
  "$ORIGIN/../nvidia/cuda_runtime/lib" "$ORIGIN/../nvidia/cuda_nvrtc/lib" "$ORIGIN/../../..")
set_target_properties(_core PROPERTIES
  INSTALL_RPATH "${places}" INSTALL_RPATH_USE_LINK_PATH ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_custom_command(OUTPUT _core.pyi
  COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/make_stub.py" "${CMAKE_CURRENT_BINARY_DIR}"
  DEPENDS _core make_stub.py
  VERBATIM)
add_custom_target(holdfast_stub ALL DEPENDS _core.pyi)

install(TARGETS _core LIBRARY DESTINATION holdfast)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/_core.pyi" DESTINATION holdfast)
