find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)

add_executable(planverify
  command_line.cpp commands.cpp examine.cpp explain.cpp json_report.cpp main.cpp output.cpp plan_files.cpp
  predict.cpp report.cpp text_finding.cpp text_report.cpp)
find_package(pugixml REQUIRED)
target_sources(planverify PRIVATE comparison.cpp machine_choice.cpp scenarios.cpp sweep.cpp topo.cpp
                                  topo_drawing.cpp what_if_report.cpp workers.cpp)
target_link_libraries(planverify PRIVATE pugixml::pugixml)
target_link_libraries(planverify
  PRIVATE planverify::gen planverify::sim planverify::verify CLI11::CLI11 nlohmann_json::nlohmann_json)
set(replay_sources measure_machine.cpp replay.cpp replay_matrix.cpp replay_report.cpp replay_request.cpp)
target_sources(planverify PRIVATE ${replay_sources})
set_source_files_properties(${replay_sources} PROPERTIES COMPILE_OPTIONS -O1)
target_link_libraries(planverify PRIVATE planverify::hwexec)
add_dependencies(planverify planverify_modules)
target_sources(planverify PRIVATE evidence.cpp fit.cpp why_report.cpp)
target_link_libraries(planverify PRIVATE ZLIB::ZLIB)
set_target_properties(planverify PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# CLI11 is slow to optimise and runs once.
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O1 COMPILE_DEFINITIONS PLANVERIFY_VERSION="${PROJECT_VERSION}")
