planverify_library(gen
  generate.cpp json_all_pairs.cpp json_ring.cpp json_writer.cpp schedule.cpp xml_algorithms.cpp xml_writer.cpp)
target_link_libraries(planverify_gen PUBLIC planverify::plans)
