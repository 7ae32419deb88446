find_package(GTest REQUIRED)
pkg_check_modules(SIMGRID REQUIRED IMPORTED_TARGET simgrid)
include(GoogleTest)

set(PLANVERIFY_CORPUS ${PROJECT_SOURCE_DIR}/../shared/corpus CACHE PATH "Real plans and published timings")

# Python's modules come from the system's packages, so its Python goes before any other on the path.
find_program(PLANVERIFY_PYTHON python3 HINTS /usr/bin REQUIRED)

# Defines the test program NAME_test. Tests read the corpus in place and skip without it.
function(planverify_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Instrumenting GoogleTest's macros would take longer than building the whole product.
  target_compile_options(${name}_test PRIVATE "$<IF:$<BOOL:${PLANVERIFY_SANITIZE}>,-O0;-fno-sanitize=all,-O1>")
  target_compile_definitions(${name}_test PRIVATE CORPUS_DIR="${PLANVERIFY_CORPUS}")
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

planverify_library(sketch sketch.cpp)
target_link_libraries(planverify_sketch PUBLIC planverify::oracle PRIVATE Boost::headers)

add_subdirectory(bench)
add_subdirectory(docs)
add_subdirectory(fuzz)
add_subdirectory(models)
add_subdirectory(sim)
add_subdirectory(hwexec)
add_subdirectory(oracle)
add_subdirectory(plans)
add_subdirectory(tools)
add_subdirectory(verify)

# A program that links sanitized libraries needs the sanitizers too.
if(PROJECT_IS_TOP_LEVEL AND PLANVERIFY_INSTALL AND NOT PLANVERIFY_SANITIZE)
  add_test(NAME Install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/run ${PROJECT_BINARY_DIR})
  set_tests_properties(Install PROPERTIES TIMEOUT 300)
endif()
