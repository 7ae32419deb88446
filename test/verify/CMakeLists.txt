planverify_test(differential SOURCES differential_test.cpp LIBRARIES planverify::verify planverify::oracle)
