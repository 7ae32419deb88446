planverify_test(sim SOURCES corpus_test.cpp fabric_test.cpp peer_test.cpp shortcuts_test.cpp timing_test.cpp
                LIBRARIES planverify::gen planverify::sim Boost::headers PkgConfig::SIMGRID)
