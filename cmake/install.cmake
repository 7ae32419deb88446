# What is installed, in three components, each of which is also a Debian package. No path in them is absolute.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/planverify)
install(TARGETS planverify_api planverify_models planverify_plans planverify_sim planverify_units planverify_verify
        EXPORT planverifyTargets COMPONENT dev INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY tools/api/planverify TYPE INCLUDE COMPONENT dev)
install(EXPORT planverifyTargets NAMESPACE planverify:: DESTINATION ${package_folder} COMPONENT dev)
write_basic_package_version_file(planverifyConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/planverifyConfig.cmake ${PROJECT_BINARY_DIR}/planverifyConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT dev)

if(NOT PLANVERIFY_PROGRAM)
  return()
endif()

# Whoever builds only the program can still install everything.
add_dependencies(planverify planverify_api)

set(manual ${PROJECT_BINARY_DIR}/manual)
set(data ${CMAKE_INSTALL_DATADIR})
install(TARGETS planverify COMPONENT program)
install(FILES ${manual}/planverify.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT program)
install(FILES ${manual}/bash DESTINATION ${data}/bash-completion/completions RENAME planverify COMPONENT program)
install(FILES ${manual}/fish DESTINATION ${data}/fish/vendor_completions.d RENAME planverify.fish COMPONENT program)
# Debian's zsh looks for site-functions only under /usr/local.
install(CODE "
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES [[(^|/program)/usr/?$]] AND EXISTS /etc/debian_version)
    set(zsh_folder vendor-completions)
  endif()" COMPONENT program)
install(FILES ${manual}/zsh DESTINATION "${data}/zsh/\${zsh_folder}" RENAME _planverify COMPONENT program)
install(DIRECTORY plans/examples DESTINATION ${data}/planverify COMPONENT program)
install(DIRECTORY docs/schemas DESTINATION ${data}/planverify OPTIONAL COMPONENT program)
install(DIRECTORY docs TYPE DOC COMPONENT program)
install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT program)
install(FILES LICENSE TYPE DOC RENAME copyright COMPONENT program)

get_target_property(modules planverify_modules FILES)
if(modules)
  install(PROGRAMS ${modules} DESTINATION ${PLANVERIFY_MODULE_FOLDER} COMPONENT backends)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The planverify maintainers" CACHE STRING "The packages' Maintainer field")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/compress_manual.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# The modules have a package of their own, so that the program's depends on no GPU or MPI library.
set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME planverify)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SUGGESTS planverify-backends)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION "Proves that an MSCCL++ JSON or MSCCL XML plan cannot hang, race or compute
the wrong thing, predicts its time, and replays it. No GPU is needed.")
set(CPACK_DEBIAN_BACKENDS_PACKAGE_DEPENDS "planverify (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_BACKENDS_DESCRIPTION "The modules with which planverify replays plans on GPUs and under MPI.")
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS
    libcminpack-dev libfmt-dev libpugixml-dev libsimdjson-dev libsystemc-dev libyaml-cpp-dev libz3-dev pkg-config
    zlib1g-dev)
list(JOIN CPACK_DEBIAN_DEV_PACKAGE_DEPENDS ", " CPACK_DEBIAN_DEV_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_DEV_DESCRIPTION "The C++ library, its header and its CMake package.")
include(CPack)
