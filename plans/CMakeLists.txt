planverify_library(plans collective.cpp expr.cpp finding.cpp program.cpp source.cpp)
target_link_libraries(planverify_plans PUBLIC planverify::units PRIVATE Boost::headers)
