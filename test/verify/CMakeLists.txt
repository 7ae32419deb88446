planverify_test(verify SOURCES corpus_test.cpp differential_test.cpp fixtures_test.cpp repair_test.cpp runtimes_test.cpp sizes_test.cpp
                LIBRARIES planverify::verify planverify::sketch)
set_source_files_properties(corpus_test.cpp PROPERTIES
  COMPILE_DEFINITIONS DISAGREEMENTS="${CMAKE_CURRENT_SOURCE_DIR}/disagreements.tsv")
