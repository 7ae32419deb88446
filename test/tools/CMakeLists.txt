planverify_test(tools SOURCES accuracy_test.cpp check_test.cpp command_line_test.cpp fix_test.cpp formats_test.cpp robustness_test.cpp
                LIBRARIES planverify::tools nlohmann_json::nlohmann_json)
target_include_directories(tools_test PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(tools_test PRIVATE
  BINARY_DIR="$<TARGET_FILE_DIR:planverify>" EXAMPLES_DIR="${PROJECT_SOURCE_DIR}/plans/examples")
add_dependencies(tools_test planverify)
set_source_files_properties(robustness_test.cpp PROPERTIES COMPILE_DEFINITIONS SANITIZED=$<BOOL:${PLANVERIFY_SANITIZE}>)

add_test(NAME examples_pass_their_suite COMMAND planverify check WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

add_test(NAME Page COMMAND ${PLANVERIFY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/page_test.py $<TARGET_FILE:planverify>)
set_tests_properties(Page PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
