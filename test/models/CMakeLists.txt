planverify_test(models SOURCES machines_test.cpp what_if_test.cpp
                LIBRARIES planverify::models planverify::plans nlohmann_json::nlohmann_json)
target_compile_definitions(models_test PRIVATE
  BINARY_DIR="$<TARGET_FILE_DIR:planverify>" EXAMPLES_DIR="${PROJECT_SOURCE_DIR}/plans/examples")
add_dependencies(models_test planverify)

# Users keep the machine files that earlier releases wrote. These are as `calibrate` left them: never rewrite one.
function(planverify_stored_machine name time_pattern)
  add_test(NAME StoredMachine.${name}
           COMMAND planverify sim ${PROJECT_SOURCE_DIR}/plans/examples/allgather_ring.xml --bytes 1M
                   --topology ${CMAKE_CURRENT_SOURCE_DIR}/stored/${name}.json)
  set_tests_properties(StoredMachine.${name} PROPERTIES PASS_REGULAR_EXPRESSION " 1048576 +${time_pattern}\\.")
endfunction()
# The times are about those that the release predicted: 59.96 us and 561.74 us.
planverify_stored_machine(0.1.0-fitted "(59|60)")
planverify_stored_machine(0.1.0-measured "5[56][0-9]")
