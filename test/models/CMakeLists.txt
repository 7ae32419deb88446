planverify_test(models SOURCES machines_test.cpp what_if_test.cpp
                LIBRARIES planverify::models planverify::plans nlohmann_json::nlohmann_json)
target_compile_definitions(models_test PRIVATE
  BINARY_DIR="$<TARGET_FILE_DIR:planverify>" EXAMPLES_DIR="${PROJECT_SOURCE_DIR}/plans/examples")
add_dependencies(models_test planverify)
