find_package(simdjson REQUIRED)
find_package(pugixml REQUIRED)

planverify_library(plans
  collective.cpp expr.cpp finding.cpp lower.cpp program.cpp read.cpp runtime.cpp side_by_side.cpp source.cpp
  msccl/instructions.cpp msccl/load_checks.cpp msccl/lower.cpp msccl/read.cpp msccl/revise.cpp msccl/xml_document.cpp
  mscclpp/columns.cpp mscclpp/data_ops.cpp mscclpp/geometry.cpp mscclpp/json_syntax.cpp mscclpp/json_tree.cpp
  mscclpp/load_checks.cpp mscclpp/lower.cpp mscclpp/ops.cpp mscclpp/rank_reader.cpp mscclpp/read.cpp
  mscclpp/read_first_generation.cpp mscclpp/read_second_generation.cpp mscclpp/json_editor.cpp mscclpp/revise.cpp)
target_link_libraries(planverify_plans
  PUBLIC planverify::units
  PRIVATE ${PLANVERIFY_BOOST} ${PLANVERIFY_JSON} pugixml::pugixml simdjson::simdjson)

add_subdirectory(gen)
