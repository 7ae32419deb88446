planverify_library(verify prove.cpp)
target_link_libraries(planverify_verify PUBLIC planverify::plans)
