# Picks clang 22, lld and ccache unless the user or a parent project has chosen.
# Included before project(), which fixes the compilers.

if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  return()
endif()

# g++ computes other trait TypeIDs than Debian's libMLIR under hidden visibility.
find_program(FUSE_CLANG clang-22)
find_program(FUSE_CLANGXX clang++-22)
# Under pip, CXX is always set, by default to the compiler that built Python.
if(FUSE_CLANG AND FUSE_CLANGXX AND NOT DEFINED CMAKE_CXX_COMPILER
   AND (SKBUILD OR NOT DEFINED ENV{CXX}))
  set(CMAKE_C_COMPILER "${FUSE_CLANG}" CACHE FILEPATH "C compiler")
  set(CMAKE_CXX_COMPILER "${FUSE_CLANGXX}" CACHE FILEPATH "C++ compiler")
endif()

find_program(FUSE_CCACHE ccache)
if(FUSE_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # Paths relative to the checkout let another checkout reuse the objects.
  # Without the sloppiness ccache skips files that use a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env "CCACHE_BASEDIR=${CMAKE_SOURCE_DIR}" CCACHE_PCH_EXTSUM=1
      "CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime"
      "${FUSE_CCACHE}")
endif()

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
