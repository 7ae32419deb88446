cmake_minimum_required(VERSION 3.22)
project(planverify VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Proves and times GPU collective plans")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(PLANVERIFY_TESTS "Build the tests" OFF)
option(PLANVERIFY_WERROR "Treat compiler warnings as errors" OFF)
option(PLANVERIFY_SANITIZE "Build with ASan, UBSan and libFuzzer's coverage; needs Clang" OFF)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${PLANVERIFY_WERROR}>:-Werror>)
if(PLANVERIFY_SANITIZE)
  add_compile_options(-O1 -g1 -UNDEBUG -D_GLIBCXX_ASSERTIONS -fno-omit-frame-pointer
                      -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Boost REQUIRED)

# Defines the static library planverify::NAME. Headers are included by their path from the project root.
function(planverify_library name)
  add_library(planverify_${name} STATIC ${ARGN})
  add_library(planverify::${name} ALIAS planverify_${name})
  target_include_directories(planverify_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(planverify_${name} PUBLIC fmt::fmt)
  target_compile_options(planverify_${name} PRIVATE $<$<BOOL:${PLANVERIFY_SANITIZE}>:-fsanitize=fuzzer-no-link>)
endfunction()

add_subdirectory(models)
add_subdirectory(plans)
add_subdirectory(verify)
add_subdirectory(sim)
add_subdirectory(hwexec)
add_subdirectory(tools)

if(PLANVERIFY_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
