# Finds the three things needed from CUDA: cuda.h, ptxas and libdevice. They
# come from a CUDA Toolkit, or from NVIDIA's wheels, which tools/dev unpacks
# into the build folder when there is no toolkit.

set(cuda_files include/cuda.h)
if(FUSE_BUILD_COMPILER)
  list(APPEND cuda_files bin/ptxas nvvm/libdevice/libdevice.10.bc)
endif()

function(fuse_validate_cuda result folder)
  foreach(file IN LISTS cuda_files)
    if(NOT EXISTS "${folder}/${file}")
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# A toolkit that the user names is the only candidate.
if(NOT "$ENV{CUDA_HOME}" STREQUAL "")
  set(cuda_candidates "$ENV{CUDA_HOME}")
else()
  find_program(ptxas_on_path ptxas NO_CACHE)
  set(cuda_candidates $ENV{CUDA_PATH} $ENV{CUDA_ROOT} /usr/local/cuda)
  if(ptxas_on_path)
    file(REAL_PATH "${ptxas_on_path}" ptxas_on_path)
    get_filename_component(ptxas_home "${ptxas_on_path}/../.." ABSOLUTE)
    list(APPEND cuda_candidates "${ptxas_home}")
  endif()
  list(APPEND cuda_candidates "${PROJECT_BINARY_DIR}/cuda/nvidia/cu13")
  if(SKBUILD)
    # pip has installed the wheels for this build.
    list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13 OUTPUT_VARIABLE wheels)
    list(PREPEND cuda_candidates ${wheels})
  endif()
endif()

find_path(FUSE_CUDA_HOME include/cuda.h PATHS ${cuda_candidates}
          NO_DEFAULT_PATH VALIDATOR fuse_validate_cuda
          DOC "A CUDA Toolkit, or a folder laid out like one")
if(NOT FUSE_CUDA_HOME)
  list(JOIN cuda_files ", " cuda_files)
  list(JOIN cuda_candidates ", " cuda_candidates)
  message(FATAL_ERROR
    "fuse needs a folder with ${cuda_files}, and looked in ${cuda_candidates}. "
    "Set CUDA_HOME to a CUDA Toolkit, or run `tools/dev setup` without it to "
    "get these files from NVIDIA's wheels.")
endif()

add_library(FuseCudaHeaders INTERFACE)
target_include_directories(FuseCudaHeaders SYSTEM
                           INTERFACE "${FUSE_CUDA_HOME}/include")
