# Finds what the library and its tests are built from.

include(FetchContent)
find_package(Threads REQUIRED)
find_package(CUDAToolkit 12.8 REQUIRED)
include("${CMAKE_CURRENT_LIST_DIR}/cuda_libraries.cmake")

# Sets `out` to the folder with a header-only package's headers, fetching the package if it is not
# installed. Only the folder is used, so that nothing of the package reaches our consumers.
function(holdfast_header_package out package target repository tag folder)
  find_package(${package} CONFIG QUIET)
  if(TARGET ${target})
    get_target_property(headers ${target} INTERFACE_INCLUDE_DIRECTORIES)
  else()
    message(STATUS "${package} is not installed; fetching ${tag}")
    string(TOLOWER "holdfast_${package}" name)
    FetchContent_Declare(${name}
      GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW TRUE SOURCE_SUBDIR no-build)
    FetchContent_MakeAvailable(${name})
    set(headers "${${name}_SOURCE_DIR}/${folder}")
  endif()
  set(${out} "${headers}" PARENT_SCOPE)
endfunction()

# pip has no step in which to install GSL, and a machine may reach Debian's mirror but not GitHub.
if(SKBUILD)
  list(APPEND CMAKE_PREFIX_PATH "${PROJECT_SOURCE_DIR}/.deps/usr")
  find_package(Microsoft.GSL CONFIG QUIET)
  if(NOT Microsoft.GSL_FOUND)
    execute_process(COMMAND bash "${PROJECT_SOURCE_DIR}/dev" fetch COMMAND_ERROR_IS_FATAL ANY)
  endif()
endif()
holdfast_header_package(HOLDFAST_GSL_HEADERS Microsoft.GSL Microsoft.GSL::GSL
  https://github.com/microsoft/GSL.git v4.0.0 include)

# conda links nvcc into another folder, where it does not find its Toolkit.
if(CUDAToolkit_NVCC_EXECUTABLE)
  file(REAL_PATH "${CUDAToolkit_NVCC_EXECUTABLE}" holdfast_nvcc)
  cmake_path(GET holdfast_nvcc PARENT_PATH holdfast_nvcc_dir)
endif()
