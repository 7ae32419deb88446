# What other projects link. Of all headers, only the one in planverify/ reaches their include path.
add_library(planverify_api STATIC planverify.cpp)
add_library(planverify::planverify ALIAS planverify_api)
set_target_properties(planverify_api PROPERTIES EXPORT_NAME planverify OUTPUT_NAME planverify)
target_include_directories(planverify_api PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_compile_features(planverify_api INTERFACE cxx_std_17)
target_link_libraries(planverify_api PRIVATE planverify::sim planverify::verify)
