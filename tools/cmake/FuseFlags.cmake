# Compiler and linker settings that every target shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_options(-Wall -Wextra -Wno-unused-parameter)
# libstdc++ 12 calls functions that it has deprecated, and clang 22 says so.
add_compile_options(-U__DEPRECATED)
if(NOT CMAKE_BUILD_TYPE)
  # Optimised, with assertions.
  add_compile_options(-O2)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  find_program(FUSE_LLD ld.lld-22)
  if(FUSE_LLD)
    add_link_options("--ld-path=${FUSE_LLD}")
  endif()
endif()

include_directories("${PROJECT_SOURCE_DIR}/include"
                    "${PROJECT_BINARY_DIR}/include")
