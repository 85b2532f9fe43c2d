cmake_minimum_required(VERSION 3.25)
project(greeter CXX)
enable_testing()

if(HOLDFAST_URL)
  include(FetchContent)
  FetchContent_Declare(holdfast GIT_REPOSITORY "${HOLDFAST_URL}" GIT_TAG main
    SOURCE_DIR "${HOLDFAST_FOLDER}" BINARY_DIR "${HOLDFAST_BUILD_FOLDER}")
  FetchContent_MakeAvailable(holdfast)
elseif(HOLDFAST_FOLDER)
  add_subdirectory("${HOLDFAST_FOLDER}" "${HOLDFAST_BUILD_FOLDER}")
else()
  find_package(holdfast 0.1 REQUIRED)
endif()

set(CMAKE_UNITY_BUILD OFF)
add_executable(greeter greeter.cpp)
target_link_libraries(greeter PRIVATE holdfast::holdfast)

add_executable(ahead ahead.cpp)
target_link_libraries(ahead PRIVATE holdfast::holdfast)
holdfast_add_kernels(ahead NAME kernels SOURCES "my kernels/k.cu")
