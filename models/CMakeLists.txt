find_package(ZLIB REQUIRED)
planverify_library(units text.cpp text_file.cpp units.cpp)
target_link_libraries(planverify_units PRIVATE ${PLANVERIFY_BOOST} ZLIB::ZLIB)

# Each file in presets/ becomes a string in the binary, under the file's name.
file(GLOB preset_files CONFIGURE_DEPENDS presets/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${preset_files})
foreach(file IN LISTS preset_files)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND preset_entries "{\"${name}\", R\"json(${text})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT preset_files.inc CONTENT "@preset_entries@" @ONLY)

find_package(pugixml REQUIRED)
find_package(yaml-cpp REQUIRED)
planverify_library(models cluster.cpp document.cpp fabric.cpp layout.cpp load.cpp machine.cpp machine_file.cpp
                   mapping.cpp presets.cpp router.cpp topology.cpp
                   import/import.cpp import/nccl_xml.cpp import/simulators.cpp import/smi.cpp)
target_include_directories(planverify_models PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(planverify_models PUBLIC planverify::units
                                        PRIVATE ${PLANVERIFY_BOOST} ${PLANVERIFY_JSON} pugixml::pugixml yaml-cpp)
