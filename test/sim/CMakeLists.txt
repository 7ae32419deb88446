planverify_test(sim SOURCES corpus_test.cpp fabric_test.cpp peer_test.cpp timing_test.cpp
                LIBRARIES planverify::sim PkgConfig::SIMGRID)
