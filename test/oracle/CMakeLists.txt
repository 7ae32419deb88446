find_package(pugixml REQUIRED)

# The oracle links none of the project's libraries: sharing code with the prover would share its mistakes.
planverify_library(oracle
  call.cpp json_read.cpp json_script.cpp memory.cpp oracle.cpp run.cpp script.cpp xml_plan.cpp xml_script.cpp)
target_link_libraries(planverify_oracle PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml)
