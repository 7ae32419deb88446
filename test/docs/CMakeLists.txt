foreach(check Commands Layers Links)
  add_test(NAME Docs.${check} COMMAND ${PLANVERIFY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/docs_test.py ${check})
  set_tests_properties(Docs.${check} PROPERTIES TIMEOUT 300 ENVIRONMENT PLANVERIFY=$<TARGET_FILE:planverify>)
endforeach()
