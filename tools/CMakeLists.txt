find_package(cereal REQUIRED)
find_package(CLI11 REQUIRED)
find_package(pugixml REQUIRED)

set(gate_sources case check check_report child ci_formats digest excuses glob judge neighbours revision sarif suite weigh)
list(TRANSFORM gate_sources REPLACE .+ gate/\\0.cpp)
set(replay_sources measure_machine.cpp replay.cpp replay_matrix.cpp replay_report.cpp replay_request.cpp)
planverify_library(tools
  command_line.cpp commands.cpp comparison.cpp evidence.cpp examine.cpp explain.cpp fit.cpp fix.cpp json_report.cpp
  machine_choice.cpp manual.cpp option_values.cpp output.cpp plan_files.cpp predict.cpp progress.cpp report.cpp
  scenarios.cpp sweep.cpp text_finding.cpp text_report.cpp topo.cpp topo_drawing.cpp what_if_report.cpp why_report.cpp
  workers.cpp ${gate_sources} ${replay_sources})
target_link_libraries(planverify_tools
  PUBLIC planverify::gen planverify::hwexec planverify::sim planverify::verify
  PRIVATE Boost::headers cereal::cereal CLI11::CLI11 nlohmann_json::nlohmann_json pugixml::pugixml)
add_subdirectory(page)

add_executable(planverify main.cpp $<$<NOT:$<BOOL:${PLANVERIFY_SANITIZE}>>:huge_pages.cpp>)
target_link_libraries(planverify PRIVATE planverify::tools)
add_dependencies(planverify planverify_modules)
set_target_properties(planverify PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_executable(planverify::program ALIAS planverify)

set(manual ${PROJECT_BINARY_DIR}/manual)
add_custom_command(TARGET planverify POST_BUILD VERBATIM
  COMMAND ${CMAKE_COMMAND} -E make_directory ${manual}
  COMMAND planverify manual > ${manual}/planverify.1
  COMMAND planverify completion bash > ${manual}/bash
  COMMAND planverify completion zsh > ${manual}/zsh
  COMMAND planverify completion fish > ${manual}/fish)

# These are slow to optimise, and run once.
set_source_files_properties(command_line.cpp manual.cpp ${replay_sources} PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS PLANVERIFY_VERSION="${PROJECT_VERSION}")
set_source_files_properties(${gate_sources} PROPERTIES
  COMPILE_OPTIONS -O1 COMPILE_DEFINITIONS PLANVERIFY_VERSION="${PROJECT_VERSION}")
if(PLANVERIFY_SANITIZE)
  # Nearly all of it is CLI11, which would take minutes to instrument and drown the fuzzers' coverage.
  set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
