find_package(pugixml REQUIRED)

# The oracle links none of the project's libraries: sharing code with the prover would share its mistakes.
planverify_library(oracle
  call.cpp json_read.cpp json_write.cpp xml_plan.cpp
  json_script.cpp memory.cpp oracle.cpp run.cpp script.cpp xml_script.cpp
  json_blocks.cpp json_generator.cpp json_hazards.cpp random_case.cpp shipment.cpp xml_generator.cpp
  json_edits.cpp mutate.cpp xml_edits.cpp)
target_link_libraries(planverify_oracle PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml)
target_compile_options(planverify_oracle PRIVATE $<$<CONFIG:Release>:-O2>)

add_executable(mutate mutate_main.cpp)
target_link_libraries(mutate PRIVATE planverify::oracle)

planverify_test(oracle SOURCES oracle_test.cpp LIBRARIES planverify::oracle)
