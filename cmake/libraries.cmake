# The shared libraries that Holdfast links. The installed package uses this file too.
function(holdfast_library name file)
  find_library(HOLDFAST_${name}_LIBRARY ${file} ${ARGN})
  if(NOT HOLDFAST_${name}_LIBRARY)
    message(FATAL_ERROR "Holdfast needs ${file}. Install it, or set HOLDFAST_${name}_LIBRARY to its path.")
  endif()
  if(NOT TARGET holdfast::${name})
    add_library(holdfast::${name} SHARED IMPORTED GLOBAL)
    set_target_properties(holdfast::${name} PROPERTIES IMPORTED_LOCATION "${HOLDFAST_${name}_LIBRARY}")
  endif()
endfunction()

# CMake's own CUDA::nvrtc may also link the driver, and a program that does cannot start on a machine
# without one.
holdfast_library(nvrtc libnvrtc.so HINTS "${CUDAToolkit_LIBRARY_DIR}" NO_DEFAULT_PATH)
# By the names that they have at run time. Package managers use both, so nearly every system has them.
holdfast_library(zstd libzstd.so.1)
holdfast_library(lz4 liblz4.so.1)
