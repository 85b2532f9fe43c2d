# Finds what the library and its tests are built from.

include(FetchContent)
find_package(Threads REQUIRED)
find_package(CUDAToolkit 12.8 REQUIRED)
include("${CMAKE_CURRENT_LIST_DIR}/libraries.cmake")

set(HOLDFAST_DEPS_DIR "${PROJECT_BINARY_DIR}/deps" CACHE PATH "Where missing headers are unpacked")

# Appends to the list `out` the folder with a package's headers. If they are not installed, they come
# from Debian's mirror, or else from the package's repository. Only the folder is used, so that
# nothing of the package reaches our consumers.
function(holdfast_headers out header debian repository tag folder)
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/unpack_debian.sh")
  find_path(found ${header} HINTS "${HOLDFAST_DEPS_DIR}/usr/include" NO_CACHE)
  if(NOT found)
    message(STATUS "<${header}> is not installed; fetching ${debian}")
    execute_process(COMMAND bash "${script}" ${debian} "${HOLDFAST_DEPS_DIR}" OUTPUT_QUIET ERROR_QUIET)
    find_path(found ${header} HINTS "${HOLDFAST_DEPS_DIR}/usr/include" NO_CACHE)
  endif()
  if(NOT found)
    message(NOTICE "Holdfast needs <${header}> (${debian} on Debian and Ubuntu); trying ${repository}")
    FetchContent_Declare(holdfast_${debian}
      GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW TRUE SOURCE_SUBDIR no-build)
    FetchContent_MakeAvailable(holdfast_${debian})
    set(found "${holdfast_${debian}_SOURCE_DIR}/${folder}")
  endif()
  set(${out} ${${out}} "${found}" PARENT_SCOPE)
endfunction()

set(HOLDFAST_HEADERS "")
holdfast_headers(HOLDFAST_HEADERS gsl/gsl libmsgsl-dev https://github.com/microsoft/GSL.git v4.0.0 include)
holdfast_headers(HOLDFAST_HEADERS xxhash.h libxxhash-dev https://github.com/Cyan4973/xxHash.git v0.8.1 .)
holdfast_headers(HOLDFAST_HEADERS zstd.h libzstd-dev https://github.com/facebook/zstd.git v1.5.4 lib)
holdfast_headers(HOLDFAST_HEADERS lz4.h liblz4-dev https://github.com/lz4/lz4.git v1.9.4 lib)
holdfast_headers(HOLDFAST_HEADERS flatbuffers/flatbuffers.h libflatbuffers-dev
  https://github.com/google/flatbuffers.git v2.0.8 include)

# conda links nvcc into another folder, where it does not find its Toolkit.
if(CUDAToolkit_NVCC_EXECUTABLE)
  file(REAL_PATH "${CUDAToolkit_NVCC_EXECUTABLE}" holdfast_nvcc)
  cmake_path(GET holdfast_nvcc PARENT_PATH holdfast_nvcc_dir)
endif()
