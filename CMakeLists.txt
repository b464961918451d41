cmake_minimum_required(VERSION 3.25)

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_SOURCE_DIR}/tools/cmake")
include(FuseHostTools)

# find_package(MLIR) needs C as well.
project(FuseMLIR VERSION 0.1.0 LANGUAGES C CXX)

option(FUSE_BUILD_COMPILER
       "Build the compiler; without it, only what runs compiled models" ON)
option(FUSE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
set(dev_python "${PROJECT_BINARY_DIR}/venv/bin/python")
if(EXISTS "${dev_python}")
  # tools/dev has put nanobind there.
  option(FUSE_BUILD_PYTHON "Build the Python package" ON)
endif()

include(FuseFlags)
include(FuseCuda)
if(FUSE_BUILD_COMPILER)
  include(FuseCompiler)
  add_subdirectory(include/fuse-mlir)
endif()

add_subdirectory(lib)
add_subdirectory(tools)
include(FusePackage)
if(FUSE_BUILD_COMPILER AND FUSE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(FUSE_BUILD_TESTS)
  add_subdirectory(test)
endif()
