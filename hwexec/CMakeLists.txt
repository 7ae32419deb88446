find_package(Threads REQUIRED)

planverify_library(hwexec assemble.cpp host_backend.cpp modules.cpp probes.cpp proxy.cpp replay.cpp)
target_link_libraries(planverify_hwexec PUBLIC planverify::plans PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# Nothing in these is timed.
set_source_files_properties(modules.cpp probes.cpp replay.cpp PROPERTIES COMPILE_OPTIONS -O1)

# The rest are modules, of which the program loads one only when it is asked for. They lie beside it in the build
# folder, and in a folder of their own once installed. The target's FILES property lists them.
cmake_path(ABSOLUTE_PATH PLANVERIFY_MODULE_FOLDER BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE installed)
cmake_path(RELATIVE_PATH installed BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR})
set_source_files_properties(modules.cpp PROPERTIES COMPILE_DEFINITIONS PLANVERIFY_INSTALLED_MODULES="${installed}")
option(PLANVERIFY_CUDA "Build the CUDA backend if the toolkit is found" ON)
option(PLANVERIFY_HIP "Build the HIP backend if hipcc is found" ON)
option(PLANVERIFY_MPI "Build support for mpirun if MPI is found" ON)
set(PLANVERIFY_CUDA_ARCHITECTURES 80 90 CACHE STRING "Compute capabilities; the last also serves newer cards")
set(PLANVERIFY_HIP_ARCHITECTURES gfx90a CACHE STRING "AMD targets")
add_custom_target(planverify_modules)

# CMake's own HIP language does not work with Debian's layout, so both compilers are called directly.
function(planverify_gpu_module name)
  set(module ${PROJECT_BINARY_DIR}/planverify-${name}.so)
  set(dependencies ${CMAKE_CURRENT_BINARY_DIR}/${name}.d)
  add_custom_command(OUTPUT ${module} DEPENDS gpu_backend.cu DEPFILE ${dependencies} VERBATIM
    COMMAND ${ARGN} -std=c++20 -O3 -shared -I${PROJECT_SOURCE_DIR} -MD -MF ${dependencies} -o ${module}
            ${CMAKE_CURRENT_SOURCE_DIR}/gpu_backend.cu)
  add_custom_target(planverify_${name} DEPENDS ${module})
  add_dependencies(planverify_modules planverify_${name})
  set_property(TARGET planverify_modules APPEND PROPERTY FILES ${module})
endfunction()

if(PLANVERIFY_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(CUDAToolkit_FOUND)
  set(flags ${PLANVERIFY_CUDA_ARCHITECTURES})
  list(TRANSFORM flags REPLACE "(.+)" "-gencode=arch=compute_\\1,code=sm_\\1")
  list(GET PLANVERIFY_CUDA_ARCHITECTURES -1 newest)
  if(PLANVERIFY_WERROR)
    list(APPEND flags -Werror=all-warnings)
  endif()
  planverify_gpu_module(cuda ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} --expt-relaxed-constexpr
                        -Xcompiler=-fPIC ${flags} -gencode=arch=compute_${newest},code=compute_${newest})
endif()

if(PLANVERIFY_HIP)
  find_program(PLANVERIFY_HIPCC hipcc PATHS /opt/rocm/bin)
endif()
if(PLANVERIFY_HIP AND PLANVERIFY_HIPCC)
  list(TRANSFORM PLANVERIFY_HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE flags)
  if(PLANVERIFY_WERROR)
    list(APPEND flags -Werror)
  endif()
  # With a CUDA toolkit installed, hipcc would otherwise choose NVIDIA's platform.
  planverify_gpu_module(hip ${CMAKE_COMMAND} -E env HIP_PLATFORM=amd ${PLANVERIFY_HIPCC} -fPIC -Wall ${flags})
endif()

if(PLANVERIFY_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(PLANVERIFY_MPI AND MPI_CXX_FOUND)
  add_library(planverify_mpi MODULE mpi_cluster.cpp)
  target_include_directories(planverify_mpi PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(planverify_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(planverify_mpi PROPERTIES
    PREFIX "" OUTPUT_NAME planverify-mpi LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(planverify_modules planverify_mpi)
  set_property(TARGET planverify_modules APPEND PROPERTY FILES $<TARGET_FILE:planverify_mpi>)
endif()
