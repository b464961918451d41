# libFuzzer programs. They link only with FUSE_SANITIZE=address, which is how
# `tools/dev fuzz` builds them.

function(fuse_make_fuzzer name)
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  # A shared ASan would come after libFuzzer's libraries, and must be first.
  target_link_options(${name} PRIVATE -fsanitize=fuzzer -static-libsan)
endfunction()

add_executable(ptx-fuzzer PtxFuzzer.cpp)
target_link_libraries(ptx-fuzzer PRIVATE FuseSimInterpreter)
fuse_make_fuzzer(ptx-fuzzer)

add_executable(npy-fuzzer NpyFuzzer.cpp)
target_link_libraries(npy-fuzzer PRIVATE FuseNpy)
fuse_make_fuzzer(npy-fuzzer)

add_executable(container-fuzzer ContainerFuzzer.cpp)
target_link_libraries(container-fuzzer PRIVATE FuseContainer)
fuse_make_fuzzer(container-fuzzer)

if(FUSE_BUILD_COMPILER)
  add_fuse_tool(attribute-fuzzer AttributeFuzzer.cpp LINK FuseDialect)
  fuse_make_fuzzer(attribute-fuzzer)
  add_fuse_tool(bytecode-fuzzer BytecodeFuzzer.cpp LINK FuseDialect)
  fuse_make_fuzzer(bytecode-fuzzer)
endif()

add_custom_target(fuzz-ptx "${PROJECT_SOURCE_DIR}/tools/dev" fuzz ptx
                  USES_TERMINAL VERBATIM)
