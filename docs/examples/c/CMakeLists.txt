cmake_minimum_required(VERSION 3.25)
project(Centre LANGUAGES C)

find_package(FuseMLIR REQUIRED COMPONENTS Runtime)
fuse_add_model(model model.mlir --chip=sm_80)

find_path(CUDA_INCLUDE_DIR cuda.h REQUIRED
          HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
find_library(CUDA_DRIVER libcuda.so.1)
if(NOT CUDA_DRIVER)
  # It has the driver's API, and the runtime too takes it when there is no GPU.
  set(CUDA_DRIVER FuseMLIR::Simulator)
endif()

add_executable(centre main.c)
target_include_directories(centre SYSTEM PRIVATE "${CUDA_INCLUDE_DIR}")
target_link_libraries(centre PRIVATE model "${CUDA_DRIVER}")
