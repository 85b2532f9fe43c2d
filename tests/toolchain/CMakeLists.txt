# Misuse that must not compile. Each case in misuse.cpp says which advice it must get.
set(misuse "${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${misuse}")
file(GLOB_RECURSE headers "${PROJECT_SOURCE_DIR}/include/*.hpp")
set(logs "")
# The compiler runs as part of the build, and so only when a header has changed.
function(holdfast_misuse case expected)
  string(TOLOWER ${case} name)
  add_custom_command(OUTPUT ${name}.log
    COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/log.sh" ${name}.log
            "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only "-I${PROJECT_SOURCE_DIR}/include"
            -isystem "${cuda_include_dir}" -D${case} "${misuse}"
    DEPENDS "${misuse}" ${headers}
    VERBATIM)
  set(logs ${logs} ${name}.log PARENT_SCOPE)
  add_test(NAME misuse/${name} COMMAND cat ${name}.log)
  set_tests_properties(misuse/${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()
holdfast_misuse(NOTHING "^accepted")
file(STRINGS "${misuse}" cases REGEX "^#ifdef ")
foreach(case IN LISTS cases)
  string(REGEX MATCH "^#ifdef ([A-Z_]+) +// (.*)" ignored "${case}")
  holdfast_misuse(${CMAKE_MATCH_1} "error[^\n]*${CMAKE_MATCH_2}")
endforeach()
add_custom_target(holdfast_misuse ALL DEPENDS ${logs})

add_executable(holdfast_public_names public_names.cpp)
target_link_libraries(holdfast_public_names PRIVATE holdfast::holdfast)
holdfast_test(public_names holdfast_public_names)
holdfast_test(public_names/without_gpu holdfast_public_names --build-only)

# Built with everything else, so that the manual's code cannot rot.
add_library(holdfast_manual STATIC manual.cpp first.cpp)
holdfast_add_nvcc_object(holdfast_manual manual.cu "-I${PROJECT_SOURCE_DIR}/include")
target_link_libraries(holdfast_manual PRIVATE holdfast::holdfast)

find_package(Python3 COMPONENTS Interpreter QUIET)
if(Python3_FOUND)
  foreach(check layers manual)
    add_test(NAME tree/${check}
      COMMAND ${Python3_EXECUTABLE} "${CMAKE_CURRENT_SOURCE_DIR}/check_${check}.py" "${PROJECT_SOURCE_DIR}")
  endforeach()
endif()
