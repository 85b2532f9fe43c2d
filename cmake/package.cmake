# Installing, and the CPack archive.

include(CMakePackageConfigHelpers)
set(destination "${CMAKE_INSTALL_LIBDIR}/cmake/holdfast")

install(TARGETS holdfast holdfast_embed EXPORT holdfast-targets)
install(TARGETS holdfast_command)
install(DIRECTORY include/holdfast TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(EXPORT holdfast-targets NAMESPACE holdfast:: DESTINATION "${destination}")

configure_file(cmake/holdfast-config.cmake.in holdfast-config.cmake @ONLY)
# A later release runs the programs written for an earlier one.
write_basic_package_version_file(holdfast-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  "${PROJECT_BINARY_DIR}/holdfast-config.cmake"
  "${PROJECT_BINARY_DIR}/holdfast-config-version.cmake"
  cmake/add_kernels.cmake
  cmake/libraries.cmake
  DESTINATION "${destination}")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME
    "holdfast-${PROJECT_VERSION}-cuda${CUDAToolkit_VERSION_MAJOR}-${CMAKE_SYSTEM_PROCESSOR}")
  include(CPack)
endif()
