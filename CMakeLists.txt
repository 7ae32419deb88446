cmake_minimum_required(VERSION 3.22)
project(planverify VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "Proves and times GPU collective plans")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

option(PLANVERIFY_PROGRAM "Build the program, and not only the library" ${PROJECT_IS_TOP_LEVEL})
option(PLANVERIFY_INSTALL "Take part in cmake --install" ${PROJECT_IS_TOP_LEVEL})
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

include(GNUInstallDirs)
set(PLANVERIFY_MODULE_FOLDER ${CMAKE_INSTALL_LIBDIR}/planverify)

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Boost REQUIRED)
# These are only headers, so a project that links the installed library does without them.
set(PLANVERIFY_BOOST $<BUILD_INTERFACE:Boost::headers>)
set(PLANVERIFY_JSON $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# Defines the static library planverify::NAME. Headers are included by their path from the project root.
function(planverify_library name)
  add_library(planverify_${name} STATIC ${ARGN})
  add_library(planverify::${name} ALIAS planverify_${name})
  target_include_directories(planverify_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(planverify_${name} PUBLIC fmt::fmt)
  target_compile_options(planverify_${name} PRIVATE $<$<BOOL:${PLANVERIFY_SANITIZE}>:-fsanitize=fuzzer-no-link>)
endfunction()

add_subdirectory(models)
add_subdirectory(plans)
add_subdirectory(verify)
add_subdirectory(sim)
add_subdirectory(tools/api)
if(PLANVERIFY_PROGRAM OR PLANVERIFY_TESTS)
  add_subdirectory(hwexec)
  add_subdirectory(tools)
endif()
if(PLANVERIFY_INSTALL)
  include(cmake/install.cmake)
endif()

if(PLANVERIFY_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
