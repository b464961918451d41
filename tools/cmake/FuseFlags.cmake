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

set(FUSE_SANITIZE "" CACHE STRING
    "address, which brings UBSan and libFuzzer's counters, or thread")
if(FUSE_SANITIZE)
  set(sanitizers -fsanitize=${FUSE_SANITIZE})
  if(FUSE_SANITIZE STREQUAL "address")
    list(APPEND sanitizers -fsanitize=undefined -fno-sanitize-recover=all)
    add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
  endif()
  add_compile_options(${sanitizers} -O1 -gline-tables-only)
  # The loader would choose among a function's versions before a sanitizer has
  # started.
  add_compile_definitions(FUSE_SIM_NO_HOST_DISPATCH _GLIBCXX_ASSERTIONS)
  # Python loads our libraries too, so the sanitizer must be a shared one.
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-runtime-dir
                  OUTPUT_VARIABLE runtime_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
  add_link_options(${sanitizers} -shared-libsan "LINKER:-rpath,${runtime_dir}")
endif()

include_directories("${PROJECT_SOURCE_DIR}/include"
                    "${PROJECT_BINARY_DIR}/include")
