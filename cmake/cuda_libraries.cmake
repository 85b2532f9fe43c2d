# NVRTC as a plain library. CMake's own CUDA::nvrtc may also link the driver, and a program that does
# cannot start on a machine without one. The installed package uses this file too.
find_library(HOLDFAST_nvrtc_LIBRARY nvrtc HINTS "${CUDAToolkit_LIBRARY_DIR}" NO_DEFAULT_PATH)
if(NOT HOLDFAST_nvrtc_LIBRARY)
  message(FATAL_ERROR "Holdfast needs NVRTC, and ${CUDAToolkit_LIBRARY_DIR} has no libnvrtc.so")
endif()
if(NOT TARGET holdfast::nvrtc)
  add_library(holdfast::nvrtc SHARED IMPORTED GLOBAL)
  set_target_properties(holdfast::nvrtc PROPERTIES IMPORTED_LOCATION "${HOLDFAST_nvrtc_LIBRARY}")
endif()
