set(PLANVERIFY_CORPUS ${PROJECT_SOURCE_DIR}/../shared/corpus CACHE PATH "Real plans and published timings")

planverify_test(sim SOURCES corpus_test.cpp fabric_test.cpp timing_test.cpp LIBRARIES planverify::sim)
set_source_files_properties(corpus_test.cpp PROPERTIES COMPILE_DEFINITIONS CORPUS_DIR="${PLANVERIFY_CORPUS}")
