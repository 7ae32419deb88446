planverify_test(plans SOURCES damaged_test.cpp gen_test.cpp read_test.cpp LIBRARIES planverify::gen planverify::oracle
                planverify::verify nlohmann_json::nlohmann_json)
set_source_files_properties(gen_test.cpp PROPERTIES COMPILE_DEFINITIONS EXAMPLES_DIR="${PROJECT_SOURCE_DIR}/plans/examples")
