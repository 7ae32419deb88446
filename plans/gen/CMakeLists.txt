planverify_library(gen
  generate.cpp json_all_pairs.cpp json_blocks.cpp json_kernels.cpp json_ring.cpp json_writer.cpp rounds.cpp
  schedule.cpp settings.cpp xml_algorithms.cpp xml_writer.cpp)
target_link_libraries(planverify_gen PUBLIC planverify::plans)
