pkg_check_modules(PLANVERIFY_Z3 REQUIRED IMPORTED_TARGET z3)

planverify_library(verify
  admitted_sizes.cpp affine.cpp all_schedules.cpp all_sizes.cpp counters.cpp demands.cpp execution.cpp
  explain_conflict.cpp explain_deadlock.cpp explain_result.cpp goal.cpp lineage.cpp machine_checks.cpp memory.cpp
  moves.cpp ordering.cpp packet_knowledge.cpp pipelines.cpp prove.cpp signals.cpp splitting.cpp sweeps.cpp terms.cpp wording.cpp
  repair/candidates.cpp repair/dependencies.cpp repair/describe.cpp repair/draft.cpp repair/edit.cpp repair/gaps.cpp repair/hazards.cpp
  repair/json_ops.cpp repair/leftovers.cpp repair/links.cpp repair/repair.cpp repair/search.cpp repair/thinning.cpp repair/trials.cpp
  smt/choice.cpp smt/schedules.cpp smt/solver.cpp)
target_link_libraries(planverify_verify PUBLIC planverify::plans PRIVATE ${PLANVERIFY_BOOST} PkgConfig::PLANVERIFY_Z3)
