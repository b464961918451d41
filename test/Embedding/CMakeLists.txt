# test_package.py builds the example as a project of its own. This target only
# tells clang-tidy how.
add_library(FuseEmbedExample OBJECT EXCLUDE_FROM_ALL
            "${PROJECT_SOURCE_DIR}/docs/examples/embed/tosa-compile.cpp")
fuse_use_upstream(FuseEmbedExample)
target_compile_definitions(FuseEmbedExample PRIVATE
                           RUNTIME="$<TARGET_FILE:FuseRuntime>")
