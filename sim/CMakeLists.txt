pkg_check_modules(PLANVERIFY_SYSTEMC REQUIRED IMPORTED_TARGET GLOBAL systemc)
pkg_check_modules(PLANVERIFY_CMINPACK REQUIRED IMPORTED_TARGET GLOBAL cminpack)

planverify_library(sim calibration.cpp census.cpp clock.cpp flow_network.cpp launch.cpp measurements.cpp
                   packet_board.cpp paths.cpp proxies.cpp recorder.cpp
                   script.cpp signals.cpp simulate.cpp steady_state.cpp symmetry.cpp)
target_link_libraries(planverify_sim PUBLIC planverify::models planverify::plans
                                     PRIVATE ${PLANVERIFY_BOOST} PkgConfig::PLANVERIFY_CMINPACK PkgConfig::PLANVERIFY_SYSTEMC)
# Debian builds SystemC as C++17, and the library refuses to link with code that declares another standard.
set_source_files_properties(clock.cpp PROPERTIES COMPILE_DEFINITIONS SC_CPLUSPLUS=201703L)
# libsystemc needs clock.cpp's sc_main, so a program that uses neither must leave it out. Only GCC does by itself.
target_link_options(planverify_sim INTERFACE LINKER:--as-needed)
