planverify_library(units units.cpp)
