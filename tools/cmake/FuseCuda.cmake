# Finds the three things needed from CUDA: cuda.h, ptxas and libdevice.

find_path(FUSE_CUDA_HOME include/cuda.h
          HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda REQUIRED)

add_library(FuseCudaHeaders INTERFACE)
target_include_directories(FuseCudaHeaders SYSTEM
                           INTERFACE "${FUSE_CUDA_HOME}/include")
