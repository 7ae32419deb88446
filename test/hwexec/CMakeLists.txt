add_library(fake_cuda MODULE fake_cuda.cpp)
target_include_directories(fake_cuda PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(fake_cuda PRIVATE -O1)

# ThreadSanitizer, in the only two files whose data threads share. They take the place of the library's.
add_library(sanitized_host OBJECT ${PROJECT_SOURCE_DIR}/hwexec/host_backend.cpp ${PROJECT_SOURCE_DIR}/hwexec/proxy.cpp)
target_include_directories(sanitized_host PRIVATE ${PROJECT_SOURCE_DIR})
if(NOT PLANVERIFY_SANITIZE) # It cannot run beside AddressSanitizer.
  target_compile_options(sanitized_host PRIVATE -O1 -g1 -fsanitize=thread)
  target_link_options(sanitized_host INTERFACE -fsanitize=thread)
endif()
set_target_properties(sanitized_host PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_executable(sanitized_replay sanitized_replay.cpp)
target_link_libraries(sanitized_replay PRIVATE sanitized_host planverify::hwexec)

planverify_test(hwexec SOURCES replay_test.cpp LIBRARIES planverify::hwexec nlohmann_json::nlohmann_json)
target_compile_definitions(hwexec_test PRIVATE
  BINARY_DIR="$<TARGET_FILE_DIR:planverify>" EXAMPLES_DIR="${PROJECT_SOURCE_DIR}/plans/examples"
  FAKE_CUDA="$<TARGET_FILE:fake_cuda>" SANITIZED="$<IF:$<BOOL:${PLANVERIFY_SANITIZE}>,false,$<TARGET_FILE:sanitized_replay>>")
add_dependencies(hwexec_test planverify sanitized_replay fake_cuda)
