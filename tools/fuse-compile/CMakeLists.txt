add_fuse_tool(fuse-compile fuse-compile.cpp Console.cpp LINK FusePipelines)
# What it compiles is linked against the runtime.
add_dependencies(fuse-compile FuseRuntime)
target_compile_definitions(fuse-compile PRIVATE
                           "FUSE_VERSION=\"${PROJECT_VERSION}\"")
