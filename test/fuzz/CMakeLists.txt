# Every build compiles these. Only Clang has the libFuzzer to link them with.
add_library(fuzz_targets OBJECT harness.cpp mutator.cpp targets.cpp)
target_link_libraries(fuzz_targets PUBLIC planverify::sketch planverify::tools)
target_compile_definitions(fuzz_targets PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/test")
target_compile_options(fuzz_targets PRIVATE -O1)

if(PLANVERIFY_SANITIZE)
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
