# The programs that tools/bench times beside planverify.
add_executable(engine_flows flows.cpp)
target_link_libraries(engine_flows PRIVATE planverify::sim)

add_executable(simgrid_flows flows.cpp)
target_compile_definitions(simgrid_flows PRIVATE ON_SIMGRID)
target_link_libraries(simgrid_flows PRIVATE planverify::models PkgConfig::SIMGRID)

add_custom_target(benchmarks DEPENDS planverify engine_flows simgrid_flows)
